"""The analysis behind `explore`: embed a dataset's clips, and find clusters, clips to label and label errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from ..console import format_count_with_noun
from ..data.catalogue import ClipCatalogue
from ..data.recording import Recording, SplitName
from ..models.model import Model
from ..results import Picked, Suspect
from .active_learning import select_by_margin, select_representative
from .features import average_outputs_per_recording, extract_features
from .label_errors import find_label_errors, format_label_errors
from .partial_whitening import fit_partial_whitening, whiten_partially
from .search import cluster_with_kmeans

_MAX_SAMPLED_CLIPS = 20_000  # labelled clips, and as many unlabelled ones
_MAX_CLUSTERS = 16
_MAX_PROJECTION_CLIPS = 2048  # to fit the principal components on


@dataclass(frozen=True)
class ClipEmbeddings:
    """The embeddings of a sample of N clips from a catalogue. A sample index is a position in `clip_indices`."""

    catalogue: ClipCatalogue
    clip_indices: ndarray  # [N] indices into `catalogue.clips`, ascending
    features: ndarray  # [N, D] principal components, not whitened, which suits active learning
    logits: ndarray  # [N, classes]; [N, 0] if the model has no head
    seed: int

    @classmethod
    def from_model(cls, catalogue: ClipCatalogue, model: Model, seed: int) -> "ClipEmbeddings":
        clips = catalogue.clips
        order = np.random.default_rng(seed).permutation(len(clips))
        is_labelled = catalogue.labelled_recording_indices[order] >= 0
        clip_indices = np.sort(
            np.concatenate([order[mask][:_MAX_SAMPLED_CLIPS] for mask in (is_labelled, ~is_labelled)])
        )
        sample_features = extract_features(model, clips.sample_clips(_MAX_PROJECTION_CLIPS))
        projection = fit_partial_whitening(sample_features, model.whitening, strength=0).to(model.device)

        def compute_features_and_logits(frames: Tensor) -> Tensor:
            features = model(frames)
            logits = model.require_head()(features) if model.is_classifier else features[:, :0]
            return torch.cat([projection(features), logits], 1)

        sampled_clips = clips.select_clips(clip_indices)
        outputs = average_outputs_per_recording(compute_features_and_logits, sampled_clips, model.device)
        features, logits = np.hsplit(outputs, [projection.matrix.shape[1]])
        return cls(catalogue, clip_indices, features, logits, seed)

    @cached_property
    def whitened_features(self) -> ndarray:
        """[N, D] partially whitened features, in which clusters and neighbours are found."""
        return whiten_partially(self.features, None)

    @cached_property
    def cluster_indices(self) -> ndarray:
        """[N] cluster indices. Cluster 0 is the largest."""
        cluster_count = min(_MAX_CLUSTERS, round((len(self.clip_indices) / 2) ** 0.5))
        clusters, _ = cluster_with_kmeans(self.whitened_features, cluster_count, self.seed)
        size_ranks = np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))
        return size_ranks[clusters]

    @cached_property
    def labelled_recordings(self) -> list[Recording | None]:
        """For each sample, the labelled recording that contains it, if there is one."""
        recordings = self.catalogue.splits.recordings
        recording_indices = self.catalogue.labelled_recording_indices[self.clip_indices].tolist()
        return [recordings[index] if index >= 0 else None for index in recording_indices]

    @cached_property
    def _labelled_training_indices(self) -> ndarray:
        """The indices of the labelled samples outside the test split."""
        recordings = self.labelled_recordings
        return np.flatnonzero([recording is not None and recording.split != "test" for recording in recordings])

    def _find_unlabelled_samples(self, split: SplitName) -> ndarray:
        return np.flatnonzero(np.isin(self.clip_indices, self.catalogue.find_unlabelled_clips(split)))

    def get_sample_as_recording(self, sample_index: int) -> Recording:
        """Return a sample's clip as a recording."""
        return self.catalogue.get_clip_recording(self.clip_indices[sample_index])

    def select_clips_to_label(self, count: int) -> dict[int, Picked]:
        """Select up to `count` unlabelled clips to label. Return their result rows by sample index, in random order.

        The test split gets its proportion of the picks uniformly at random, so that a score on them is unbiased. Of the
        others, a classifier selects half by margin, and the rest are cluster representatives.
        """
        rng = np.random.default_rng(self.seed)
        train_indices = self._find_unlabelled_samples("train")
        test_indices = self._find_unlabelled_samples("test")
        candidate_count = len(train_indices) + len(test_indices)
        count = min(count, candidate_count)
        test_count = round(count * len(test_indices) / max(candidate_count, 1))
        reasons = dict.fromkeys(rng.permutation(test_indices)[:test_count].tolist(), "test")
        if self.logits.shape[1] > 1:
            margin_count = (count - len(reasons)) // 2
            positions = select_by_margin(
                self.features[train_indices], self.logits[train_indices], margin_count, self.seed
            )
            reasons |= dict.fromkeys(train_indices[positions].tolist(), "unsure")
            train_indices = np.delete(train_indices, positions)
        labelled_features = self.features[self._labelled_training_indices]
        positions = select_representative(
            self.features[train_indices], count - len(reasons), self.seed, labelled_features
        )
        reasons |= dict.fromkeys(train_indices[positions].tolist(), "typical")
        return {
            index: self._build_clip_to_label_row(index, reasons[index])
            for index in rng.permutation(list(reasons)).tolist()
        }

    def _build_clip_to_label_row(self, sample_index: int, reason: str) -> Picked:
        clip_index = self.clip_indices[sample_index]
        start_us, stop_us = self.catalogue.clips.table[["start_us", "stop_us"]][clip_index].tolist()
        file_name = self.get_sample_as_recording(sample_index).file_name
        return {"file": file_name, "start_s": start_us / 1e6, "end_s": stop_us / 1e6, "reason": reason}

    def list_label_errors(self) -> tuple[list[Suspect], list[int]]:
        """Return the result rows of probable label errors outside the test split, and a sample index for each."""
        catalogue = self.catalogue
        sample_indices = self._labelled_training_indices
        recording_indices, first_positions, recording_positions = np.unique(
            catalogue.labelled_recording_indices[self.clip_indices[sample_indices]],
            return_index=True,
            return_inverse=True,
        )
        feature_sums = np.zeros((len(recording_indices), self.whitened_features.shape[1]))
        np.add.at(feature_sums, recording_positions, self.whitened_features[sample_indices])
        recordings = [catalogue.splits.recordings[index] for index in recording_indices]
        classes, labels = np.unique([recording.label or "" for recording in recordings], return_inverse=True)
        errors = find_label_errors(feature_sums, labels, len(classes))
        rows = format_label_errors(errors, recordings, catalogue.event_ranges[recording_indices], classes.tolist())
        return rows, [sample_indices[first_positions[error.sample_index]] for error in errors]

    def build_exploration_notes(self, requested_count: int, picked_count: int) -> list[str]:
        """Return notes on the source of the labels, the clips that were excluded, and the limits of the picks."""
        catalogue = self.catalogue
        unit = catalogue.clips.framing.clip_display_name
        notes = [
            f"The labels are from {decision.source}."
            for decision in catalogue.prepared.dataset.annotations.decisions
            if decision.subject == "labels"
        ]
        if idle_count := len(catalogue.prepared.clips) - len(catalogue.clips):
            notes.append(
                f"Left out as idle, beside the encoder's training data: {format_count_with_noun(idle_count, unit)}."
            )
        if len(self.clip_indices) < len(catalogue.clips):
            notes.append(f"Clusters, picks and suspects come from {len(self.clip_indices):,} {unit}s, drawn at random.")
        if picked_count < requested_count:
            notes.append(f"Only {format_count_with_noun(picked_count, unit)} could be picked; the others have labels.")
        if picked_count and not any(recording.split == "test" for recording in catalogue.splits.recordings):
            notes.append(
                "The encoder has no held-out set in this data, so no pick is drawn at random, and a score on these "
                "labels would be biased. Pre-training on this data keeps a held-out set."
            )
        return notes
