"""Stratified splits that keep each file or group in one split.

Groups are ordered by a hash of the split seed and their names, so the order of a directory listing has no effect.
"""

import hashlib
from collections import Counter
from collections.abc import Hashable, Sequence

from ..recording import Recording, SplitName


def get_group_keys(recordings: Sequence[Recording]) -> list[Hashable]:
    """Return the unit that each recording is split with: its group, or else its scene, or else its source."""
    return [("group", r.group) if r.group else ("scene", r.scene) if r.scene else r.source for r in recordings]


def merge_validation_into_training(recordings: Sequence[Recording]) -> list[Recording]:
    return [r._replace(split="train") if r.split == "val" else r for r in recordings]


def draw_stratified_split(recordings: list[Recording], split: SplitName, fraction: float, seed: int) -> list[Recording]:
    """Move whole groups from the training split to `split`, so that it has about `fraction` of each class.

    Every class keeps at least one training recording, and a test split gets at least one group if that allows it.
    Recordings that have targets instead of a class count as one class.
    """
    keys = get_group_keys(recordings)
    members: dict[Hashable, list[Recording]] = {}
    for recording, key in zip(recordings, keys, strict=True):
        if recording.split == "train" and recording.is_labelled:
            members.setdefault(key, []).append(recording)

    def compute_group_shuffle_key(key: Hashable) -> bytes:
        name = min([f"{recording.label}/{recording.name.rpartition('/')[2]}" for recording in members[key]])
        return hashlib.sha256(ascii((seed, split, name)).encode()).digest()

    train_counts = Counter(recording.label for group in members.values() for recording in group)
    deficits = {label: max(round(fraction * count), split == "test") for label, count in train_counts.items()}
    selected_keys = set()
    fallback_key = None
    for key in sorted(members, key=compute_group_shuffle_key):
        if len(members[key]) == 1 and deficits[members[key][0].label] <= 0:
            continue
        counts = Counter(recording.label for recording in members[key])
        if any(train_counts[label] == count for label, count in counts.items()):
            continue  # a class would have no training recording
        fallback_key = fallback_key or key
        if sum(abs(deficits[label] - count) - abs(deficits[label]) for label, count in counts.items()) < 0:
            selected_keys.add(key)
            for label, count in counts.items():
                deficits[label] -= count
                train_counts[label] -= count
    if not selected_keys and split == "test":
        selected_keys.add(fallback_key)  # every group is too large for `fraction`
    return [
        recording._replace(split=split) if key in selected_keys and recording.split == "train" else recording
        for recording, key in zip(recordings, keys, strict=True)
    ]
