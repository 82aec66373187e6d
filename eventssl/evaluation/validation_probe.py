"""The kNN probe that monitors pre-training on labelled validation data."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy import ndarray

from ..data.clips.store import ClipStore
from ..data.prepared_dataset import PreparedDataset
from ..data.recording import SplitName
from ..models.encoder import Encoder
from ..models.model import Model
from ..models.whitening import Whitening
from ..results import ValidationProbeScores
from .baseline_scores import evaluate_knn_baselines
from .features import extract_features
from .knn import KnnSettings, evaluate_knn
from .protocol import build_recording_labels_and_groups, build_result_provenance

_MAX_BANK_CLIPS = 2000
_MAX_QUERY_CLIPS = 1000


class KnnValidationProbe:
    """Classifies a fixed sample of the validation recordings by a fixed sample of the training ones, the bank."""

    def __init__(self, prepared: PreparedDataset, settings: KnnSettings) -> None:
        self._prepared = prepared
        self._settings = settings
        self._bank_indices = _sample_labelled_recordings(prepared, "train", _MAX_BANK_CLIPS)
        self._query_indices = _sample_labelled_recordings(prepared, "val", _MAX_QUERY_CLIPS)
        indices = np.concatenate([self._bank_indices, self._query_indices])
        self._clips = prepared.clips.select_recordings(indices)
        self._label_set = build_recording_labels_and_groups(prepared).select_recordings(indices)
        self._folds = [(np.arange(len(self._bank_indices)), np.arange(len(self._bank_indices), len(indices)))]

    def compute_knn_top1_accuracy(self, encoder: Encoder) -> float:
        """Return the top-1 accuracy of a snapshot. To save time, its whitening is fitted on the bank alone."""
        features = torch.from_numpy(extract_features(encoder, self._clips))
        if encoder.settings.whiten:
            features = Whitening.from_features(features[: len(self._bank_indices)], encoder.settings.whiten)(features)
        return evaluate_knn(features.numpy(), self._label_set, self._folds, self._settings).scores["top1"]

    def evaluate_model(self, model: Model, training_clips: ClipStore, seed: int) -> ValidationProbeScores:
        """Return the scores of the final model, and of baselines that are calibrated on `training_clips`."""
        recording_folds = [(self._bank_indices, self._query_indices)]
        provenance = build_result_provenance(self._prepared, model, recording_folds, "validation")
        return {
            **evaluate_knn(extract_features(model, self._clips), self._label_set, self._folds, self._settings).scores,
            "baselines": evaluate_knn_baselines(
                model, training_clips, self._clips, self._label_set, self._folds, self._settings, seed
            ),
            "encoder": provenance["encoder"],
            "split": provenance["split"],
        }


def create_validation_probe(datasets: Sequence[PreparedDataset], settings: KnnSettings) -> KnnValidationProbe | None:
    """Return a probe on the first dataset that has validation recordings with classes, or None if none has."""
    for prepared in datasets:
        if prepared.task == "classification" and len(prepared.get_recording_indices("val", labelled=True)):
            return KnnValidationProbe(prepared, settings)
    return None


def _sample_labelled_recordings(prepared: PreparedDataset, split: SplitName, max_clip_count: int) -> ndarray:
    shuffled = np.random.default_rng(0).permutation(prepared.get_recording_indices(split, labelled=True))
    return np.sort(prepared.clips.limit_recordings_by_clip_count(shuffled, max_clip_count))
