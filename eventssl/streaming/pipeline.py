"""The streaming pipeline: validate chunks, accumulate windows, classify each one, and track the lag."""

import time
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from ..data.framing import MAX_OPEN_WINDOWS, SlidingFraming
from ..data.geometry import SensorGeometry
from ..errors import EventSSLError, Parameter
from ..events.stream import EVENT_DTYPE, Events, Size
from ..models.model import Model
from ..results import Timed
from ..tasks.prediction import track_window_outputs
from ..tasks.registry import get_model_task
from ..tasks.truncated_windows import is_truncated_window
from .predictor import ClipPredictor
from .recording_start import RecordingStartFilter
from .settings import StreamSettings, estimate_training_event_rate, resolve_stream_time_unit
from .validation import EventChunkValidator
from .windows import CompletedEventWindow, WindowAccumulator


class StreamPipeline:
    """Turns one camera's chunks into a prediction row for each window."""

    def __init__(
        self, model: Model, framing: SlidingFraming, geometry: SensorGeometry, sensor: Size, settings: StreamSettings
    ) -> None:
        if settings.wait_ms > MAX_OPEN_WINDOWS * framing.stride_ms:
            raise EventSSLError(
                Parameter("wait_ms"),
                f" can be at most {MAX_OPEN_WINDOWS} strides of {framing.stride_ms:g} ms, got {settings.wait_ms:g}",
            )
        events_per_us = estimate_training_event_rate(model, sensor)
        time_unit = resolve_stream_time_unit(model, settings)
        wait_us = round(settings.wait_ms * 1000)
        self.validator = EventChunkValidator(sensor, framing.sensor is None, time_unit, events_per_us)
        self.start_filter = RecordingStartFilter(framing.window_us + wait_us, wait_us)
        self.accumulator = WindowAccumulator(framing, geometry, sensor, wait_us)
        self.lag_ms = 0.0  # how far processing has fallen behind the camera
        self._task = get_model_task(model)
        self._tracker = self._task.create_tracker()
        self._is_first_window = True
        self._tracked_reset_count = 0  # the accumulator's `clock_reset_count` when the tracker was created
        self._geometry = geometry.model_copy(update={"sensor": sensor})
        self._predictor = ClipPredictor(model)
        self._max_lag_ms = settings.max_lag_ms
        self._activity = model.provenance.activity if self._task.idle_rule == "activity" else None
        self._framing = framing
        self._typical_count = self._activity.estimate_typical_clip_events(framing, geometry) if self._activity else 0
        self._warm_up_kernels(framing)
        empty_outputs = self._predictor.predict_clip(np.zeros(framing.shape, np.float32))[None]  # It warms up too.
        self._empty_outputs = empty_outputs if self._task.idle_rule == "never" else empty_outputs[:0]
        if model.is_classifier:
            self._task.decode_outputs(empty_outputs, self._geometry)  # This loads its kernel.

    def process_event_chunk(self, chunk: Any) -> list[Timed]:
        """Return a row for each window that the events of `chunk` complete."""
        blocks = self.validator.iterate_validated_event_blocks(chunk)
        return self._classify_windows(
            self._accumulate_blocks(chain.from_iterable(map(self.start_filter.filter_events, blocks)))
        )

    def advance_clock(self, t_us: int) -> list[Timed]:
        """Return a row for each window that is complete when the camera's clock reaches `t_us`."""
        t_us = self.validator.timestamps.unwrap_clock_us(t_us)
        buffered_windows = self._accumulate_blocks(self.start_filter.release_events(t_us))
        return self._classify_windows(chain(buffered_windows, self.accumulator.advance_clock(t_us)))

    def finish_recording(self) -> list[Timed]:
        """Return a row for each of the recording's last windows."""
        self.validator.finish_recording()
        buffered_windows = self._accumulate_blocks(self.start_filter.release_events())
        self.start_filter.reset_state()
        rows = self._classify_windows(chain(buffered_windows, self.accumulator.finish_recording()))
        self._tracker = self._task.create_tracker()
        self._is_first_window = True
        return rows

    def _accumulate_blocks(self, blocks: Iterable[Events]) -> Iterator[CompletedEventWindow]:
        return chain.from_iterable(map(self.accumulator.add_events, blocks))

    def _warm_up_kernels(self, framing: SlidingFraming) -> None:
        """Load the kernels now, so that the first chunk does not wait for them."""
        (block,) = EventChunkValidator((1, 1), False, "us").iterate_validated_event_blocks(np.zeros(1, EVENT_DTYPE))
        accumulator = WindowAccumulator(framing, SensorGeometry(), (1, 1), 0)
        list(chain(accumulator.add_events(block), accumulator.finish_recording()))

    def _classify_windows(self, windows: Iterable[CompletedEventWindow]) -> list[Timed]:
        """`windows` is lazy, so the lag after one window decides whether the next ones to open are skipped."""
        rows = []
        offset_ms = self._measure_clock_offset_ms()
        for window in windows:
            rows.append(self._build_window_prediction(window))
            self._is_first_window = False
            offset_ms = self._update_lag(offset_ms)
        self._update_lag(offset_ms)
        return rows

    def _measure_clock_offset_ms(self) -> float:
        """Return the wall clock minus the camera's. Only changes within a call are used, so the two may drift apart."""
        return time.perf_counter() * 1000 - self.accumulator.elapsed_us / 1000

    def _update_lag(self, previous_offset_ms: float) -> float:
        """Add the change of the clock offset to the lag, and return the new offset."""
        offset_ms = self._measure_clock_offset_ms()
        self.lag_ms = max(0.0, self.lag_ms + offset_ms - previous_offset_ms)
        self.accumulator.is_skipping = self._max_lag_ms is not None and self.lag_ms > self._max_lag_ms
        return offset_ms

    def _build_window_prediction(self, window: CompletedEventWindow) -> Timed:
        start_s = window.start_us / 1e6
        end_s = window.end_us / 1e6
        if window.is_skipped:
            prediction = self._task.build_empty_prediction()
            return {"start_s": start_s, "end_s": end_s, **prediction, "box": None, "problem": "skipped, to catch up"}
        outputs = self._empty_outputs
        if window.counts is not None and not self._is_window_idle(window):
            outputs = self._predictor.predict_clip(window.counts)[None]
        if self._tracked_reset_count != self.accumulator.clock_reset_count:
            self._tracked_reset_count = self.accumulator.clock_reset_count
            self._tracker = self._task.create_tracker()
        outputs = track_window_outputs(self._tracker, outputs, end_s)
        box = list(window.box) if window.box[2] else None
        return {"start_s": start_s, "end_s": end_s, **self._task.decode_outputs(outputs, self._geometry), "box": box}

    def _is_window_idle(self, window: CompletedEventWindow) -> bool:
        if self._task.idle_rule == "incomplete" and not self._is_first_window:
            return is_truncated_window(window.end_us - window.start_us, self._framing.window_us)
        if self._activity is None:
            return False
        relative_count: Any = np.float64(window.event_count / max(1, self._typical_count))
        has_subject: Any = np.bool_(window.box[2] > 0)
        return bool(self._activity.compute_idle_mask(relative_count, has_subject, self._framing))
