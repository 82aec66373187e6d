"""Alignments between files that share events, such as a recording and a trimmed copy of it.

An alignment is a row `(source_digest, target_digest, offset_us)`: the time t of the source file is the time
`t + offset_us` of the target file. Both times are measured from the file's first event.
"""

from collections import Counter, defaultdict

import numpy as np
from numpy import ndarray

from .event_ranges import group_intervals_by_digest
from .recording import MAX_TIME_US

NO_ALIGNMENTS = np.empty((0, 3), np.int64)
_MAX_FILES_PER_HASH = 32  # a run of events that is in more files is an artefact, such as a sensor's start-up pattern
_MIN_MATCHING_FRACTION = 0.25  # of the anchors in the interval where two aligned files overlap


def _select_anchors(anchors: ndarray, column: int, values: ndarray) -> ndarray:
    """Return the `anchors` [N, 3] whose `column` is in `values`. Unlike `np.isin`, this does not sort the anchors."""
    if not len(values):
        return anchors[:0]
    values = np.sort(values)
    return anchors[values.take(values.searchsorted(anchors[:, column]), mode="clip") == anchors[:, column]]


def _sort_distinct_anchors_by_hash(anchors: ndarray) -> ndarray:
    """Sort `anchors` [N, 3] by hash. Of a hash that repeats within a file, as a hot pixel's may, keep the first."""
    anchors = anchors[np.argsort(anchors[:, 2], kind="stable")]
    is_first = np.ones(len(anchors), bool)
    is_first[1:] = (anchors[1:, 2] != anchors[:-1, 2]) | (anchors[1:, 0] != anchors[:-1, 0])
    return anchors[is_first]


def _match_anchors(source_anchors: ndarray, target_anchors: ndarray) -> ndarray:
    """Return an alignment [M, 3] for each pair of anchors that have the same hash and are of different files."""
    if source_anchors is target_anchors:  # only the few hashes that repeat can match
        hashes = np.sort(source_anchors[:, 2])
        source_anchors = target_anchors = _select_anchors(source_anchors, 2, hashes[1:][hashes[1:] == hashes[:-1]])
    targets = _sort_distinct_anchors_by_hash(target_anchors)
    sources = targets if source_anchors is target_anchors else _sort_distinct_anchors_by_hash(source_anchors)
    target_hashes = np.ascontiguousarray(targets[:, 2])
    first_indices = target_hashes.searchsorted(sources[:, 2])
    counts = target_hashes.searchsorted(sources[:, 2], "right") - first_indices
    counts[counts > _MAX_FILES_PER_HASH] = 0
    source_indices = np.repeat(np.arange(len(sources)), counts)
    target_indices = np.repeat(first_indices - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
    is_other_file = sources[source_indices, 0] != targets[target_indices, 0]
    sources = sources[source_indices[is_other_file]]
    targets = targets[target_indices[is_other_file]]
    return np.column_stack([sources[:, 0], targets[:, 0], targets[:, 1] - sources[:, 1]])


def _group_anchor_times_by_digest(anchors: ndarray, digests: ndarray) -> dict[int, ndarray]:
    """Return the sorted, distinct times of the `anchors` of each of `digests`."""
    times_us = defaultdict(list)
    for digest, time_us, _ in _select_anchors(anchors, 0, digests).tolist():
        times_us[digest].append(time_us)
    return {digest: np.unique(file_times_us) for digest, file_times_us in times_us.items()}


def align_files(source_anchors: ndarray, target_anchors: ndarray) -> ndarray:
    """Return the alignments [A, 3] from the files of `source_anchors` [N, 3] to those of `target_anchors` [M, 3].

    An offset is accepted only if the files agree over the interval in which it makes them overlap, so one shared
    burst does not align two different recordings.
    """
    if not (len(source_anchors) and len(target_anchors)):
        return NO_ALIGNMENTS
    matches = _match_anchors(source_anchors, target_anchors)
    if not len(matches):
        return NO_ALIGNMENTS
    source_times_us = _group_anchor_times_by_digest(source_anchors, matches[:, 0])
    target_times_us = _group_anchor_times_by_digest(target_anchors, matches[:, 1])
    alignments = []
    for (source, target, offset_us), match_count in Counter(map(tuple, matches.tolist())).items():
        aligned_times_us = source_times_us[source] + offset_us, target_times_us[target]
        start_us = max(times_us[0] for times_us in aligned_times_us)
        last_us = min(times_us[-1] for times_us in aligned_times_us)
        anchor_count = min(
            times_us.searchsorted(last_us, "right") - times_us.searchsorted(start_us) for times_us in aligned_times_us
        )
        if match_count >= _MIN_MATCHING_FRACTION * anchor_count:
            alignments.append((source, target, offset_us))
    return np.array(alignments, np.int64).reshape(-1, 3)


def extend_ranges(ranges: ndarray, alignments: ndarray) -> ndarray:
    """Return the event `ranges` [N, 3], and the same intervals in each file to which `alignments` [A, 3] map them."""
    if not len(alignments):
        return ranges
    intervals = group_intervals_by_digest(ranges[np.isin(ranges[:, 0], alignments[:, 0])])
    mapped = [
        (target, max(start_us + offset_us, 0), stop_us if stop_us == MAX_TIME_US else stop_us + offset_us)
        for source, target, offset_us in alignments.tolist()
        for start_us, stop_us in intervals.get(source, ())
        if stop_us + offset_us > 0
    ]
    return np.concatenate([ranges, np.array(mapped, np.int64).reshape(-1, 3)])
