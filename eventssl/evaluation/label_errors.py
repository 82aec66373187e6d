"""Find probable label errors: labels that their nearest neighbours contradict."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..data.recording import Recording
from ..results import Suspect
from .knn import NeighbourSearchResult
from .search import find_neighbours_excluding_self

_MIN_NEIGHBOURS = 4
_MAX_NEIGHBOURS = 10
_MIN_VOTE_FRACTION = 0.6  # that another class needs
_VOTE_TEMPERATURE = 1  # high enough that one close neighbour cannot outvote the rest
_MAX_CHUNK_SIZE = 20_000  # Neighbours are searched within random chunks of this many samples.
_MAX_REPORTED_ERRORS = 5000


class SuspectedLabelError(NamedTuple):
    sample_index: int
    suggested_class: int  # the class that wins the neighbours' vote
    support: float  # the fraction of the vote that goes to the given label


def find_label_errors(features: ndarray, labels: ndarray, class_count: int) -> list[SuspectedLabelError]:
    """Return the samples whose neighbours vote for another class, in ascending order of support.

    A class that is too small to win a vote is never reported.

    Args:
        features: [N, D]
        labels: [N] class indices below `class_count`.
    """
    sample_count = len(labels)
    if sample_count <= _MIN_NEIGHBOURS:
        return []
    class_sizes = np.bincount(labels, minlength=class_count)
    k = int(np.clip(np.median(class_sizes[class_sizes > 0]) // 2, _MIN_NEIGHBOURS, _MAX_NEIGHBOURS))

    votes = np.empty((sample_count, class_count))
    shuffled_indices = np.random.default_rng(0).permutation(sample_count)
    for indices in np.array_split(shuffled_indices, math.ceil(sample_count / _MAX_CHUNK_SIZE)):
        similarities, positions = find_neighbours_excluding_self(features[indices], np.arange(len(indices)), k)
        neighbours = NeighbourSearchResult(indices, indices[positions], similarities)
        votes[indices] = neighbours.compute_weighted_class_votes(labels, class_count, k, _VOTE_TEMPERATURE)

    support = votes[np.arange(sample_count), labels]
    suggested = votes.argmax(1)
    top_votes = votes.max(1)
    is_error = (suggested != labels) & (top_votes >= _MIN_VOTE_FRACTION) & (class_sizes[labels] > k / 2)
    order = np.lexsort((-top_votes, support))
    error_indices = order[is_error[order]].tolist()
    return [SuspectedLabelError(index, int(suggested[index]), float(support[index])) for index in error_indices]


def format_label_errors(
    errors: Sequence[SuspectedLabelError], recordings: Sequence[Recording], event_ranges: ndarray, classes: list[str]
) -> list[Suspect]:
    """Convert the first `_MAX_REPORTED_ERRORS` errors to the rows of a result's `suspects`.

    Each `sample_index` indexes `recordings` and `event_ranges` [N, 3].
    """
    return [
        {
            "file": recordings[index].file_name,
            "start_s": int(event_ranges[index, 1]) / 1e6,
            "end_s": int(event_ranges[index, 2]) / 1e6,
            "label": recordings[index].label or "",
            "suggested": classes[suggested_class],
            "support": support,
        }
        for index, suggested_class, support in errors[:_MAX_REPORTED_ERRORS]
    ]
