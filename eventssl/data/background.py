"""Fits the background gaps that the annotations declare to their files' durations and to the clips' length."""

from collections.abc import Iterator
from statistics import median

from .arrays import select_evenly_spaced_indices
from .dataset import Dataset
from .event_ranges import Interval
from .framing import Framing
from .provenance import TrainingProvenance
from .recording import Recording, Span
from .settings import DataSettings
from .splits.assign import read_event_statistics

_MAX_CLIPS_PER_GAP = 1000  # without windows, unless `max_windows` is set


def _is_background_gap(recording: Recording) -> bool:
    return bool(recording.span and recording.span.is_background)


def _divide_gap(gap: Interval, clip_us: float, max_count: int) -> Iterator[Interval]:
    """Divide `gap` into equal intervals of about `clip_us`, and yield up to `max_count` evenly spaced ones."""
    start_us, stop_us = gap
    length_us = stop_us - start_us
    count = round(length_us / clip_us)
    for index in select_evenly_spaced_indices(count, max_count):
        yield start_us + index * length_us // count, start_us + (index + 1) * length_us // count


def fit_background_gaps(
    dataset: Dataset, settings: DataSettings, framing: Framing, provenance: TrainingProvenance
) -> Dataset:
    """Return `dataset` with background gaps that can be framed as its labelled spans are. It is idempotent.

    A gap ends with its file. With windows, a gap that is shorter than a window becomes unlabelled. Without windows,
    gaps are divided into clips of about the median labelled span's length, and one under half of it is unlabelled.
    """
    gaps = list(filter(_is_background_gap, dataset.recordings))
    if not gaps:
        return dataset
    files = dataset.with_recordings(gaps).annotations.whole_file_recordings
    statistics = read_event_statistics(dataset.manifest, files, settings, framing, provenance)
    intervals = dict(zip(gaps, statistics.get_event_ranges(gaps)[:, 1:].clip(0).tolist(), strict=True))
    spans = [recording.span for recording in dataset.annotations.labelled_spans if recording.span]
    clip_us = median(span.stop_us - span.start_us for span in spans) if spans else None
    recordings = []
    for recording in dataset.recordings:
        if not _is_background_gap(recording):
            recordings.append(recording)
            continue
        start_us, stop_us = intervals[recording]
        if stop_us <= start_us:
            continue
        if framing.window_us or not clip_us:
            parts = [(start_us, stop_us)] if stop_us - start_us >= framing.window_us else []
        else:
            parts = list(_divide_gap((start_us, stop_us), clip_us, settings.max_windows or _MAX_CLIPS_PER_GAP))
        recordings += [recording.with_span(Span(*part, is_implicit=True, is_background=True)) for part in parts]
        if not parts:
            recordings.append(recording.with_span(Span(start_us, stop_us, is_implicit=True))._replace(label=None))
    return dataset.with_recordings(recordings)
