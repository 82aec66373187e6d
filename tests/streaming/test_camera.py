"""Cameras are mocked: no test has run against hardware."""

import threading
import time

import faery
import numpy as np
import pytest

from eventssl import EventSSLError
from eventssl.streaming import camera
from eventssl.streaming.camera import CameraReader


def list_delivered_chunks(chunks):
    return [(int(events[0]), follows_loss) for events, follows_loss in chunks if events is not None]


def test_missing_camera_is_an_error_that_names_the_drivers(monkeypatch):
    def fail_to_open():
        raise ValueError("No Event Camera found:", RuntimeError("nothing is plugged in"))

    monkeypatch.setattr(faery, "events_stream_from_camera", fail_to_open)
    with pytest.raises(EventSSLError, match=r"nothing is plugged in.*neuromorphic-drivers"):
        camera.open_camera()


def test_chunks_are_copied_and_delivered_before_the_drivers_error():
    def generate_chunks():
        buffer = np.zeros(1)
        for buffer[0] in range(3):
            yield buffer
        raise OSError("unplugged")

    delivered = []
    with pytest.raises(EventSSLError, match="the camera failed: unplugged"):
        delivered.extend(CameraReader(generate_chunks(), 60).iterate_chunks())
    assert list_delivered_chunks(delivered) == [(0, False), (1, False), (2, False)]


@pytest.mark.parametrize(("max_backlog_s", "max_event_count"), [(0.01, 100), (60, 1)])
def test_backlog_is_dropped_when_too_old_or_too_large(monkeypatch, max_backlog_s, max_event_count):
    monkeypatch.setattr(camera, "_MAX_BACKLOG_EVENT_COUNT", max_event_count)
    may_start = threading.Event()
    has_ended = threading.Event()

    def generate_chunks():
        may_start.wait()
        yield np.zeros(2)
        time.sleep(0.02)
        yield np.ones(1)
        has_ended.set()

    chunks = CameraReader(generate_chunks(), max_backlog_s).iterate_chunks()
    assert next(chunks).events is None
    may_start.set()
    has_ended.wait()
    assert list_delivered_chunks(chunks) == [(1, True)]


def test_closing_the_iterator_releases_the_camera():
    is_released = threading.Event()

    class EndlessCamera:
        def __iter__(self):
            try:
                while True:
                    yield np.zeros(1)
            finally:
                is_released.set()

    chunks = CameraReader(EndlessCamera(), 1).iterate_chunks()
    next(chunks)
    chunks.close()
    assert is_released.wait(10)
