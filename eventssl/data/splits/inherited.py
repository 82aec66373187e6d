"""The split of data that an encoder was trained on. It follows the held-out set, whatever labels or files are added."""

from dataclasses import dataclass

import numpy as np

from ...events.stream import DataInterpretationDecision
from ..event_ranges import (
    EventStatisticsTable,
    Interval,
    compute_range_overlap_mask,
    group_intervals_by_digest,
    merge_intervals,
    subtract_intervals,
)
from ..provenance import TrainingProvenance
from ..recording import Recording, Span, SplitName
from ..settings import DataSettings
from .holdout import GroupKey, add_holdout_interval_margin, hash_to_uniform
from .result import Splits
from .stratified import draw_stratified_split, get_group_keys, merge_validation_into_training


def _cut_recording_at_holdout(
    recording: Recording, interval: Interval, holdout: list[Interval], window_us: int
) -> list[Recording]:
    """Divide `recording`, which covers `interval` of its file, at that file's `holdout` intervals.

    A labelled span that is shorter than every held-out interval keeps only its longest part, so it has one split.
    """
    span = Span(*interval, is_implicit=True, is_background=bool(recording.span and recording.span.is_background))
    length_us = span.stop_us - span.start_us
    train_spans = subtract_intervals(
        span, merge_intervals(add_holdout_interval_margin(held_out, window_us) for held_out in holdout)
    )
    test_spans = subtract_intervals(span, [outside[:2] for outside in subtract_intervals(span, holdout)])
    if train_spans == [span] or length_us <= 0:
        return [recording]
    if test_spans == [span]:
        return [recording._replace(split="test")]
    if recording.span and recording.span.is_instant:
        return [recording._replace(split="gap")]
    parts: list[tuple[SplitName, Span]] = [("train", part) for part in train_spans]
    parts += [("test", part) for part in test_spans]
    parts = [(split, part) for split, part in parts if part.stop_us - part.start_us >= window_us]
    if not recording.is_labelled:
        parts += [("gap", part) for part in subtract_intervals(span, merge_intervals(part[:2] for _, part in parts))]
    elif parts and length_us < min(stop_us - start_us for start_us, stop_us in holdout):
        parts = [max(parts, key=lambda part: part[1].stop_us - part[1].start_us)]
    divided = [recording.with_span(part)._replace(split=split) for split, part in parts]
    return divided or [recording._replace(split="gap")]


@dataclass(frozen=True)
class ProvenanceBasedSplitter:
    """Makes a test split that contains nothing that the encoder was trained on."""

    provenance: TrainingProvenance
    statistics: EventStatisticsTable  # of every source of the dataset
    settings: DataSettings
    test_fraction: float
    window_us: int
    min_validation_labels: int

    def resolve_splits(self, declared: list[Recording], default: Splits) -> Splits:
        """Return the splits that follow the provenance, or `default` if it tests on the same labelled events.

        Args:
            declared: the recordings with only the splits that the dataset declares, and otherwise in training.
            default: the splits that an untrained encoder would get.
        """
        digests = self.statistics.get_event_ranges(declared)[:, 0]
        has_holdout = bool(np.isin(digests, self.provenance.holdout_ranges[:, 0]).any())
        recordings = self._assign_holdout_to_test_split(declared) if has_holdout else list(default.recordings)
        recordings = self._move_trained_to_training(recordings)
        default_labelled = [recording for recording in default.recordings if recording.is_labelled]
        default_intervals = self._get_labelled_test_intervals(default_labelled)
        if self._get_labelled_test_intervals(recordings) == default_intervals:
            if not has_holdout:
                return default
            if default_intervals:
                unlabelled = [recording for recording in recordings if not recording.is_labelled]
                return default._replace(recordings=default_labelled + unlabelled, has_holdout=True)

        recordings = self._assign_validation_split(recordings)
        gap_count = sum(recording.is_labelled and recording.split == "gap" for recording in recordings)
        note = f"Labelled spans that lie in the margins of the test split are not used: {gap_count:,}."
        source = "the encoder's held-out set" if has_holdout else "what the encoder has not seen"
        decision = DataInterpretationDecision("test split", "kept as it was in training", source)
        return Splits(recordings, [decision], [note] if gap_count else [], is_inherited=True, has_holdout=has_holdout)

    def _get_labelled_test_intervals(self, recordings: list[Recording]) -> dict[int, list[Interval]]:
        tested = [recording for recording in recordings if recording.split == "test" and recording.is_labelled]
        return group_intervals_by_digest(self.statistics.get_event_ranges(tested))

    def _assign_holdout_to_test_split(self, declared: list[Recording]) -> list[Recording]:
        """Test on the held-out set. A new file follows its group or else a hash of its events, so it never moves."""
        holdout = group_intervals_by_digest(self.provenance.holdout_ranges)
        ranges = self.statistics.get_event_ranges(declared)
        known_mask = self.provenance.compute_known_file_mask(ranges[:, 0])
        recordings: list[Recording] = []
        new_keys: dict[int, GroupKey] = {}  # by index in `recordings`, for files added since training
        for recording, (digest, start_us, stop_us), is_known in zip(declared, ranges.tolist(), known_mask, strict=True):
            if not is_known:
                new_keys[len(recordings)] = recording.group or recording.scene or digest
            if digest in holdout:
                recordings += _cut_recording_at_holdout(recording, (start_us, stop_us), holdout[digest], self.window_us)
            else:
                recordings.append(recording)

        group_keys = get_group_keys(recordings)
        is_test_group = {group_keys[i]: r.split == "test" for i, r in enumerate(recordings) if i not in new_keys}
        for index, key in new_keys.items():
            is_drawn = hash_to_uniform(key, self.settings.split_seed) < self.test_fraction
            if is_test_group.get(group_keys[index], is_drawn):
                recordings[index] = recordings[index]._replace(split="test")
        train_groups = {recording.group for recording in recordings if recording.group and recording.split == "train"}
        return [r._replace(split="train") if r.split == "test" and r.group in train_groups else r for r in recordings]

    def _move_trained_to_training(self, recordings: list[Recording]) -> list[Recording]:
        """Move a file or group to the training split if the encoder was trained on any of its test recordings."""
        keys = get_group_keys(recordings)
        is_trained = compute_range_overlap_mask(
            self.statistics.get_event_ranges(recordings), self.provenance.trained_ranges
        )
        leaked_keys = {keys[index] for index in np.flatnonzero(is_trained) if recordings[index].split == "test"}
        return [
            recording._replace(split="train")
            if key in leaked_keys and recording.split in ("test", "gap")
            else recording
            for recording, key in zip(recordings, keys, strict=True)
        ]

    def _assign_validation_split(self, recordings: list[Recording]) -> list[Recording]:
        """Draw a validation split if there is none and it would have at least `min_validation_labels`."""
        fraction = self.settings.val_fraction
        if not fraction:
            return merge_validation_into_training(recordings)
        label_count = sum(recording.is_labelled and recording.split == "train" for recording in recordings)
        if fraction * label_count < self.min_validation_labels or any(r.split == "val" for r in recordings):
            return recordings
        return draw_stratified_split(recordings, "val", fraction, self.settings.split_seed)
