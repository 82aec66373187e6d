"""`Stream`: a model on a live camera."""

from collections.abc import Callable
from typing import Any

from ..config.options import StrPath
from ..data.framing import Framing
from ..data.geometry import SensorGeometry
from ..events.stream import Size
from ..models.model import Model
from ..results import Timed
from ..runs.model_file import load_or_copy_model
from ..settings import validate_settings
from ..streaming.pipeline import StreamPipeline
from ..streaming.settings import (
    StreamSettings,
    check_stream_event_transform,
    resolve_stream_framing,
    resolve_stream_geometry,
)
from ..tasks.registry import get_model_task
from ..tasks.smoothing import PredictionSmoother
from ..training.device import select_device


class Stream:
    """Runs a model on a camera's events as they arrive, and returns the rows that `predict` returns for a recording.

    Args:
        model: a run of `finetune` or `train`, its exported file or an `Encoder`.
        stride_ms: the time from one window's start to the next's. By default, windows do not overlap.
        window_ms: by default, the length of the windows or clips that the model was trained on.
        smooth_ms: average the predictions over the windows of this much time, as `predict` does.
        sensor: the camera's (width, height). By default, that of the training data.
        roi: use only this region, (x, y, width, height). By default, the one that the model has for this sensor.
        time_unit: "s", "ms", "us" or "ns". By default, the unit that a chunk states, or else microseconds.
        wait_ms: hold each window open this much longer, for events that arrive out of order.
        max_lag_ms: skip the windows that begin while `lag_ms` is above this. By default, none is skipped.
        transform: a filter for each chunk. It is needed if the model was trained with one.
        device: where the network runs. One clip at a time is usually fastest on the CPU.

    Example:
        stream = Stream("runs/classifier", stride_ms=25, sensor=(640, 480))
        for events in camera:
            for row in stream.push(events):
                print(row["end_s"], row["label"])
    """

    def __init__(
        self,
        model: StrPath | Model,
        *,
        stride_ms: float | None = None,
        window_ms: float | None = None,
        smooth_ms: float | None = None,
        sensor: str | tuple[int, int] | None = None,
        roi: str | tuple[int, int, int, int] | None = None,
        time_unit: str | None = None,
        wait_ms: float = 0,
        max_lag_ms: float | None = None,
        transform: Callable[[Any], Any] | None = None,
        device: str = "cpu",
    ) -> None:
        model = load_or_copy_model(model).to(select_device(device))
        task = get_model_task(model)
        check_stream_event_transform(model, transform)
        settings = validate_settings(
            StreamSettings, {"time_unit": time_unit, "wait_ms": wait_ms, "max_lag_ms": max_lag_ms}
        )
        framing = resolve_stream_framing(model, stride_ms, window_ms=window_ms, sensor=sensor, roi=roi)
        self.classes = model.classes
        self.task = task.name
        self.window_ms = framing.window_us / 1000
        self.stride_ms = framing.stride_ms
        geometry, self.sensor = self._resolve_geometry(model, framing)
        self._transform = transform
        self._smoother = PredictionSmoother(task, smooth_ms)
        self._pipeline = StreamPipeline(model, framing, geometry, self.sensor, settings)

    def _resolve_geometry(self, model: Model, framing: Framing) -> tuple[SensorGeometry, Size]:
        return resolve_stream_geometry(model, framing)

    @property
    def lag_ms(self) -> float:
        """How far processing has fallen behind the camera."""
        return self._pipeline.lag_ms

    @property
    def late_events(self) -> int:
        """The number of events that arrived after one of their windows had been returned."""
        return self._pipeline.accumulator.late_event_count

    @property
    def stray_events(self) -> int:
        """The number of events that were dropped for lying outside the sensor, or far in time from the others."""
        pipeline = self._pipeline
        return (
            pipeline.validator.outlier_count
            + pipeline.start_filter.stray_event_count
            + pipeline.accumulator.future_event_count
        )

    @property
    def clock_resets(self) -> int:
        """The number of times that the camera's clock restarted."""
        return self._pipeline.accumulator.clock_reset_count

    def push(self, events: Any) -> list[Timed]:
        """Process the next events, and return a row for each window that they complete.

        Args:
            events: a structured array, DataFrame or mapping with x, y, t and a polarity, or a dv `EventStore`.
        """
        rows = self._pipeline.process_event_chunk(self._transform(events) if self._transform else events)
        return self._smoother.smooth_rows(rows)

    def advance(self, t_us: int) -> list[Timed]:
        """Advance the camera's clock to `t_us` without events, and return the rows that this completes."""
        return self._smoother.smooth_rows(self._pipeline.advance_clock(int(t_us)))

    def skip(self, t_us: int) -> None:
        """Report that the events up to `t_us` were lost. The windows that lack them get a `problem` instead."""
        self._pipeline.accumulator.skip_windows_until(self._pipeline.validator.timestamps.unwrap_clock_us(int(t_us)))

    def flush(self) -> list[Timed]:
        """End the recording, and return the row of its last window. Later events start a new recording."""
        rows = self._smoother.smooth_rows(self._pipeline.finish_recording())
        self._smoother.reset_state()
        return rows
