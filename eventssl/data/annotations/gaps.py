"""The time between a file's spans: unlabelled by default, and the class `background` with `gaps="background"`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ...events.read import RecordingSource
from ..recording import MAX_TIME_US, Recording, Span

BACKGROUND_CLASS = "background"
_WHOLE_FILE = Span(0, MAX_TIME_US)


def _iterate_gaps(recordings: Iterable[Recording]) -> Iterator[tuple[Span, list[Recording]]]:
    """Yield each interval that none of one file's `recordings` covers, with the one or two recordings beside it."""
    ordered = sorted(recordings, key=lambda recording: recording.span or _WHOLE_FILE)
    is_absolute = any(recording.span and recording.span.is_absolute for recording in ordered)
    covered_until_us = 0
    previous: list[Recording] = []
    for recording in ordered:
        span = recording.span or _WHOLE_FILE
        if span.start_us > covered_until_us:
            yield Span(covered_until_us, span.start_us, is_absolute, is_implicit=True), [*previous, recording]
        if span.stop_us > covered_until_us:
            covered_until_us = span.stop_us
            previous = [recording]
    if covered_until_us < MAX_TIME_US:
        yield Span(covered_until_us, MAX_TIME_US, is_absolute, is_implicit=True), previous


def fill_gaps_with_unlabelled_spans(file: Recording, listed: Iterable[Recording]) -> Iterator[Recording]:
    """Yield the `listed` recordings of `file` in time order, and then an unlabelled one for each uncovered interval."""
    recordings = sorted(listed, key=lambda recording: recording.span or _WHOLE_FILE)
    yield from recordings
    groups = {recording.group for recording in recordings}
    splits = {recording.split for recording in recordings}
    unlabelled = file._replace(
        label=None,
        group=groups.pop() if len(groups) == 1 else None,
        split=splits.pop() if len(splits) == 1 else file.split,
    )
    yield from (unlabelled.with_span(span) for span, _ in _iterate_gaps(recordings))


def label_gaps_as_background(recordings: list[Recording]) -> list[Recording]:
    """Give the background class to the gaps of each file that has a labelled span.

    A gap takes the group and the split of the spans beside it, and stays as it is if those differ. A listed span
    without a label is not a gap. A class that the user has named `background`, in any case, is the same class.
    """
    labels = {recording.label for recording in recordings if recording.label}
    label = max((label for label in labels if label.casefold() == BACKGROUND_CLASS), default=BACKGROUND_CLASS)
    by_source: dict[RecordingSource, list[Recording]] = defaultdict(list)
    for recording in recordings:
        by_source[recording.source].append(recording)
    result = []
    for file_recordings in by_source.values():
        listed = [r for r in file_recordings if not (r.span and r.span.is_implicit)]
        gaps = {r.span: r for r in file_recordings if r.span and r.span.is_implicit}
        if any(recording.span and recording.label is not None for recording in listed):
            for span, neighbours in _iterate_gaps(listed):
                if len({(neighbour.group, neighbour.split) for neighbour in neighbours}) == 1:
                    gaps[span] = neighbours[0].with_span(span._replace(is_background=True))._replace(label=label)
        result += [*listed, *gaps.values()]
    return result
