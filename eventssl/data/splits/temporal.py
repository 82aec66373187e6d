"""Temporal splits. If a class occurs in only one file or scene, that is split in time, with a gap."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from difflib import get_close_matches
from itertools import pairwise
from statistics import median

from ...console import format_name_list
from ..event_ranges import merge_intervals, subtract_intervals
from ..recording import MAX_TIME_US, Recording, Span, SplitName

MAX_GAP_US = 5_000_000
_MIN_SEGMENTS = 5
_MAX_SEGMENTS = 20
_WHOLE_FILE = Span(0, MAX_TIME_US)


def _get_scene_or_source(recording: Recording) -> Hashable:
    return ("scene", recording.scene) if recording.scene else recording.source


def _find_single_file_classes(recordings: list[Recording]) -> dict[Hashable, set[str]]:
    """Return the classes that occur only in each source or scene, except rare misspellings of a common one."""
    sources_by_label = defaultdict(set)
    for recording in recordings:
        if recording.label is not None:
            is_splittable = not recording.group and recording.split == "train"
            sources_by_label[recording.label].add(_get_scene_or_source(recording) if is_splittable else None)
    counts = Counter(recording.label for recording in recordings if recording.label is not None)
    frequent_labels = counts.most_common(200)
    labels_by_source = defaultdict(set)
    for label, (source, *other_sources) in sources_by_label.items():
        if source and not other_sources:
            common_labels = [other for other, count in frequent_labels if count >= 5 * counts[label]]
            if all(similar[-1].isdigit() for similar in get_close_matches(label, common_labels, 3, 0.8)):
                labels_by_source[source].add(label)
    return labels_by_source


def _cut_recording_into_segments(recording: Recording, window_us: int, file_length_us: int) -> list[Recording]:
    """Divide `recording` into nearly equal spans of whole windows, if it has at least `_MIN_SEGMENTS` windows."""
    span = recording.span or _WHOLE_FILE
    stop_us = min(span.stop_us, file_length_us + 1)
    window_count = (stop_us - span.start_us) // window_us
    if window_count < _MIN_SEGMENTS or span.is_absolute:
        return [recording]
    segment_count = min(window_count, _MAX_SEGMENTS)
    starts_us = [span.start_us + i * window_count // segment_count * window_us for i in range(segment_count)]
    return [recording.with_span(Span(start, stop, is_implicit=True)) for start, stop in pairwise([*starts_us, stop_us])]


def _move_last_spans_to_split(
    recordings: list[Recording], labels: set[str], split: SplitName, fraction: float, gap_us: int
) -> list[Recording]:
    """Move the last `fraction` of the training spans of each label to `split`, and keep `gap_us` free around them."""
    moved: set[Recording] = set()
    for label, source in {(r.label, r.source) for r in recordings if r.label in labels}:
        candidates = [r for r in recordings if (r.label, r.source, r.split) == (label, source, "train") and r.span]
        count = min(max(round(fraction * len(candidates)), split == "test"), len(candidates) - 1)
        moved.update(sorted(candidates, key=lambda r: r.span or ())[-count:] if count > 0 else ())
    excluded = merge_intervals((r.span.start_us - gap_us, r.span.stop_us + gap_us) for r in moved if r.span)
    remainders = {r: subtract_intervals(r.span or _WHOLE_FILE, excluded) for r in recordings if r not in moved}
    intact_labels = {r.label for r, spans in remainders.items() if r.split == "train" and spans == [r.span]} - {None}
    result = []
    for recording in recordings:
        # A labelled span is kept whole or not at all, provided that its class has another, intact span.
        is_indivisible = recording.label in intact_labels and not (recording.span and recording.span.is_implicit)
        if recording in moved:
            result.append(recording._replace(split=split))
        elif recording.split != "train" or remainders[recording] == [recording.span or _WHOLE_FILE]:
            result.append(recording)
        elif is_indivisible or not remainders[recording]:
            result.append(recording._replace(split="gap"))
        else:
            result += map(recording.with_span, remainders[recording])
    return result


def split_files_in_time(
    recordings: list[Recording],
    fractions: dict[SplitName, float],
    window_us: int,
    read_length_us: Callable[[Recording], int],
) -> tuple[list[Recording], list[str]]:
    """Give each class that occurs in a single file its test and validation spans. No other file is divided.

    Args:
        fractions: the fraction of a class's spans that each split gets, in the order of assignment.
        window_us: the window length, or 0. With windows, a class of a single recording can be divided too.
        read_length_us: returns the duration of a recording's whole file.

    Returns:
        The recordings, and a note for each file that was split.
    """
    labels_by_source = _find_single_file_classes(recordings)
    test_labels = {recording.label for recording in recordings if recording.split == "test"}
    by_source: dict[Hashable, list[Recording]] = defaultdict(list)  # the views of a scene count as one source
    for recording in recordings:
        by_source[_get_scene_or_source(recording)].append(recording)
    notes = []
    for source, exclusive_labels in labels_by_source.items():
        counts = Counter((recording.label, recording.source) for recording in by_source[source])
        segments = []
        for recording in by_source[source]:
            if window_us and recording.label in exclusive_labels and counts[recording.label, recording.source] == 1:
                segments += _cut_recording_into_segments(recording, window_us, read_length_us(recording))
            else:
                segments.append(recording)
        spans = [
            ((r.label, r.source), r.span.stop_us - r.span.start_us)
            for r in segments
            if r.span and r.label in exclusive_labels
        ]
        if len(spans) <= len({key for key, _ in spans}):
            continue  # no class has two spans
        gap_us = max(min(int(median(length_us for _, length_us in spans)) // 2, MAX_GAP_US), window_us or 1)
        labels = {r.label for r in segments if r.label is not None and r.label not in test_labels and not r.group}
        for split, fraction in fractions.items():
            segments = _move_last_spans_to_split(segments, labels, split, fraction, gap_us)
        by_source[source] = segments
        notes.append(
            f"{segments[0].file_name} is the only file of {format_name_list(sorted(map(repr, exclusive_labels)))}, "
            f"so it is cut in time, with a gap of {gap_us / 1e6:g} s. Its test and training spans share a scene, "
            "so new files may score lower."
        )
    return [recording for segments in by_source.values() for recording in segments] if notes else recordings, notes
