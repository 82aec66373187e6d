"""Labelled instants. The instant t becomes a clip of the events in (t - window, t], so it never uses later ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy import ndarray

from ..errors import Message, Parameter
from ..events.stream import DataInterpretationDecision, Size
from .arrays import select_evenly_spaced_indices
from .clips.report import list_recording_geometries
from .dataset import Dataset
from .discovery.source_groups import group_recordings_by_training_dataset
from .framing import Framing
from .provenance import TrainingProvenance
from .recording import Recording, Span, group_indices_by_source
from .settings import DataSettings, LabelClock
from .splits.assign import read_event_statistics

DEFAULT_WINDOW_MS = 100.0
_MARGIN_US = 100_000  # a still scene emits no events, so a recording may extend beyond its first and last event
_MAX_NEGLIGIBLE_OFFSET_US = 20_000  # between the two clocks
_MAX_SILENT_START_US = 1_000_000  # a file whose first timestamp is below this may have started at 0
_CLOCK_DESCRIPTIONS = {"first_event": "from each file's first event", "file": "on the clock of each file's timestamps"}


def adapt_framing_to_labels(framing: Framing, dataset: Dataset) -> Framing:
    """Return `framing` with windows of the whole sensor if `dataset` has labelled instants. It is idempotent."""
    if not dataset.has_instants:
        return framing
    return framing.model_copy(update={"window_ms": framing.window_ms or DEFAULT_WINDOW_MS, "find_subject": False})


def estimate_canvas_size(dataset: Dataset, settings: DataSettings, framing: Framing) -> Size:
    """Return the width and height in sensor pixels that most frames will show, without framing any file."""
    files = dataset.annotations.whole_file_recordings
    provenance = TrainingProvenance()
    statistics = read_event_statistics(dataset.manifest, files, settings, framing, provenance).rows
    group = group_recordings_by_training_dataset(dataset.manifest, files, settings, framing, provenance)[0]
    geometries = list_recording_geometries(group.resolver.resolve_geometry_rules(statistics)[0], statistics)
    sizes = Counter(g.get_canvas_size(g.sensor) for g in geometries if g and g.sensor)
    return max(sizes, key=sizes.__getitem__, default=framing.size)


def _compute_outside_mask(timestamps_us: ndarray, statistics: ndarray, allow_silent_start: bool = True) -> ndarray:
    """Return whether each of `timestamps_us` [N] lies outside the readable file that `statistics` [N] describes."""
    first_us = statistics["first_us"]
    start_us = first_us - _MARGIN_US
    if allow_silent_start:
        start_us = np.where(first_us < _MAX_SILENT_START_US, np.minimum(start_us, 0), start_us)
    is_outside = (timestamps_us < start_us) | (timestamps_us > first_us + statistics["length_us"] + _MARGIN_US)
    return is_outside & (statistics["events"] > 0)


def _infer_label_clock(times_us: ndarray, statistics: ndarray) -> LabelClock | None:
    """Return the clock on which more of `times_us` [N] lie within their files, or None if both fit and they differ."""
    first_us = statistics["first_us"]
    if np.abs(first_us).max() <= _MAX_NEGLIGIBLE_OFFSET_US:
        return "file"  # of the two readings, it is the one that cannot include later events
    relative_count = _compute_outside_mask(times_us + first_us, statistics, allow_silent_start=False).sum()
    absolute_count = _compute_outside_mask(times_us, statistics, allow_silent_start=relative_count > 0).sum()
    if relative_count == absolute_count < len(times_us) / 2:
        return None
    return "file" if absolute_count < relative_count else "first_event"


def _describe_ambiguous_clock(dataset: Dataset, recording: Recording, first_us: int) -> Message:
    return Message(
        f"{dataset.name}: the first event of {recording.file_name} is at {first_us / 1e6:g} s, and the labels' times "
        "fit both if they count from that event and if they are the file's timestamps. Give ",
        Parameter("set", "data.label_clock=first_event"),
        " or ",
        Parameter("set", "data.label_clock=file"),
    )


def _describe_instant_outside_file(recording: Recording, time_us: int, origin_us: int, statistics: np.void) -> Message:
    """`time_us` is the label's time as it is written, and `origin_us` is the timestamp at which that time is 0."""
    start_s = (statistics["first_us"] - origin_us) / 1e6
    location = recording.target.format_location() if recording.target else recording.name
    return Message(
        f"{location}: the time {time_us / 1e6:.12g} s lies outside {recording.file_name}, whose events last from "
        f"{start_s:.12g} s to {start_s + statistics['length_us'] / 1e6:.12g} s"
    )


def resolve_instants(
    dataset: Dataset, settings: DataSettings, framing: Framing, provenance: TrainingProvenance
) -> Dataset:
    """Return `dataset` with the span of each instant as its window, in its file's timestamps. It is idempotent.

    An instant outside its file loses its target, and is listed in `annotations.invalid_labels`.
    """
    instants = {index: r.span for index, r in enumerate(dataset.recordings) if r.span and r.span.is_instant}
    if not instants:
        return dataset
    recordings = list(dataset.recordings)
    indices = list(instants)
    files = dataset.annotations.whole_file_recordings
    table = read_event_statistics(dataset.manifest, files, settings, framing, provenance)
    statistics = table.get_rows([recordings[index] for index in indices])
    times_us = np.array([span.stop_us - 1 for span in instants.values()], np.int64)
    is_unresolved = np.array([not span.is_absolute for span in instants.values()])

    annotations = dataset.annotations
    origins_us = np.zeros(len(indices), np.int64)
    if is_unresolved.any():
        clock = settings.label_clock or _infer_label_clock(times_us[is_unresolved], statistics[is_unresolved])
        if clock is None:
            position = int(np.argmax(np.abs(statistics["first_us"]) * is_unresolved))
            question = _describe_ambiguous_clock(
                dataset, recordings[indices[position]], statistics["first_us"][position]
            )
            annotations = replace(annotations, label_ambiguities=(*annotations.label_ambiguities, question))
        if clock != "file":
            origins_us = statistics["first_us"] * is_unresolved
        evidence = "data.label_clock" if settings.label_clock else "the times of the labels and of the events"
        decision = DataInterpretationDecision("label times", _CLOCK_DESCRIPTIONS[clock or "first_event"], evidence)
        annotations = replace(annotations, decisions=(*annotations.decisions, decision))

    window_us = adapt_framing_to_labels(framing, dataset).window_us
    for index, stop_us in zip(indices, (times_us + origins_us + 1).tolist(), strict=True):
        span = Span(stop_us - window_us, stop_us, is_absolute=True, is_instant=True)
        recordings[index] = recordings[index]._replace(span=span)
    errors = list(annotations.invalid_labels)
    for position in np.flatnonzero(_compute_outside_mask(times_us + origins_us, statistics)).tolist():
        recording = recordings[indices[position]]
        if recording.target:
            row = statistics[position]
            errors.append(_describe_instant_outside_file(recording, times_us[position], origins_us[position], row))
            recordings[indices[position]] = recording._replace(target=None)
    return Dataset(dataset.manifest, replace(annotations, recordings=tuple(recordings), invalid_labels=tuple(errors)))


def subsample_instants(recordings: Sequence[Recording], max_count: int) -> list[Recording]:
    """Keep at most `max_count` evenly spaced instants of each file, whose instants must be in time order."""
    return [
        recordings[indices[position]]
        for indices in group_indices_by_source(recordings).values()
        for position in select_evenly_spaced_indices(len(indices), max_count)
    ]
