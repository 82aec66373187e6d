"""The entry point of the splits stage."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...console import format_name_list
from ...errors import EventSSLError, Parameter
from ...events.stream import DataInterpretationDecision
from ..annotations.result import Annotations
from ..clips.cache import FrameCache
from ..discovery.anchors import NO_ANCHORS
from ..discovery.manifest import Manifest
from ..discovery.source_groups import group_recordings_by_training_dataset
from ..discovery.statistics import STATISTICS_DTYPE
from ..event_ranges import EventStatisticsTable
from ..framing import Framing
from ..geometry import SensorGeometryRules
from ..provenance import TrainingProvenance
from ..recording import Recording, SplitName
from ..settings import DataSettings
from .inherited import ProvenanceBasedSplitter
from .label_budget import MIN_VALIDATION_LABELS
from .result import Splits
from .scenes import align_views, assign_scenes
from .stratified import draw_stratified_split, merge_validation_into_training
from .targets import (
    exclude_anomalies_from_training,
    is_anomalous,
    move_anomalies_to_test_split,
    split_single_file_in_time,
)
from .temporal import split_files_in_time


def read_event_statistics(
    manifest: Manifest, files: list[Recording], settings: DataSettings, framing: Framing, provenance: TrainingProvenance
) -> EventStatisticsTable:
    """Return the statistics of the whole `files`. An unreadable one gets zeros; the clips stage reports it."""
    statistics = np.zeros(len(files), STATISTICS_DTYPE)
    anchors = [NO_ANCHORS]
    for group in group_recordings_by_training_dataset(manifest, files, settings, framing, provenance):
        cache = FrameCache(manifest, group.reading, framing)
        cached = cache.load_recordings(list(group.recordings.values()), SensorGeometryRules(), statistics_only=True)
        statistics[list(group.recordings)] = cached.statistics
        anchors.append(cached.anchors)
    return EventStatisticsTable(files, statistics, np.concatenate(anchors))


def assign_splits(
    manifest: Manifest,
    annotations: Annotations,
    provenance: TrainingProvenance,
    settings: DataSettings,
    framing: Framing,
    min_validation_labels: int = MIN_VALIDATION_LABELS,
) -> Splits:
    """Keep the splits that the dataset declares, and draw the missing ones from its labelled training recordings.

    Events are read, through the cache, only to split a file in time or to recognise the encoder's training data.

    Args:
        provenance: what the encoder was trained on. A test split that is not declared never includes any of it.
        framing: its window length is the unit of a temporal split.
        min_validation_labels: a split that follows `provenance` gets no validation split with fewer labels.
    """

    def read_file_duration_us(recording: Recording) -> int:
        file = recording._replace(span=None)
        return int(read_event_statistics(manifest, [file], settings, framing, provenance).rows["length_us"][0])

    annotations.require_unambiguous_annotations()
    annotations = replace(annotations, recordings=tuple(assign_scenes(annotations.recordings)))
    declared = _apply_declared_splits(manifest.name, annotations)
    test_fraction = settings.test_fraction or manifest.test_fraction or 0.2
    splits = _draw_missing_splits(
        declared, annotations, settings, test_fraction, framing.window_us, read_file_duration_us
    )
    if annotations.declares_test_split or not (len(provenance.trained_ranges) or len(provenance.holdout_ranges)):
        return _finalize_splits(splits, annotations)
    statistics = read_event_statistics(manifest, annotations.whole_file_recordings, settings, framing, provenance)
    view_alignments = align_views(declared, statistics.get_event_ranges(declared)[:, 0])
    provenance = provenance.extend_to_files(statistics.anchors, view_alignments)
    splitter = ProvenanceBasedSplitter(
        provenance, statistics, settings, test_fraction, framing.window_us, min_validation_labels
    )
    return _finalize_splits(splitter.resolve_splits(declared, splits), annotations)


def _finalize_splits(splits: Splits, annotations: Annotations) -> Splits:
    """Exclude anomalies from training, and add the decision about scenes."""
    if annotations.task == "anomaly":
        splits = splits._replace(recordings=exclude_anomalies_from_training(splits.recordings))
    scene_count = len({recording.scene for recording in splits.recordings} - {None})
    value = f"{scene_count:,}, each with its views in one split"
    decision = DataInterpretationDecision("scenes", value, "the cameras in the names")
    return splits._replace(decisions=[*splits.decisions, decision]) if scene_count else splits


def _apply_declared_splits(dataset_name: str, annotations: Annotations) -> list[Recording]:
    """Give each recording without a declared split that of its group, or else the training split."""
    group_splits: dict[str | None, SplitName] = {}
    for group, split in ((recording.group, recording.split) for recording in annotations.recordings):
        if group and split and group_splits.setdefault(group, split) != split:
            raise EventSSLError(
                f"{dataset_name}: the group {group!r} is in more than one split; keep it in one, or ignore "
                "the groups with ",
                Parameter("label_columns", "COLUMN=ignore"),
            )
    return [r if r.split else r._replace(split=group_splits.get(r.group, "train")) for r in annotations.recordings]


def _draw_missing_splits(
    recordings: list[Recording],
    annotations: Annotations,
    settings: DataSettings,
    test_fraction: float,
    window_us: int,
    read_length_us: Callable[[Recording], int],
) -> Splits:
    """Return the splits that an untrained encoder gets. Classification data with under two classes is not split."""
    classes = annotations.classes
    if len(classes) < 2 and annotations.task == "classification":
        return Splits(recordings)
    declared_splits = {recording.split for recording in annotations.recordings}
    fractions: dict[SplitName, float] = {"test": test_fraction, "val": settings.val_fraction}
    fractions = {split: fraction for split, fraction in fractions.items() if fraction and split not in declared_splits}
    if annotations.task == "anomaly" and not any(map(is_anomalous, recordings)):
        fractions.pop("test", None)  # it could not be scored
    decisions = []
    for split, fraction in fractions.items():
        recordings = draw_stratified_split(recordings, split, fraction, settings.split_seed)
        value = f"{fraction:.0%} of the labelled, by file or group"
        decisions.append(DataInterpretationDecision(f"{split} split", value, f"data.split_seed={settings.split_seed}"))
    if not settings.val_fraction:
        recordings = merge_validation_into_training(recordings)
    if "test" not in fractions:
        return Splits(recordings, decisions)
    if annotations.task != "classification":
        recordings, notes = split_single_file_in_time(recordings, fractions, window_us)
        if annotations.task == "anomaly":
            recordings = move_anomalies_to_test_split(recordings)
        return Splits(recordings, decisions, notes, has_temporal_split=bool(notes))
    recordings, notes = split_files_in_time(recordings, fractions, window_us, read_length_us)
    has_temporal_split = bool(notes)
    test_labels = {recording.label for recording in recordings if recording.split == "test"}
    untested = [repr(label) for label in classes if label not in test_labels]
    if 0 < len(untested) < len(classes):
        names = format_name_list(untested)
        notes.append(f"No test recording is of {names}. A class needs two files or groups; is one misspelt?")
    return Splits(recordings, decisions, notes, has_temporal_split)
