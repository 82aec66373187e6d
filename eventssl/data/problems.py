"""Finds unusable recordings, and reports them and invalid labels as an error or, with `skip_bad`, as notes."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..errors import EventSSLError, Message, Parameter
from .annotations.result import Annotations
from .clips.store import ClipStore
from .discovery.sensor import require_region_on_sensor
from .event_ranges import compute_event_ranges
from .recording import Recording

_MAX_LISTED_LABELS = 5


def check_user_region(dataset_name: str, clips: ClipStore) -> None:
    """Raise if most of the user's region lies outside the usual sensor, unless that size is only the events' extent."""
    geometry = clips.report.geometry
    if clips.framing.roi and geometry.source != "extent":
        require_region_on_sensor(geometry, f"{dataset_name}: ")


def find_unusable_recordings(recordings: list[Recording], clips: ClipStore, require_clips: bool) -> dict[int, Message]:
    """Return the error of each recording that is unreadable, or labelled but empty.

    With `require_clips`, an annotated recording is empty if it has no clip. Otherwise such a recording is merely idle,
    and a labelled one is empty only if it starts after its file's last event.
    """
    report = clips.report
    if require_clips:
        unframed = sorted(set(report.framed_indices).difference(clips.table["recording"].tolist()))
        empty = [i for i in unframed if not getattr(recordings[i].span, "is_implicit", False)]
    else:
        _, start_us, stop_us = compute_event_ranges(recordings, report.statistics).T
        empty = np.flatnonzero((stop_us <= start_us) & (report.statistics["events"] > 0)).tolist()
    reason = ": no events lie in its span or region; spans count from a file's first event"
    return {i: Message(recordings[i].name + reason) for i in empty if recordings[i].is_labelled} | report.problems


def skip_bad_files_or_raise(errors: Iterable[str | Message], skip_bad: bool) -> list[Message]:
    """Return a note for each distinct error if `skip_bad` is set, and otherwise raise them all at once."""
    distinct = list(dict.fromkeys(map(Message, errors)))
    if skip_bad or not distinct:
        return [Message("Skipped ", error) for error in distinct]
    option = Parameter("skip_bad", True)
    if len(distinct) == 1:
        raise EventSSLError(distinct[0], "\n", option, " goes on without it.")
    raise EventSSLError(
        f"{len(distinct)} files cannot be used (", option, " goes on without them):\n", Message.join_parts(distinct)
    )


def summarize_invalid_labels(errors: Sequence[Message]) -> list[Message]:
    """Return the first of `errors`, and a count of the others. A wrong unit or axis makes most labels invalid."""
    other_count = len(errors) - _MAX_LISTED_LABELS
    return [
        *errors[:_MAX_LISTED_LABELS],
        *([Message(f"{other_count:,} more invalid labels")] if other_count > 0 else []),
    ]


def skip_invalid_labels_or_raise(errors: Sequence[Message], skip_bad: bool) -> list[Message]:
    """Return notes on the first of `errors` if `skip_bad` is set, and otherwise raise them."""
    listed = summarize_invalid_labels(errors)
    if skip_bad or not errors:
        return [Message("Skipped ", error) for error in listed]
    pronoun = "it" if len(errors) == 1 else "them"
    raise EventSSLError(Message.join_parts(listed), "\n", Parameter("skip_bad", True), f" goes on without {pronoun}.")


def require_valid_labels(annotations: Annotations, skip_bad: bool) -> list[Message]:
    """Raise if the labels are ambiguous. Do as `skip_invalid_labels_or_raise` does with the invalid ones."""
    if annotations.label_ambiguities:
        errors = [*annotations.label_ambiguities, *annotations.invalid_labels]
        raise EventSSLError(Message.join_parts(errors[:_MAX_LISTED_LABELS]))
    return skip_invalid_labels_or_raise(annotations.invalid_labels, skip_bad)
