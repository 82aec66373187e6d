"""The splits that are particular to tasks other than classification."""

from collections.abc import Sequence
from itertools import groupby

from ..recording import MAX_TIME_US, Recording, Span, SplitName, group_indices_by_source
from .stratified import get_group_keys


def split_single_file_in_time(
    recordings: list[Recording], fractions: dict[SplitName, float], window_us: int
) -> tuple[list[Recording], list[str]]:
    """If all labelled spans or instants are in one file or scene, move its last ones to each split of `fractions`.

    Args:
        fractions: the fraction of the remaining labelled recordings that each split gets, in the order of assignment.
        window_us: the minimum time between the events of two splits.

    Returns:
        The recordings, and a note if they were split.
    """
    labelled = [recording for recording in recordings if recording.is_labelled]
    if len({r.scene or r.source for r in labelled}) != 1 or any(r.split != "train" or not r.span for r in labelled):
        return recordings, []
    recordings = list(recordings)
    for indices in group_indices_by_source(recordings).values():
        spans = {index: span for index in indices if (span := recordings[index].span)}
        for split, fraction in fractions.items():
            training = {index: span for index, span in spans.items() if recordings[index].split == "train"}
            starts_us = sorted(span.start_us for index, span in training.items() if recordings[index].is_labelled)
            count = max(round(fraction * len(starts_us)), split == "test")
            if not 0 < count < len(starts_us):
                continue
            for index, span in training.items():
                if span.start_us >= starts_us[-count]:
                    recordings[index] = recordings[index]._replace(split=split)
                elif span.stop_us + window_us > starts_us[-count]:
                    recordings[index] = recordings[index]._replace(split="gap")
    return recordings, [
        f"{labelled[0].file_name} is the only labelled file, so it is cut in time, with a gap of {window_us / 1e6:g} "
        "s. Its test and training labels share a scene, so new files may score lower."
    ]


def merge_instants(recordings: Sequence[Recording]) -> list[Recording]:
    """Replace the instants of each file by the whole file, or by a span for each run of one split."""
    merged = []
    for indices in group_indices_by_source(recordings).values():
        file_recordings = [recordings[index] for index in indices]
        instants = sorted((r.span, r.split or "") for r in file_recordings if r.span and r.span.is_instant)
        if not instants:
            merged += file_recordings
            continue
        file = file_recordings[0]._replace(name=file_recordings[0].file_name, span=None, target=None)
        runs = [list(run) for _, run in groupby(instants, key=lambda instant: instant[1])]
        if len(runs) == 1:
            merged.append(file)
            continue
        for run in runs:
            stop_us = MAX_TIME_US if run is runs[-1] else run[-1][0].stop_us
            span = Span(run[0][0].start_us, stop_us, run[0][0].is_absolute, is_implicit=True)
            merged.append(file.with_span(span)._replace(split=run[0][1] or None))
    return merged


def is_anomalous(recording: Recording) -> bool:
    """Return whether the target of the anomaly task marks `recording` as anomalous."""
    return bool(recording.target and recording.target.values.any())


def move_anomalies_to_test_split(recordings: list[Recording]) -> list[Recording]:
    """Test on each anomalous recording, unless its file or group has a normal one outside the test split."""
    keys = get_group_keys(recordings)
    normal_keys = {key for key, r in zip(keys, recordings, strict=True) if r.split != "test" and not is_anomalous(r)}
    return [
        recording._replace(split="test") if is_anomalous(recording) and key not in normal_keys else recording
        for key, recording in zip(keys, recordings, strict=True)
    ]


def exclude_anomalies_from_training(recordings: Sequence[Recording]) -> list[Recording]:
    return [r._replace(split="gap") if r.split != "test" and is_anomalous(r) else r for r in recordings]
