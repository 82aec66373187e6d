"""A camera, read through faery on a thread of its own, with a bounded backlog."""

import threading
import time
from collections import deque
from collections.abc import Generator, Iterable
from typing import Any, NamedTuple

import faery
from numpy import ndarray

from ..errors import EventSSLError, Parameter
from ..events.stream import Size

_MAX_BACKLOG_EVENT_COUNT = 1 << 24
_POLL_INTERVAL_S = 0.05  # the consumer gets control this often while the camera is silent
_SHUTDOWN_TIMEOUT_S = 1.0  # a driver that blocks for longer is abandoned


class SourceChunk(NamedTuple):
    """What a camera or a replay delivers next."""

    events: ndarray | None  # with the fields x, y, t and p. None while waiting, so that a window stays responsive
    follows_loss: bool = False  # events were dropped just before these


def open_camera() -> Any:
    """Return faery's stream of the first connected camera."""
    try:
        return faery.events_stream_from_camera()
    except ValueError as error:  # Its last argument is the error of the last driver that faery tried.
        raise EventSSLError(
            f"no camera was found: {error.args[-1]}. faery needs the package neuromorphic-drivers or "
            "event-camera-drivers"
        ) from error


def get_camera_sensor_size(camera: Any) -> Size:
    try:
        width, height = camera.dimensions()
    except ValueError as error:
        raise EventSSLError("faery does not know this camera's size; give it with ", Parameter("sensor")) from error
    return width, height


class CameraReader:
    """Queues a camera's chunks. It drops the whole queue if the consumer leaves it for over `max_backlog_s`.

    Dropping all of it, and not only its oldest chunk, leaves an unbroken run of events in which windows can complete.
    """

    def __init__(self, camera: Iterable[ndarray], max_backlog_s: float) -> None:
        self._camera = camera
        self._max_backlog_s = max_backlog_s
        self._is_stopping = False
        self._condition = threading.Condition()  # guards the attributes below
        self._queue: deque[tuple[float, ndarray]] = deque()  # each chunk with its time of arrival
        self._queued_event_count = 0
        self._has_loss = False
        self._is_finished = False
        self._error: BaseException | None = None

    def iterate_chunks(self) -> Generator[SourceChunk, None, None]:
        """Start the camera, and yield its chunks until it ends. Closing the generator stops it."""
        thread = threading.Thread(target=self._read_camera, name="eventssl-camera", daemon=True)
        thread.start()
        try:
            while (chunk := self._wait_for_chunk()) is not None:
                yield chunk
        finally:
            self._is_stopping = True
            thread.join(_SHUTDOWN_TIMEOUT_S)
        if self._error:
            raise EventSSLError(f"the camera failed: {self._error}") from self._error

    def _wait_for_chunk(self) -> SourceChunk | None:
        """Return the oldest chunk, one without events after a timeout, or None if the camera has ended."""
        with self._condition:
            self._condition.wait_for(lambda: self._queue or self._is_finished, _POLL_INTERVAL_S)
            if not self._queue:
                return None if self._is_finished else SourceChunk(None)
            _, chunk = self._queue.popleft()
            self._queued_event_count -= len(chunk)
            source_chunk = SourceChunk(chunk, self._has_loss)
            self._has_loss = False
            return source_chunk

    def _read_camera(self) -> None:
        try:
            for chunk in self._camera:
                if self._is_stopping:
                    break
                if len(chunk):
                    self._enqueue_chunk(chunk.copy())  # A driver may reuse its buffer.
        except BaseException as error:  # A Rust panic is not an Exception.
            self._error = error
        with self._condition:
            self._is_finished = True
            self._condition.notify()

    def _enqueue_chunk(self, chunk: ndarray) -> None:
        now_s = time.monotonic()
        with self._condition:
            is_overdue = self._queue and now_s - self._queue[0][0] > self._max_backlog_s
            if is_overdue or self._queued_event_count > _MAX_BACKLOG_EVENT_COUNT:
                self._queue.clear()
                self._queued_event_count = 0
                self._has_loss = True
            self._queue.append((now_s, chunk))
            self._queued_event_count += len(chunk)
            self._condition.notify()
