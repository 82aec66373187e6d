"""The labelled recordings that a label budget allows a run to use."""

from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy import ndarray

from ..config.recipe import Recipe
from ..data.prepared_dataset import PreparedDataset
from ..data.splits.label_budget import (
    parse_label_budget,
    rank_within_class,
    sample_indices_within_label_budget,
)
from ..errors import EventSSLError, Parameter
from ..evaluation.active_learning import select_representative
from ..evaluation.features import extract_features
from ..evaluation.partial_whitening import whiten_partially
from ..models.encoder import Encoder

PickStrategy = Literal["random", "typical"]
_MAX_CANDIDATE_COUNT = 20_000  # Recordings to pick from, unless four times the budget is more.
_FEW_LABELS_PER_CLASS = 100  # In clips or windows. With more, pseudo-labels add nothing to what the labels provide.


class LabelSubset(NamedTuple):
    """The sorted indices of the recordings whose labels are used."""

    train: ndarray
    val: ndarray

    @property
    def train_and_val_indices(self) -> ndarray:
        """Those of both splits."""
        return np.union1d(self.train, self.val)

    def has_few_labels(self, dataset: PreparedDataset) -> bool:
        """Return whether the subset has few enough clips for pseudo-labelling and a probe's initialisation to help."""
        clip_count = len(dataset.clips.select_recordings(self.train_and_val_indices))
        return clip_count <= _FEW_LABELS_PER_CLASS * len(dataset.classes)


def validate_label_selection_strategy(pick: str | None, budget: object) -> PickStrategy:
    """Return the strategy that `pick` names, by default "random". `budget` is None if all labels are used."""
    if pick not in (None, *get_args(PickStrategy)):
        raise EventSSLError(
            Parameter("pick"), f" is random or typical here, not {pick!r}; `eventssl explore --pick N` takes a number"
        )
    if pick == "typical" and budget is None:
        raise EventSSLError(
            Parameter("pick", "typical"), " chooses among the labelled recordings, so it needs ", Parameter("labels")
        )
    return "typical" if pick == "typical" else "random"


def _sample_whole_files(
    dataset: PreparedDataset, pool: LabelSubset, label_count: int, recipe: Recipe
) -> LabelSubset | None:
    """Return all instants of the fraction of the files that `label_count` is of `pool`, or None if that is no file."""
    fraction = label_count / len(pool.train_and_val_indices)
    rng = np.random.default_rng(recipe.seed)

    def sample_files(indices: ndarray) -> ndarray:
        digests = dataset.event_ranges[indices, 0]
        files = np.unique(digests)
        return indices[np.isin(digests, rng.permutation(files)[: round(fraction * len(files))])]

    subset = LabelSubset(sample_files(pool.train), sample_files(pool.val))
    if len(subset.val) < recipe.min_validation_labels:
        subset = LabelSubset(sample_files(pool.train_and_val_indices), pool.val[:0])
    return subset if len(subset.train) else None


def sample_label_subset(
    dataset: PreparedDataset, recipe: Recipe, budget: str | None, pick_encoder: Encoder | None
) -> LabelSubset:
    """Choose the recordings whose labels are used.

    Args:
        dataset: the labelled data.
        recipe: provides the seed and the validation fraction.
        budget: a count or a percentage, which covers both training and validation labels. None allows all labels.
            Of labelled instants, a count is drawn from all files, and a percentage takes whole files.
        pick_encoder: if given, recordings with representative features are chosen, and no label is read. Otherwise
            the recordings are drawn at random, evenly over the classes.
    """
    train_indices = dataset.get_recording_indices("train")
    val_indices = dataset.get_recording_indices("val")
    if budget is None:
        return LabelSubset(train_indices, val_indices)
    pool_indices = dataset.get_recording_indices("train", "val")
    label_count = parse_label_budget(dataset.labels[pool_indices], budget)
    rng = np.random.default_rng(recipe.seed)
    if dataset.dataset.has_instants and str(budget).endswith("%") and pick_encoder is None:
        subset = _sample_whole_files(dataset, LabelSubset(train_indices, val_indices), label_count, recipe)
        if subset:
            return subset

    def select_recordings_to_label(candidates: ndarray, count: int) -> ndarray:
        if pick_encoder is None:
            return np.sort(
                candidates[sample_indices_within_label_budget(dataset.labels[candidates], count, recipe.seed)]
            )
        candidates = np.sort(rng.permutation(candidates)[: max(_MAX_CANDIDATE_COUNT, 4 * count)])
        features = extract_features(pick_encoder, dataset.clips.select_recordings(candidates))
        points = whiten_partially(features, pick_encoder.whitening, strength=0)
        return np.sort(candidates[select_representative(points, count, recipe.seed)])

    val_count = min(round(recipe.data.val_fraction * label_count), len(val_indices))
    if val_count < recipe.min_validation_labels:
        return LabelSubset(select_recordings_to_label(pool_indices, label_count), val_indices[:0])
    # Validation labels come from the validation split, so that no group is in both splits.
    val_count = max(val_count, label_count - len(train_indices))
    val_indices = rng.permutation(val_indices)
    if pick_encoder is None:
        val_indices = val_indices[np.argsort(rank_within_class(dataset.labels[val_indices]), kind="stable")]
    return LabelSubset(
        select_recordings_to_label(train_indices, label_count - val_count), np.sort(val_indices[:val_count])
    )
