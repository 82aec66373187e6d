"""Slices one source into clips, in bounded memory. A clip is a whole recording or one window of it.

The first pass computes statistics and the second counts the events into frames. A source is buffered between the
passes, and so read only once, unless it has more than `_MAX_BUFFERED_EVENTS`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numba
import numpy as np
from numpy import ndarray

from ...errors import EventSSLError, Parameter
from ...events.read import RecordingSource, open_events
from ...events.stream import (
    DataInterpretationDecision,
    Events,
    EventStream,
    ReadingSettings,
    Size,
    compute_max_outlier_count,
)
from ..discovery.anchors import AnchorSampler
from ..discovery.statistics import MIN_BORDER_EVENTS, EventStatistics, EventStatisticsScanner
from ..event_ranges import to_relative_interval
from ..framing import Framing
from ..geometry import SensorGeometry, SensorGeometryRules
from ..recording import MAX_TIME_US, Span
from ..transform import apply_event_filter
from .active_windows import (
    WindowHistogram,
    compute_typical_window_event_count,
    count_window_events,
    select_active_windows,
)
from .counting import EventCounter
from .cropping import create_event_counter

_MAX_BUFFERED_EVENTS = 1 << 23
_WHOLE_SOURCE = Span(0, MAX_TIME_US)


class Clip(NamedTuple):
    """The events in [start_us, stop_us), measured from the source's first event."""

    start_us: int
    stop_us: int
    length_us: int  # the duration that is divided into steps; the last window of a span may stop earlier
    span_index: int
    event_count: int
    box: tuple[int, int, int, int] = (0, 0, 0, 0)  # of its subject, in sensor pixels


class SourceSlicingResult(NamedTuple):
    statistics: EventStatistics
    anchors: ndarray  # [N, 3]
    decisions: list[DataInterpretationDecision]  # the reader's
    clips: Iterator[tuple[Clip, ndarray]]  # each clip with its cache entries, computed lazily


@numba.njit(cache=True, nogil=True)
def _is_within_canvas(x: ndarray, y: ndarray, width: int, height: int) -> bool:
    outside_count = np.int64(0)
    for i in range(len(x)):
        outside_count += (np.uint32(x[i]) >= width) | (np.uint32(y[i]) >= height)
    return outside_count == 0


@dataclass
class EventSlicer:
    """Computes the statistics and the clips of sources. It reuses buffers, so each thread needs an instance."""

    reading: ReadingSettings
    framing: Framing
    rules: SensorGeometryRules
    max_windows: int | None  # per span
    statistics_only: bool = False  # validate each source and compute its statistics, but produce no clips
    _scanner: EventStatisticsScanner = field(default_factory=EventStatisticsScanner, init=False)
    _sampler: AnchorSampler = field(default_factory=AnchorSampler, init=False)
    _free_counters: list[EventCounter] = field(default_factory=list, init=False)

    def slice_source_into_clips(
        self, source: RecordingSource, spans: Sequence[Span | None], stream: EventStream | None = None
    ) -> SourceSlicingResult:
        """Read `source` and slice its `spans`, where None is the whole source.

        Args:
            stream: the source's events from the start, if it is already open.

        Raises:
            EventSSLError: the source is unreadable, empty, larger than its sensor or too long for one clip.
        """
        stream = stream or open_events(source, self.reading)
        transform = self.reading.transform
        roi = self.rules.get_geometry(stream.sensor_size).roi
        histograms: list[WindowHistogram] = [Counter() for _ in spans]
        span_bounds = np.array([(span or _WHOLE_SOURCE)[:3] for span in spans], np.int64).reshape(-1, 3)
        buffered: list[Events] = []

        def iterate_and_buffer_event_chunks() -> Iterator[Events]:
            event_count = first_us = 0
            for chunk in stream.chunks:
                first_us = first_us if event_count else int(chunk.t[0])
                event_count += len(chunk.t)
                buffered.append(chunk)
                self._sampler.add_events(chunk)
                if event_count > _MAX_BUFFERED_EVENTS and (self.statistics_only or not transform):
                    buffered.clear()
                if not self.statistics_only:
                    self._update_window_event_counts(histograms, chunk.crop_to_region(roi).t, first_us, span_bounds)
                yield chunk

        statistics = None
        try:
            statistics = self._scanner.compute_event_statistics(iterate_and_buffer_event_chunks(), stream.sensor_size)
        finally:  # the sampler must be reset after a read error too
            anchors = self._sampler.flush_anchors(statistics.digest if statistics else 0)
        if statistics is None:
            raise EventSSLError(f"{source}: it holds no events")
        geometry, sensor = self.resolve_geometry_and_sensor_size(statistics, stream.sensor_size)
        has_outliers = (
            statistics.dropped_count or statistics.full_width > sensor[0] or statistics.full_height > sensor[1]
        )

        def iterate_events_within_sensor() -> Iterator[Events]:
            for chunk in buffered or open_events(source, self.reading).chunks:
                yield chunk.crop_to_region((0, 0, *sensor)) if has_outliers else chunk

        outlier_count = (
            statistics.events - sum(len(chunk.t) for chunk in iterate_events_within_sensor()) if has_outliers else 0
        )
        if outlier_count > 2 * compute_max_outlier_count(statistics.events):  # the limit applies to each axis
            raise EventSSLError(
                f"{source}: it has events outside the {sensor[0]}x{sensor[1]} sensor ({outlier_count:,} of them, "
                f"reaching {statistics.full_width}x{statistics.full_height}); the file or the size is wrong"
            )
        if outlier_count or stream.diagnostics.dropped_count:
            statistics = statistics._replace(dropped_count=outlier_count + stream.diagnostics.dropped_count)
        if self.statistics_only:
            return SourceSlicingResult(statistics, anchors, stream.diagnostics.decisions, iter(()))
        if callable(transform):
            buffered[:] = [
                apply_event_filter(Events.from_event_chunks(iterate_events_within_sensor()), transform, source)
            ]
        if has_outliers or transform or geometry.roi != roi:  # the first pass counted other events
            histograms = [Counter() for _ in spans]
            for chunk in iterate_events_within_sensor():
                self._update_window_event_counts(
                    histograms, chunk.crop_to_region(geometry.roi).t, statistics.first_us, span_bounds
                )
        clips = sorted(self._iterate_clips(source, statistics, spans, histograms))
        chunks = (geometry.map_to_canvas(chunk, sensor) for chunk in iterate_events_within_sensor())
        counted = self._bin_events_into_clips(chunks, clips, statistics.first_us, geometry, sensor)
        return SourceSlicingResult(statistics, anchors, stream.diagnostics.decisions, counted)

    def resolve_geometry_and_sensor_size(
        self, statistics: EventStatistics, stated_size: Size | None
    ) -> tuple[SensorGeometry, Size]:
        """Return those that a source with these `statistics` is framed on."""
        extent = statistics.width, statistics.height
        full_extent = statistics.full_width, statistics.full_height
        # A crop often has an empty band at its border, so only events far beyond the band are outliers.
        is_crop = self.rules.unstated.sensor is None and self.rules.unstated.one_camera
        if is_crop and full_extent[0] <= 2 * extent[0] + 64 and full_extent[1] <= 2 * extent[1] + 64:
            extent = full_extent
        fills_extent = min(statistics.last_column_count, statistics.last_row_count) >= MIN_BORDER_EVENTS
        return self.rules.resolve_geometry_and_sensor_size(stated_size, extent, fills_extent)

    def _update_window_event_counts(
        self, histograms: list[WindowHistogram], t: ndarray, first_us: int, span_bounds: ndarray
    ) -> None:
        """Add the sorted timestamps `t` to the histogram of each span.

        Args:
            span_bounds: [spans, 3]: the `start_us`, `stop_us` and `is_absolute` of each.
        """
        intervals_us = span_bounds[:, :2] + np.where(span_bounds[:, 2:], 0, first_us)
        overlapping = (intervals_us[:, 0] <= t[-1]) & (intervals_us[:, 1] > t[0]) if len(t) else []
        for index in np.flatnonzero(overlapping).tolist():
            start_us, stop_us = intervals_us[index].tolist()
            inside = t[t.searchsorted(start_us) : t.searchsorted(stop_us)]
            if len(inside) and 0 < self.framing.window_us < stop_us - start_us:
                histograms[index].update(count_window_events(inside - start_us, self.framing))
            elif len(inside):
                histograms[index][0] += len(inside)

    def _iterate_clips(
        self,
        source: RecordingSource,
        statistics: EventStatistics,
        spans: Sequence[Span | None],
        histograms: list[WindowHistogram],
    ) -> Iterator[Clip]:
        """Yield each instant, and the active windows of each other span or, without windows, each that has events."""
        framing = self.framing
        file_typical_count = compute_typical_window_event_count(histograms, framing) if framing.window_ms else 0
        for span_index, (span, histogram) in enumerate(zip(spans, histograms, strict=True)):
            start_us, stop_us = to_relative_interval(span, statistics.first_us)
            if span and span.is_instant:
                yield Clip(start_us, stop_us, stop_us - start_us, span_index, histogram.total())
            elif histogram and framing.window_ms:
                # An annotated span sets its own idle threshold, since some classes produce few events.
                is_annotated = span and not span.is_implicit
                typical_count = (
                    compute_typical_window_event_count([histogram], framing) if is_annotated else file_typical_count
                )
                if span and span.is_background:  # A classifier has to learn the quietest windows too.
                    typical_count = 0
                starts_us = framing.get_window_starts(start_us, min(stop_us, statistics.length_us + 1))
                for window in select_active_windows(
                    histogram, len(starts_us), framing.idle_fraction * typical_count, self.max_windows
                ):
                    window_stop_us = min(starts_us[window] + framing.window_us, stop_us)
                    yield Clip(starts_us[window], window_stop_us, framing.window_us, span_index, histogram[window])
            elif histogram:
                length_us = min(stop_us - 1, statistics.length_us) - start_us
                if length_us > framing.max_clip_s * 1e6:
                    raise EventSSLError(
                        f"{source}: {length_us / 1e6:.0f} s is too long for one clip (framing.max_clip_s is "
                        f"{framing.max_clip_s:g}); cut it into windows with ",
                        Parameter("window_ms", _suggest_window_ms(statistics)),
                    )
                yield Clip(start_us, start_us + length_us + 1, length_us, span_index, histogram[0])

    def _bin_events_into_clips(
        self, chunks: Iterable[Events], clips: list[Clip], first_us: int, geometry: SensorGeometry, sensor: Size
    ) -> Iterator[tuple[Clip, ndarray]]:
        """Yield each of the sorted `clips`, which may overlap, with its entries once it has its `event_count`."""
        canvas_size = geometry.get_canvas_size(sensor)
        unopened = clips[::-1]
        incomplete: list[tuple[Clip, EventCounter]] = []
        for chunk in chunks:
            if not _is_within_canvas(chunk.x, chunk.y, *canvas_size):
                raise EventSSLError("a recording changed while it was being read; try again once it is complete")
            pending = incomplete
            incomplete = []
            while pending or (unopened and len(chunk.t) and unopened[-1].start_us + first_us <= chunk.t[-1]):
                if pending:
                    clip, counter = pending.pop()
                else:
                    clip = unopened.pop()
                    counter = self._free_counters.pop() if self._free_counters else create_event_counter(self.framing)
                start_us = first_us + clip.start_us
                first_index = int(chunk.t.searchsorted(start_us))
                events = chunk.select_rows(slice(first_index, first_index + clip.event_count - counter.event_count))
                counter.add_events(events, canvas_size, start_us, clip.length_us, clip.event_count)
                if counter.event_count < clip.event_count:
                    incomplete.append((clip, counter))
                else:
                    box = geometry.map_box_to_sensor(counter.finish_clip(), sensor)
                    yield clip._replace(box=box), counter.flush_sparse_counts()
                    self._free_counters.append(counter)
        yield from ((clip, np.empty(0, np.int32)) for clip in reversed(unopened))  # instants after the last event


def _suggest_window_ms(statistics: EventStatistics) -> int:
    """Return a round window length from 50 to 1000 ms that holds about 20,000 events."""
    target_ms = 20_000 * statistics.length_us / statistics.events / 1000
    return next((window_ms for window_ms in (50, 100, 200, 500) if window_ms >= target_ms), 1000)
