"""`live` on files, and on a mock of faery's camera."""

import json
import os
import sys
from types import SimpleNamespace

import faery
import numpy as np
import pytest
from matplotlib.backend_bases import CloseEvent
from matplotlib.figure import Figure

import eventssl
from eventssl import EventSSLError, cli
from eventssl.streaming.camera import CameraReader, SourceChunk
from tests import factories


@pytest.fixture(scope="module")
def model(classifier_run):
    return eventssl.load_encoder(classifier_run)


@pytest.fixture(scope="module")
def recording_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("live") / "recording.dat"
    factories.write_concatenated_recording(path, [(factories.generate_events(seed=i, kind=i), "") for i in range(3)])
    return path


@pytest.fixture
def camera_chunks(monkeypatch, recording_path):
    """The chunks that the mock camera delivers."""

    class MockCamera(list):
        def dimensions(self):
            return 34, 34

    events = eventssl.read_events(recording_path)[["t", "x", "y", "p"]].astype(faery.EVENTS_DTYPE)
    chunks = MockCamera(np.array_split(events, 30))
    monkeypatch.setattr(faery, "events_stream_from_camera", lambda: chunks)
    return chunks


def run_live_command(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["eventssl", "live", *map(str, arguments)])
    with pytest.raises(SystemExit) as raised:
        cli.main()
    return raised.value.code


def test_smoothed_rows_match_predict(model, classifier_run, recording_path, camera_chunks, monkeypatch, capsys):
    options = {"stride_ms": 100, "smooth_ms": 500}
    expected = eventssl.predict(model, recording_path, **options)["predictions"][0]["windows"]
    assert expected != list(eventssl.live(model, recording_path, stride_ms=100))
    assert list(eventssl.live(model, "camera", max_lag_ms=60_000, **options)) == expected
    assert run_live_command(monkeypatch, classifier_run, recording_path, "--stride-ms", 100, "--smooth-ms", 500) == 0
    assert [json.loads(line) for line in capsys.readouterr().out.splitlines()] == expected


def test_replay_orients_each_format_as_predict_does(tmp_path):
    data = factories.write_cifar10_dvs(tmp_path / "cifar")
    transposed_model = eventssl.load_encoder(eventssl.train(data, recipe="debug")["out"])
    other_format = factories.write_aedat4(factories.generate_events(5000, 128, 128, kind=0), tmp_path / "new.aedat4")
    for path in (data / "airplane/cifar10_airplane_900.aedat", other_format):
        expected = eventssl.predict(transposed_model, path, window_ms=200)["predictions"][0]["windows"]
        assert any(row["label"] for row in expected)
        assert list(eventssl.live(transposed_model, path, window_ms=200)) == expected


@pytest.mark.parametrize("name", ["stated.aedat4", "unstated.npy"])
def test_replay_frames_another_sensor_as_predict_does(model, tmp_path, name):
    events = factories.generate_events(5000, 128, 128, 900_000, kind=0)
    factories.write_aedat4(events, tmp_path / "stated.aedat4", (240, 180))
    np.save(tmp_path / "unstated.npy", events)
    expected = eventssl.predict(model, tmp_path / name, window_ms=200)["predictions"][0]["windows"]
    assert list(eventssl.live(model, tmp_path / name, window_ms=200)) == expected


def test_windows_that_lost_events_are_skipped(model, recording_path, camera_chunks, monkeypatch):
    expected = list(eventssl.live(model, recording_path, window_ms=100))
    kept = (SourceChunk(chunk, index == 14) for index, chunk in enumerate(camera_chunks) if index not in (12, 13))
    monkeypatch.setattr(CameraReader, "iterate_chunks", lambda _: kept)
    rows = list(eventssl.live(model, "camera", window_ms=100, max_lag_ms=60_000))
    first_lost_s, last_lost_s = np.concatenate(camera_chunks[12:14])["t"][[0, -1]] / 1e6
    for row, expected_row in zip(rows, expected, strict=True):
        if row["start_s"] <= last_lost_s and row["end_s"] > first_lost_s:
            assert (row["label"], row["idle"], "problem" in row) == (None, False, True)
        else:
            assert row == expected_row


def test_closing_the_window_ends_the_replay(model, recording_path, monkeypatch):
    figure = Figure()
    monkeypatch.setattr(sys.modules[eventssl.live.__module__], "open_window_figure", lambda: figure)
    rows = eventssl.live(model, recording_path, show=True, window_ms=100)
    label = next(rows)["label"]
    figure.canvas.callbacks.process("close_event", CloseEvent("close_event", figure.canvas))
    assert len(list(rows)) == 1
    assert figure.axes[0].texts[0].get_text().count(label) == 1


def test_command_ends_quietly_on_closed_pipe(classifier_run, recording_path, monkeypatch, capsys):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert run_live_command(patch, classifier_run, recording_path, "--sensor", 34) == 0
    assert capsys.readouterr().err == ""


def test_command_stops_the_source_on_ctrl_c(classifier_run, camera_chunks, monkeypatch, capsys):
    chunks = (SourceChunk(chunk) for chunk in camera_chunks)
    monkeypatch.setattr(CameraReader, "iterate_chunks", lambda _: chunks)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(cli, "json", SimpleNamespace(dumps=interrupt))
    assert run_live_command(monkeypatch, classifier_run, "camera") == 130
    assert (next(chunks, None), capsys.readouterr().err) == (None, "")


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [("missing.raw", {}, "missing.raw"), (".", {}, "directory"), ("camera", {"select": "left"}, "`select` applies")],
)
def test_invalid_source_is_rejected_before_iteration(model, source, options, cause):
    with pytest.raises(EventSSLError, match=cause):
        eventssl.live(model, source, **options)
