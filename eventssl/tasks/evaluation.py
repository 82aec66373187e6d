"""The scores of a finished classifier's prediction rows on labelled recordings, which may have other classes too."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..data.prepared_dataset import PreparedDataset
from ..evaluation.metrics import compute_accuracies_with_intervals, compute_confusion_matrix
from ..evaluation.prediction_scores import PredictionScorer
from ..evaluation.rows import is_partial_window
from ..results import EvaluationScores, NovelClassScores, Prediction, Timed
from .classification import compute_majority_baseline


class LabelledPredictions(NamedTuple):
    """The prediction rows of some of a dataset's recordings."""

    recording_indices: ndarray
    labels: list[str]
    rows: list[Prediction]

    @classmethod
    def from_dataset(cls, dataset: PreparedDataset, predictions: Sequence[Prediction]) -> "LabelledPredictions":
        """Pair each readable recording of `dataset`, all of which have labels, with its row of `predictions`."""
        rows = {(row["file"], row["name"]): row for row in predictions if "problem" not in row}
        keys = [(str(recording.source), recording.name) for recording in dataset.recordings]
        indices = [index for index, key in enumerate(keys) if key in rows]
        labels = [dataset.recordings[index].label or "" for index in indices]
        return cls(np.array(indices, np.int64), labels, [rows[keys[index]] for index in indices])

    def partition_by_class(self, classes: Sequence[str]) -> tuple["LabelledPredictions", "LabelledPredictions"]:
        """Return the recordings whose label is one of `classes`, and the others."""
        is_known = np.isin(self.labels, classes)
        return self._select_rows(np.flatnonzero(is_known)), self._select_rows(np.flatnonzero(~is_known))

    def _select_rows(self, positions: ndarray) -> "LabelledPredictions":
        labels = [self.labels[position] for position in positions]
        return LabelledPredictions(self.recording_indices[positions], labels, [self.rows[i] for i in positions])

    def list_windows(self, window_us: int) -> tuple[list[Timed], ndarray]:
        """Return the rows of the windows that are not partial, and the position of each one's recording."""
        pairs = [
            (window, position)
            for position, row in enumerate(self.rows)
            for index, window in enumerate(row.get("windows", ()))
            if not is_partial_window(round(1e6 * (window["end_s"] - window["start_s"])), index == 0, window_us)
        ]
        return [window for window, _ in pairs], np.array([position for _, position in pairs], np.int64)


def score_known_classes(scorer: PredictionScorer, known: LabelledPredictions, window_us: int) -> EvaluationScores:
    """Return the accuracies and rates for each recording and, if there are windows, for each window."""
    class_indices = {name: index for index, name in enumerate(scorer.classes)}
    labels = np.array([class_indices[label] for label in known.labels])
    probabilities = scorer.build_probability_matrix(known.rows)
    confusion = compute_confusion_matrix(probabilities, labels)[:-1]
    scores: EvaluationScores = {
        **scorer.compute_prediction_rates(known.rows, labels, np.arange(len(labels))),
        **compute_accuracies_with_intervals(probabilities, labels),
        "baselines": {"majority": compute_majority_baseline(labels)},
        "confusion": [counts[:-1] for counts in confusion],
        "idle_by_class": [counts[-1] for counts in confusion],
    }
    windows, positions = known.list_windows(window_us)
    if windows:
        scores["windows"] = scorer.compute_prediction_rates(windows, labels[positions], positions)
    return scores


def score_novel_classes(scorer: PredictionScorer, novel: LabelledPredictions, window_us: int) -> NovelClassScores:
    """Return how often recordings of classes that the model does not know are accepted, and their windows."""
    scores: NovelClassScores = {
        "classes": sorted(set(novel.labels)),
        **scorer.compute_acceptance_rate(novel.rows, np.arange(len(novel.rows))),
    }
    windows, positions = novel.list_windows(window_us)
    if windows:
        scores["windows"] = scorer.compute_acceptance_rate(windows, positions)
    return scores
