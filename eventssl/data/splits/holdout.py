"""The held-out set: unlabelled data that an encoder is not trained on, so that labels added later can test it."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ...console import format_count_with_noun
from ..clips.store import ClipStore
from ..event_ranges import Interval, compute_range_overlap_mask
from ..recording import Recording, Span
from ..settings import DataSettings
from .temporal import MAX_GAP_US

_MIN_GROUPS = 10  # with fewer files or groups, whole ones would not be representative, so intervals are held out
_MIN_FILE_WINDOWS = 25  # no interval is held out of a file with fewer windows
_WINDOWS_PER_INTERVAL = 25  # a file gets one interval per this many held-out windows
_MAX_INTERVALS = 4  # per file
GroupKey = str | int  # a group's name, or else the event digest of a file or of the first view of its scene


class HoldoutSelection(NamedTuple):
    recordings: list[Recording]  # all of them; the held-out ones are in the test split, and new spans come last
    event_ranges: ndarray  # [recordings, 3]
    clip_mask: ndarray  # [clips]: True for a clip that must not be trained on
    description: str


def hash_to_uniform(key: GroupKey, seed: int) -> float:
    """Return a pseudo-random number in [0, 1) that depends only on `key` and `seed`."""
    return int.from_bytes(hashlib.sha256(ascii((seed, key)).encode()).digest()[:6]) / (1 << 48)


def add_holdout_interval_margin(interval: Interval, window_us: int) -> Interval:
    """Widen a held-out `interval` on each side by the time that is used for neither training nor testing."""
    start_us, stop_us = interval
    margin_us = max(window_us, min((stop_us - start_us) // 10, MAX_GAP_US))
    return start_us - margin_us, stop_us + margin_us


def _find_groups_eligible_for_holdout(
    recordings: Sequence[Recording], event_ranges: ndarray, clip_counts: ndarray, trained_ranges: ndarray
) -> dict[GroupKey, list[int]]:
    """Return the recordings with clips of each file or group that was never trained on or split by its labels."""
    has_test_split = any(recording.split == "test" for recording in recordings)
    digests = event_ranges[:, 0].tolist()
    scene_digests = {r.scene: digest for r, digest in zip(recordings[::-1], digests[::-1], strict=True) if r.scene}
    keys = [r.group or scene_digests.get(r.scene or "", digest) for r, digest in zip(recordings, digests, strict=True)]
    ineligible_keys = {
        key
        for key, recording, is_trained in zip(
            keys, recordings, compute_range_overlap_mask(event_ranges, trained_ranges), strict=True
        )
        if is_trained or recording.split != "train" or (has_test_split and recording.label is not None)
    }
    groups: dict[GroupKey, list[int]] = {}
    for index in np.flatnonzero(clip_counts).tolist():
        if keys[index] not in ineligible_keys:
            groups.setdefault(keys[index], []).append(index)
    return groups


def _select_whole_groups(groups: dict[GroupKey, list[int]], clip_counts: ndarray, settings: DataSettings) -> list[int]:
    """Return the recordings of random `groups` that together have about `settings.reserve_fraction` of their clips."""
    sizes = {key: int(clip_counts[indices].sum()) for key, indices in groups.items()}
    deficit = settings.reserve_fraction * sum(sizes.values())
    selected = []
    for key in sorted(groups, key=lambda key: hash_to_uniform(key, settings.split_seed)):
        if sizes[key] < 2 * deficit:  # adding it reduces the absolute deficit
            selected += groups[key]
            deficit -= sizes[key]
    return selected


def _select_holdout_intervals(window_ranges: ndarray, fraction: float) -> list[Span]:
    """Divide the windows [N, 3] of one file into equal sections, and return the last `fraction` of each."""
    window_ranges = np.unique(window_ranges, axis=0)
    section_count = int(np.clip(fraction * len(window_ranges) // _WINDOWS_PER_INTERVAL, 1, _MAX_INTERVALS))
    sections = np.array_split(window_ranges, section_count)
    tails = [section[-max(1, round(fraction * len(section))) :] for section in sections]
    return [Span(int(tail[0, 1]), int(tail[-1, 2]), is_implicit=True) for tail in tails]


def select_holdout(
    recordings: Sequence[Recording],
    event_ranges: ndarray,
    clips: ClipStore,
    trained_ranges: ndarray,
    settings: DataSettings,
) -> HoldoutSelection | None:
    """Hold out `settings.reserve_fraction` of the eligible clips: whole files or groups, or else intervals of files.

    Args:
        event_ranges: those of `recordings`, [recordings, 3].
        trained_ranges: the event ranges [N, 3] that the encoder has already been trained on.

    Returns:
        None if nothing can be held out.
    """
    fraction = settings.reserve_fraction
    window_us = clips.framing.window_us
    clip_counts = np.bincount(clips.table["recording"], minlength=len(recordings))
    groups = (
        _find_groups_eligible_for_holdout(recordings, event_ranges, clip_counts, trained_ranges) if fraction else {}
    )
    whole_indices = _select_whole_groups(groups, clip_counts, settings)

    spans: list[tuple[int, Span]] = []  # each with the index of a recording of its file
    if window_us and (len(groups) < _MIN_GROUPS or clip_counts[whole_indices].sum() < fraction * len(clips) / 4):
        for key, indices in groups.items():
            if isinstance(key, int) and clip_counts[indices].sum() >= _MIN_FILE_WINDOWS:  # a group is never divided
                window_ranges = clips.event_ranges[np.isin(clips.table["recording"], indices)]
                window_ranges[:, 0] = key  # the views of a scene get the same intervals
                view_indices = {event_ranges[index, 0]: index for index in reversed(indices)}.values()
                intervals = _select_holdout_intervals(window_ranges, fraction)
                spans += [(index, span) for index in sorted(view_indices) for span in intervals]
    if spans:
        padded_ranges = [
            (event_ranges[index, 0], *add_holdout_interval_margin(span[:2], window_us)) for index, span in spans
        ]
        return HoldoutSelection(
            [*recordings, *(recordings[i].with_span(span)._replace(label=None, split="test") for i, span in spans)],
            np.vstack([event_ranges, [(event_ranges[index, 0], *span[:2]) for index, span in spans]]),
            compute_range_overlap_mask(clips.event_ranges, np.array(padded_ranges)),
            f"{len(spans):,} intervals, with their margins" if len(spans) > 1 else "one interval",
        )
    if not whole_indices:
        return None
    sources = {recordings[index].source for index in whole_indices}
    return HoldoutSelection(
        [recording._replace(split="test") if recording.source in sources else recording for recording in recordings],
        event_ranges,
        np.isin(clips.table["recording"], whole_indices),
        format_count_with_noun(len(sources), "whole file"),
    )
