"""`live`: a model on a camera or on a replayed recording."""

import os
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from ..config.inference import prepare_inference_dataset, resolve_inference_config
from ..config.options import CommandOptions, StrPath
from ..data.discovery.discover import discover_dataset
from ..data.framing import Framing
from ..data.geometry import SensorGeometry
from ..errors import EventSSLError, Parameter
from ..events.read import find_container_reader, open_events
from ..events.stream import EventStream, Size
from ..models.model import Model
from ..results import Timed
from ..runs.model_file import load_or_copy_model
from ..streaming.camera import CameraReader, SourceChunk, get_camera_sensor_size, open_camera
from ..streaming.display import LiveDisplay, open_window_figure
from ..streaming.replay import iterate_replay_chunks
from ..streaming.settings import resolve_stream_framing
from ..tasks.registry import TASK_TYPES
from .decorator import wrap_api_errors_and_result
from .stream import Stream

CAMERA_SOURCE = "camera"
_CAMERA_MAX_LAG_MS = 500


class _OrientedStream(Stream):
    """A `Stream` with the orientation of `file_geometry`, if that is given. Events alone do not show their format."""

    def __init__(self, model: Model, file_geometry: SensorGeometry | None, **options: Any) -> None:
        self._orientation = file_geometry.model_dump(include={"transpose", "rotate"}) if file_geometry else {}
        super().__init__(model, **options)

    def _resolve_geometry(self, model: Model, framing: Framing) -> tuple[SensorGeometry, Size]:
        geometry, sensor = super()._resolve_geometry(model, framing)
        return geometry.model_copy(update=self._orientation), sensor


def _open_recording(
    model: Model, path: str, options: CommandOptions
) -> tuple[EventStream, Size | None, SensorGeometry | None]:
    """Open `path` as `predict` would. Return its events, its sensor size and, if it was resolved, its geometry."""
    if Path(path).is_dir() and not find_container_reader(path):
        raise EventSSLError(f"{path} is a directory; the source must be one recording, or `{CAMERA_SOURCE}`")
    recipe = resolve_inference_config(model, path, options, needs_labels=False, keep_all_windows=True)
    recording = open_events(path, recipe.data.reading)
    sensor = recipe.framing.sensor or recording.sensor_size
    geometries = [source.geometry for source in model.provenance.sources]
    geometries.append(discover_dataset(path, recipe.data).geometry or SensorGeometry())
    if sensor and not any(geometry.is_reoriented for geometry in geometries):
        return recording, sensor, None
    # Resolving the geometry takes a pass over the file, which frames one window.
    options = {**options, "max_windows": 1}
    recipe = resolve_inference_config(model, path, options, needs_labels=False, keep_all_windows=True)
    dataset = prepare_inference_dataset(recipe, model, path, options)
    # A model that was trained on crops scales each file's extent to the frame.
    extent = dataset.clips.report.statistics[["full_width", "full_height"]][0].tolist()
    return recording, sensor or dataset.geometry.sensor or extent, dataset.geometry


def _iterate_rows(
    stream: Stream, chunks: Generator[SourceChunk, None, None], show: bool
) -> Generator[Timed, None, None]:
    """Yield the rows of `chunks` until they end or the user closes the window."""
    with ExitStack() as stack:
        stack.enter_context(closing(chunks))
        display = (
            LiveDisplay(open_window_figure(), stream.sensor, TASK_TYPES[stream.task].format_prediction)
            if show
            else None
        )
        if display:
            stack.callback(display.close_window)
        for events, follows_loss in chunks:
            if events is not None:
                if follows_loss:
                    stream.skip(min(events["t"][0], events["t"][-1]))  # One of them may be a stray timestamp.
                rows = stream.push(events)
                yield from rows
                if display:
                    display.add_events(events)
                if display and rows:
                    display.set_prediction(rows[-1])
            if display:
                display.draw_frame_if_due()
                if not display.is_open:
                    break
    yield from stream.flush()


@wrap_api_errors_and_result
def live(
    model: StrPath | Model,
    source: StrPath,
    *,
    show: bool = False,
    smooth_ms: float | None = None,
    stride_ms: float | None = None,
    window_ms: float | None = None,
    sensor: str | tuple[int, int] | None = None,
    roi: str | tuple[int, int, int, int] | None = None,
    max_lag_ms: float | None = None,
    time_unit: str | None = None,
    columns: str | None = None,
    select: str | None = None,
    transform: Callable[[Any], Any] | None = None,
    device: str = "cpu",
) -> Generator[Timed, None, None]:
    """Run a model on a camera, or on a replayed recording. The result is an iterator of each window's row.

    Args:
        model: a run of `finetune` or `train`, its exported file or an `Encoder`.
        source: "camera" for the first connected camera, or a recording in any format that `read_events` reads.
        show: draw the events and the prediction in a window. A recording then plays at its recorded speed.
        smooth_ms: average the predictions over the windows of this much time.
        stride_ms: the time from one window's start to the next's. By default, windows do not overlap.
        window_ms: by default, the length of the windows or clips that the model was trained on.
        sensor: the (width, height), instead of the one that the source states or that is inferred.
        roi: use only this region, (x, y, width, height).
        max_lag_ms: skip windows to stay within this lag. By default, 500 for a camera, and none for a recording.
        time_unit: as for `read_events`.
        columns: as for `read_events`.
        select: as for `read_events`.
        transform: a filter for each chunk. It is needed if the model was trained with one.
        device: where the network runs.

    Example:
        for row in live("runs/classifier", "camera", smooth_ms=500):
            print(row["end_s"], row["label"])
    """
    model = load_or_copy_model(model)
    model.require_head()
    window_ms = resolve_stream_framing(model, stride_ms, window_ms=window_ms, sensor=sensor, roi=roi).window_us / 1000
    reading: CommandOptions = {"time_unit": time_unit, "columns": columns, "select": select}
    file_geometry = None
    if source == CAMERA_SOURCE:
        if file_option := next((name for name, value in reading.items() if value), None):
            raise EventSSLError(Parameter(file_option), " applies to a recording, and the source is a camera")
        camera = open_camera()
        sensor = sensor or get_camera_sensor_size(camera)
        max_lag_ms = _CAMERA_MAX_LAG_MS if max_lag_ms is None else max_lag_ms
        chunks = CameraReader(camera, max_backlog_s=(max_lag_ms + window_ms) / 1000).iterate_chunks()
    else:
        options: CommandOptions = {**reading, "window_ms": window_ms, "sensor": sensor, "transform": transform}
        recording, sensor, file_geometry = _open_recording(model, os.fspath(source), options)
        chunks = iterate_replay_chunks(recording.chunks, is_real_time=show)
    stream = _OrientedStream(
        model,
        file_geometry,
        stride_ms=stride_ms,
        window_ms=window_ms,
        smooth_ms=smooth_ms,
        sensor=sensor,
        roi=roi,
        time_unit="us",
        max_lag_ms=max_lag_ms,
        transform=transform,
        device=device,
    )
    return _iterate_rows(stream, chunks, show)
