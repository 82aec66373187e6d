"""Event ranges and time intervals.

An event range is a row `(digest, start_us, stop_us)`: the digest of a file's events, and a half-open interval that is
measured from the file's first event. It identifies the same events under any file name, format or clock origin.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np
from numpy import ndarray

from ..events.read import RecordingSource
from .discovery.anchors import NO_ANCHORS
from .recording import MAX_TIME_US, Recording, Span

Interval = tuple[int, int]  # [start_us, stop_us)


def to_relative_interval(span: Span | None, first_us: int) -> Interval:
    """Return `span`, or the whole file if it is None, measured from the file's first timestamp `first_us`."""
    if span is None:
        return 0, MAX_TIME_US
    origin_us = first_us if span.is_absolute else 0
    return span.start_us - origin_us, span.stop_us - origin_us


def compute_event_ranges(recordings: Sequence[Recording], statistics: ndarray) -> ndarray:
    """Return the event ranges [N, 3] of `recordings`, given the `statistics` [N] of each one's source."""
    ranges = np.column_stack([statistics["digest"], np.zeros(len(statistics), np.int64), statistics["length_us"] + 1])
    for index, recording in enumerate(recordings):
        if recording.span:
            start_us, stop_us = to_relative_interval(recording.span, statistics["first_us"][index])
            file_stop_us = ranges[index, 2]
            if recording.span.is_instant:  # its window may extend beyond the events, but it always belongs to its file
                start_us = min(max(start_us, 0), file_stop_us - 1)
                stop_us = max(stop_us, 1)
            ranges[index, 1:] = start_us, min(stop_us, file_stop_us)
    return ranges


@dataclass(frozen=True)
class EventStatisticsTable:
    """The event statistics of some recordings' sources, from which any span of those sources gets its event range."""

    recordings: Sequence[Recording]
    rows: ndarray  # [recordings] of STATISTICS_DTYPE
    anchors: ndarray = field(default_factory=NO_ANCHORS.copy)  # [N, 3], of the sources

    @cached_property
    def _row_index_by_source(self) -> dict[RecordingSource, int]:
        return {recording.source: index for index, recording in enumerate(self.recordings)}

    def get_rows(self, recordings: Sequence[Recording]) -> ndarray:
        """Return the statistics [N] of `recordings`, whose sources must be in the table."""
        return self.rows[[self._row_index_by_source[recording.source] for recording in recordings]]

    def get_event_ranges(self, recordings: Sequence[Recording]) -> ndarray:
        """Return the event ranges [N, 3] of `recordings`, whose sources must be in the table."""
        return compute_event_ranges(recordings, self.get_rows(recordings))


def compute_range_overlap_mask(ranges: ndarray, other_ranges: ndarray) -> ndarray:
    """Return whether each of `ranges` [N, 3] overlaps any of `other_ranges` [M, 3]."""
    if not len(other_ranges):
        return np.zeros(len(ranges), bool)
    # Rank the digests and the times, and lay the files out on one axis. That leaves a search among sorted intervals.
    combined = np.concatenate([ranges, other_ranges])
    file_ranks = np.unique(combined[:, 0], return_inverse=True)[1]
    time_ranks = np.unique(combined[:, 1:], return_inverse=True)[1]
    queries, targets = np.split(file_ranks[:, None] * time_ranks.size + time_ranks.reshape(-1, 2), [len(ranges)])
    targets = targets[np.argsort(targets[:, 0])]
    started_counts = np.searchsorted(targets[:, 0], queries[:, 1])
    return (started_counts > 0) & (np.maximum.accumulate(targets[:, 1])[started_counts - 1] > queries[:, 0])


def merge_intervals(intervals: Iterable[Interval]) -> list[Interval]:
    """Return the union of `intervals` as sorted intervals that neither overlap nor touch."""
    merged: list[Interval] = []
    for start_us, stop_us in sorted(intervals):
        if merged and start_us <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], stop_us)
        else:
            merged.append((start_us, stop_us))
    return merged


def group_intervals_by_digest(ranges: ndarray) -> dict[int, list[Interval]]:
    """Return the merged, non-empty intervals of each digest in `ranges` [N, 3]."""
    intervals_by_digest: dict[int, list[Interval]] = {}
    for digest, start_us, stop_us in ranges[ranges[:, 2] > ranges[:, 1]].tolist():
        intervals_by_digest.setdefault(digest, []).append((start_us, stop_us))
    return {digest: merge_intervals(intervals) for digest, intervals in intervals_by_digest.items()}


def subtract_intervals(span: Span, intervals: list[Interval]) -> list[Span]:
    """Return the parts of `span` outside `intervals`, which must be sorted and disjoint."""
    first_index = bisect_right(intervals, span.start_us, key=lambda interval: interval[1])
    last_index = bisect_left(intervals, span.stop_us, key=lambda interval: interval[0])
    boundaries = [span.start_us, *chain.from_iterable(intervals[first_index:last_index]), span.stop_us]
    remainders = zip(boundaries[::2], boundaries[1::2], strict=True)
    return [span._replace(start_us=start_us, stop_us=stop_us) for start_us, stop_us in remainders if stop_us > start_us]
