"""Folds for cross-validation."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from ..data.splits.label_budget import rank_within_class

Fold = tuple[ndarray, ndarray]  # (train_indices, eval_indices)
FOLD_COUNT = 5
_BLOCK_US = 1_000_000  # the windows of such a block are near-duplicates


def create_stratified_folds(labels: ndarray, groups: ndarray | None = None, contiguous: bool = False) -> list[Fold]:
    """Return up to `FOLD_COUNT` folds that are stratified by class. Folds with an empty side are dropped.

    Args:
        labels: [N] class indices.
        groups: [N] group indices. A group is never divided, and has the class of its first sample.
        contiguous: give each fold a contiguous block of each class, instead of every `FOLD_COUNT`-th group.
    """
    if groups is None:
        groups = np.arange(len(labels))
    _, first_indices, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    group_labels = labels[first_indices]
    ranks = rank_within_class(group_labels)
    if contiguous:
        ranks = ranks * FOLD_COUNT // np.bincount(group_labels)[group_labels]
    fold_indices = ((ranks + group_labels) % FOLD_COUNT)[group_indices]
    eval_masks = [fold_indices == index for index in range(FOLD_COUNT)]
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in eval_masks if mask.any() and not mask.all()]


def create_time_block_folds(labels: ndarray, event_ranges: ndarray) -> list[Fold]:
    """Return interleaved folds of clips, which keep each second of a file together unless a class has only one.

    Args:
        labels: [N] class indices, with none missing.
        event_ranges: [N, 3]
    """
    blocks = np.column_stack([labels, event_ranges[:, 0], event_ranges[:, 1] // _BLOCK_US])
    distinct_blocks, groups = np.unique(blocks, axis=0, return_inverse=True)
    has_several_blocks = (np.bincount(distinct_blocks[:, 0]) > 1).all()
    return create_stratified_folds(labels, groups if has_several_blocks else None)


@dataclass(frozen=True)
class RecordingLabelsAndGroups:
    """The class and the group of each of N recordings."""

    labels: ndarray  # [N] class indices
    groups: ndarray  # [N] group indices
    class_count: int

    def select_recordings(self, indices: ndarray) -> "RecordingLabelsAndGroups":
        return RecordingLabelsAndGroups(self.labels[indices], self.groups[indices], self.class_count)

    def create_selection_folds(self, indices: ndarray) -> list[Fold]:
        """Return folds of the recordings at `indices`, for selecting a hyperparameter without test data.

        Consecutive files are often near-duplicates, which reward a model that memorises, so the folds are contiguous.
        Groups stay together too, unless a class would then have no training recording in some fold.
        """
        indices = np.sort(indices)
        labels = self.labels[indices]
        folds = create_stratified_folds(labels, self.groups[indices], contiguous=True)
        repeated_classes = np.flatnonzero(np.bincount(labels) > 1)
        trains_every_class = all(np.isin(repeated_classes, labels[positions]).all() for positions, _ in folds)
        if not folds or not trains_every_class:
            folds = create_stratified_folds(labels, contiguous=True)
        return [(indices[train_positions], indices[eval_positions]) for train_positions, eval_positions in folds]

    def get_eval_labels(self, folds: list[Fold]) -> ndarray:
        """Return the labels of the evaluation recordings of `folds`, concatenated in order."""
        return np.concatenate([self.labels[:0], *(self.labels[eval_indices] for _, eval_indices in folds)])
