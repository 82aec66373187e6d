"""Composes the four data stages into a `PreparedDataset`, and handles unusable files and leaks between splits.

discover_dataset -> Manifest -> load_annotations -> Annotations     both in `dataset.load_dataset`
assign_splits -> Splits -> build_clip_store -> ClipStore            both here
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..console import format_count_with_noun, log_info
from ..errors import EventSSLError, Message, Parameter
from ..events.read import get_recording_source_path
from .alignment import align_files
from .annotations.anomaly import select_classes_named_normal
from .background import fit_background_gaps
from .clips.build import build_clip_store
from .clips.cache import FrameCache
from .clips.store import ClipStore
from .dataset import Dataset
from .discovery.source_groups import group_recordings_by_training_dataset, resolve_reading_settings
from .discovery.subset_check import require_subset_independent_geometry
from .event_ranges import EventStatisticsTable, compute_event_ranges
from .framing import Framing, SlidingFraming
from .geometry import SensorGeometryRules
from .instants import adapt_framing_to_labels, resolve_instants, subsample_instants
from .plan import DatasetUsagePlan, assign_file_roles, format_file_counts
from .prepared_dataset import PreparedDataset
from .problems import (
    check_user_region,
    find_unusable_recordings,
    require_valid_labels,
    skip_bad_files_or_raise,
    skip_invalid_labels_or_raise,
)
from .provenance import TrainingProvenance
from .recording import Recording
from .settings import DataSettings
from .splits.assign import assign_splits
from .splits.label_budget import MIN_VALIDATION_LABELS
from .splits.result import Splits
from .splits.targets import merge_instants
from .window_counts import WindowUsageByFile


def prepare_dataset(
    dataset: Dataset,
    settings: DataSettings,
    framing: Framing,
    provenance: TrainingProvenance | None = None,
    *,
    split: bool = True,
    labelled_only: bool = False,
    frame_test: bool = True,
    per_file: bool = False,
    min_validation_labels: int = MIN_VALIDATION_LABELS,
    log: Callable[[str], None] = log_info,
) -> PreparedDataset:
    """Split and frame `dataset`, and drop the clips that would leak events between its splits.

    Args:
        provenance: that of the encoder that the clips are for. By default, it is untrained.
        split: if False, all recordings are inputs for inference: they get the training split, and may be empty.
        labelled_only: leave out the recordings that have no label. Each labelled instant is then a recording with
            one clip; otherwise its file is framed as an unlabelled one is.
        frame_test: if False, test recordings get event ranges but no clips, and an unusable one is only a note.
        per_file: raise unless each file is framed as it would be with any other files, as inference requires.
        min_validation_labels: as for `assign_splits`.
        log: receives a summary line and the notes.

    Raises:
        EventSSLError: a file or a label is invalid without `settings.skip_bad`, or there is nothing to train on.
    """
    provenance = provenance or TrainingProvenance()
    dataset = fit_background_gaps(dataset, settings, framing, provenance)
    if split or labelled_only:
        dataset = resolve_instants(dataset, settings, framing, provenance)
    label_notes: list[Message] = []
    if labelled_only:
        label_notes = require_valid_labels(dataset.annotations, settings.skip_bad)
        framing = adapt_framing_to_labels(framing, dataset)
        settings = _record_normal_classes(settings, dataset)
    if split:
        splits = _assign_dataset_splits(dataset, settings, framing, provenance, min_validation_labels)
    else:
        splits = Splits([recording._replace(split="train") for recording in dataset.recordings])
    recordings = _select_recordings(dataset, splits, labelled_only)
    if labelled_only and settings.max_windows and dataset.has_instants:
        recordings = subsample_instants(recordings, settings.max_windows)
        label_notes.append(
            Message(Parameter("max_windows", settings.max_windows), " limits the instants of each file.")
        )
    if all(recording.split == "test" for recording in recordings):
        hint = "; all labelled ones are in the encoder's held-out set, so label others" if splits.is_inherited else ""
        raise EventSSLError(f"{dataset.name} has no training recordings{hint}")

    groups = group_recordings_by_training_dataset(dataset.manifest, recordings, settings, framing, provenance, per_file)
    framed = ("train", "test") if frame_test else ("train",)
    clips = build_clip_store(dataset.manifest, framing, groups, settings.max_windows, framed)
    for group in groups if per_file else ():
        statistics = clips.report.statistics[list(group.recordings)]
        require_subset_independent_geometry(dataset.name, group.resolver, list(group.recordings.values()), statistics)
    check_user_region(dataset.name, clips)
    problems = find_unusable_recordings(recordings, clips, require_clips=split)
    prepared = _build_prepared_dataset(dataset, settings, splits, recordings, clips, problems)
    log(_format_dataset_summary_line(prepared))

    deferred = {index for index in problems if not frame_test and recordings[index].split == "test"}
    errors = [problems[index] for index in sorted(problems.keys() - deferred)]
    notes: list[str | Message] = [
        *prepared.notes,
        *label_notes,
        *skip_invalid_labels_or_raise(
            prepared.list_targets_outside_sensor() if labelled_only else [], settings.skip_bad
        ),
        *(Message("Scoring will stop at ", problems[index]) for index in sorted(deferred)),
        *skip_bad_files_or_raise([*dataset.manifest.inventory.problems.values(), *errors], settings.skip_bad),
        *clips.report.list_read_warnings(recordings),
    ]
    if split and not len(clips):
        raise EventSSLError(Message.join_parts([f"{dataset.name} has no events to use.", *notes]))
    if prepared.windows and (settings.max_windows or not isinstance(framing, SlidingFraming)):
        notes.append(
            prepared.windows.format_window_usage_note(bool(settings.max_windows))
        )  # predictions mark idle windows anyway
    prepared = replace(
        prepared, notes=[Message(note).format_for_cli() for note in notes], earlier_sources=provenance.sources
    )
    for note in prepared.notes:
        log(note)
    prepared = prepared.drop_instants_without_points()
    test_ranges = prepared.event_ranges[prepared.get_split_mask("test")]
    return prepared.exclude_test_overlap(test_ranges).exclude_validation_overlap()


def split_and_validate_dataset(dataset: Dataset, settings: DataSettings, framing: Framing) -> PreparedDataset:
    """Split `dataset` and validate every file without framing any. It raises only if no recording is usable."""
    dataset = fit_background_gaps(dataset, settings, framing, TrainingProvenance())
    dataset = resolve_instants(dataset, settings, framing, TrainingProvenance())
    splits = _assign_dataset_splits(dataset, settings, framing, TrainingProvenance())
    recordings = list(splits.recordings)
    groups = group_recordings_by_training_dataset(dataset.manifest, recordings, settings, framing, TrainingProvenance())
    clips = build_clip_store(dataset.manifest, framing, groups, framed=())
    problems = find_unusable_recordings(recordings, clips, require_clips=False)
    if problems.keys() >= set(np.flatnonzero(clips.report.statistics["events"]).tolist()):
        errors: list[str | Message] = [*dataset.manifest.inventory.problems.values(), *problems.values()]
        raise EventSSLError(Message.join_parts(dict.fromkeys(errors)))
    prepared = _build_prepared_dataset(dataset, settings, splits, recordings, clips, problems)
    return replace(prepared, notes=prepared.notes + clips.report.list_read_warnings(recordings))


def build_preview_clips(
    scanned: PreparedDataset, recordings: Sequence[Recording], framing: Framing, max_windows: int
) -> ClipStore:
    """Frame some `recordings` of a scanned dataset on the geometry of the whole dataset. Raise if none has a clip."""
    manifest = scanned.dataset.manifest
    cache = FrameCache(manifest, resolve_reading_settings(manifest, scanned.settings, framing), framing, max_windows)
    cached = cache.load_recordings(recordings, scanned.clips.report.rules)
    if not len(cached.clips):
        errors = [Message.from_json(problem) for problem in cached.problems.values()]
        raise EventSSLError(Message.join_parts(errors or [f"{manifest.name} has no events in the region"]))
    return cached.clips


def frame_recordings(
    dataset: Dataset,
    recordings: Sequence[Recording],
    settings: DataSettings,
    framing: Framing,
    provenance: TrainingProvenance,
) -> ClipStore:
    """Frame some `recordings` of `dataset`, whatever their splits. An unusable one has no clips."""
    recordings = [recording._replace(split="train") for recording in recordings]
    groups = group_recordings_by_training_dataset(dataset.manifest, recordings, settings, framing, provenance)
    return build_clip_store(dataset.manifest, framing, groups, settings.max_windows)


def compute_test_event_ranges(
    dataset: Dataset, settings: DataSettings, framing: Framing, whole: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the event ranges [N, 3] and the anchors [M, 3] of the test split of `dataset`, or of the `whole` of it."""
    dataset = fit_background_gaps(dataset, settings, framing, TrainingProvenance())
    dataset = resolve_instants(dataset, settings, framing, TrainingProvenance())
    manifest = dataset.manifest
    recordings: Sequence[Recording] = merge_instants(dataset.recordings)
    if not whole:
        splits = _assign_dataset_splits(dataset, settings, framing, TrainingProvenance())
        recordings = [recording for recording in merge_instants(splits.recordings) if recording.split == "test"]
    if not recordings:
        raise EventSSLError(f"{dataset.name} has no test recordings to hold out; it needs labels or a test directory")
    cache = FrameCache(manifest, resolve_reading_settings(manifest, settings, framing), framing)
    cached = cache.load_recordings(recordings, SensorGeometryRules(), statistics_only=True)
    skip_bad_files_or_raise(map(Message.from_json, cached.problems.values()), settings.skip_bad)
    return compute_event_ranges(recordings, cached.statistics), cached.anchors


def _record_normal_classes(settings: DataSettings, dataset: Dataset) -> DataSettings:
    """Add the normal classes that only this dataset's splits show, so that a model knows them in other data."""
    normal_classes = dataset.annotations.normal_classes
    if not normal_classes or settings.normal_classes or select_classes_named_normal(normal_classes):
        return settings
    return settings.model_copy(update={"normal_classes": normal_classes})


def _assign_dataset_splits(
    dataset: Dataset,
    settings: DataSettings,
    framing: Framing,
    provenance: TrainingProvenance,
    min_validation_labels: int = MIN_VALIDATION_LABELS,
) -> Splits:
    framing = adapt_framing_to_labels(framing, dataset)
    return assign_splits(dataset.manifest, dataset.annotations, provenance, settings, framing, min_validation_labels)


def _select_recordings(dataset: Dataset, splits: Splits, labelled_only: bool) -> list[Recording]:
    if labelled_only:
        return [recording for recording in splits.recordings if recording.is_labelled]
    return merge_instants(splits.recordings) if dataset.has_instants else list(splits.recordings)


def _build_prepared_dataset(
    dataset: Dataset,
    settings: DataSettings,
    splits: Splits,
    recordings: list[Recording],
    clips: ClipStore,
    problems: dict[int, Message],
) -> PreparedDataset:
    paths = [get_recording_source_path(recording.source) for recording in recordings]
    first_problems = {paths[index]: problems[index] for index in sorted(problems, reverse=True)}
    decisions = [*dataset.manifest.decisions, *dataset.annotations.decisions, *splits.decisions]
    decisions += clips.report.list_geometry_and_reader_decisions(clips.framing, settings.reading)
    plan = DatasetUsagePlan(dataset.manifest.root, assign_file_roles(dataset, set(paths), first_problems), decisions)
    event_ranges = compute_event_ranges(recordings, clips.report.statistics)
    has_instants = any(recording.span and recording.span.is_instant for recording in recordings)
    has_windows = clips.framing.window_ms and clips.report.framed_indices and not has_instants
    windows = WindowUsageByFile(recordings, event_ranges, clips) if has_windows else None
    return PreparedDataset(
        dataset=dataset,
        settings=settings,
        splits=splits,
        recordings=recordings,
        clips=clips,
        statistics=EventStatisticsTable(recordings, clips.report.statistics, clips.report.anchors),
        event_ranges=event_ranges,
        plan=windows.annotate_plan_with_window_counts(plan) if windows else plan,
        problems={index: problem.format_for_cli() for index, problem in problems.items()},
        windows=windows,
        notes=[*dataset.annotations.notes, *splits.notes],
        copy_alignments=align_files(clips.report.anchors, clips.report.anchors),
    )


def _format_dataset_summary_line(prepared: PreparedDataset) -> str:
    recordings = prepared.recordings
    contents = format_count_with_noun(len({recording.source for recording in recordings}), "recording")
    span_count = sum(1 for r in recordings if r.span and (r.label is not None or not r.span.is_implicit))
    span_noun = "labelled instant" if prepared.dataset.has_instants else "span"
    contents += f", with {format_count_with_noun(span_count, span_noun)}" if span_count else ""
    sensor = prepared.geometry.format_sensor_description()
    files = format_file_counts(prepared.plan.file_counts_by_role)
    return f"{prepared.dataset.name}: {files}; {contents}; sensor {sensor}."
