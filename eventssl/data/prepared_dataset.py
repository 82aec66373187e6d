"""`PreparedDataset`: the results of the four data stages together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy import ndarray

from ..console import format_count_with_noun, format_name_list, log_info
from ..errors import Message
from ..events.stream import DataInterpretationDecision
from ..files import compute_digest
from ..results import DataSummary
from .alignment import NO_ALIGNMENTS, align_files, extend_ranges
from .clips.store import ClipStore
from .dataset import Dataset
from .event_ranges import EventStatisticsTable, compute_range_overlap_mask, group_intervals_by_digest
from .geometry import SensorGeometry
from .plan import DatasetUsagePlan
from .provenance import (
    ClipActivity,
    DatasetProvenance,
    TrainingProvenance,
)
from .provenance_builder import build_dataset_provenance
from .recording import MAX_TIME_US, Recording, Span, SplitName
from .settings import DataSettings
from .splits.holdout import select_holdout
from .splits.result import Splits
from .splits.scenes import align_views
from .target_arrays import TargetItems, compute_target_checksum
from .targets import SPATIAL_TASKS, TaskName
from .window_counts import WindowUsageByFile


@dataclass(frozen=True)
class PreparedDataset:
    """A dataset's selected recordings, with their splits, labels and clips.

    Attributes:
        splits: the splits of all recordings, including those that were not selected.
        recordings: the selected recordings. Every recording index refers to this list.
        event_ranges: those of `recordings`, [recordings, 3].
        problems: by recording index, the error for each skipped recording, formatted for the command line.
        windows: None if recordings are not cut into windows.
        copy_alignments: the alignments [A, 3] between its files that share events.
        earlier_sources: the datasets that the encoder has already been trained on.
    """

    dataset: Dataset
    settings: DataSettings
    splits: Splits
    recordings: list[Recording]
    clips: ClipStore
    statistics: EventStatisticsTable
    event_ranges: ndarray
    plan: DatasetUsagePlan
    problems: dict[int, str]
    windows: WindowUsageByFile | None
    notes: list[str]
    copy_alignments: ndarray
    earlier_sources: Sequence[DatasetProvenance] = ()

    @property
    def geometry(self) -> SensorGeometry:
        """The geometry of most recordings."""
        return self.clips.report.geometry

    @cached_property
    def classes(self) -> list[str]:
        return self.dataset.classes

    @cached_property
    def labels(self) -> ndarray:
        """The class index [recordings] of each recording, or -1 if it has no label."""
        class_indices: dict[str | None, int] = {label: index for index, label in enumerate(self.classes)}
        return np.array([class_indices.get(recording.label, -1) for recording in self.recordings], np.int64)

    @property
    def task(self) -> TaskName:
        return self.dataset.task

    @property
    def target_names(self) -> list[str]:
        return self.dataset.target_names

    @cached_property
    def is_labelled(self) -> ndarray:
        """Whether each recording has a class or a target."""
        return np.array([recording.is_labelled for recording in self.recordings], bool)

    @cached_property
    def _target_items(self) -> TargetItems:
        names = self.dataset.annotations.target_names
        return TargetItems(self.task, names, self.recordings, self.clips.report.recording_geometries)

    @cached_property
    def targets(self) -> ndarray:
        """One row for each recording. Coordinates are sensor pixels, clipped to the sensor and the region.

        classification  [N]: `labels`
        multilabel      [N, classes]: 0 or 1
        regression      [N, 1]: NaN if it is unlabelled
        keypoints       [N, points, 2]: x and y; NaN if the point is missing
        detection       [N, boxes, 5]: x, y, width, height and class index; padded with (0, 0, 0, 0, -1)
        anomaly         [N]: 0 if it is normal, 1 if it is anomalous, and NaN if that is unknown
        """
        return self.labels if self.task == "classification" else self._target_items.build_array()

    @cached_property
    def frame_targets(self) -> ndarray:
        """`targets`, with coordinates as fractions of each recording's frame."""
        return self._target_items.build_array(in_frame_fractions=True) if self.task in SPATIAL_TASKS else self.targets

    def list_targets_outside_sensor(self) -> list[Message]:
        """Return an error message for each point or box that does not overlap its sensor."""
        return self._target_items.list_items_outside_sensor() if self.task in SPATIAL_TASKS else []

    def drop_instants_without_points(self) -> "PreparedDataset":
        """Drop the clips of the instants whose points all lie outside the sensor or the region."""
        if self.task != "keypoints" or not self.is_labelled.any():
            return self
        is_empty = np.isnan(self.targets).all((1, 2))[self.clips.table["recording"]]
        note = f"Left out {format_count_with_noun(int(is_empty.sum()), 'instant')} with no point in the frame."
        return self._drop_clips(is_empty, note) if is_empty.any() else self

    def get_recording_geometries(self, recording_indices: ndarray) -> list[SensorGeometry]:
        """Return the geometry of each of these recordings. One that is a crop has its extent as its sensor."""
        report = self.clips.report
        geometries = []
        for index in recording_indices.tolist():
            geometry = report.recording_geometries[index] or self.geometry
            if geometry.sensor is None:
                extent = report.statistics[["full_width", "full_height"]][index].tolist()
                geometry = geometry.model_copy(update={"sensor": extent})
            geometries.append(geometry)
        return geometries

    @cached_property
    def labelled_spans(self) -> list[Recording]:
        """The selected files' spans as they were annotated: uncut by any split, and without background gaps.

        `statistics.get_event_ranges` gives their times from each file's first event.
        """
        sources = {recording.source for recording in self.recordings}
        return [recording for recording in self.dataset.annotations.labelled_spans if recording.source in sources]

    @cached_property
    def provenance(self) -> DatasetProvenance:
        """What an encoder that is trained on these recordings stores about them."""
        return build_dataset_provenance(
            self.dataset.manifest, self.settings, self.recordings, self.clips.report, self.earlier_sources
        )

    def get_split_mask(self, *splits: SplitName) -> ndarray:
        """Return whether each recording is in one of `splits`."""
        return np.array([recording.split in splits for recording in self.recordings], bool)

    def get_recording_indices(self, *splits: SplitName, labelled: bool = False) -> ndarray:
        """Return the indices of the recordings in `splits` that have clips and, if `labelled`, a label."""
        indices = np.unique(self.clips.table["recording"])
        return indices[self.get_split_mask(*splits)[indices] & (self.is_labelled[indices] | (not labelled))]

    def compute_recordings_fingerprint(self, recording_indices: ndarray) -> str:
        """Return a digest of these recordings' events and labels that is independent of their names and order."""
        rows = np.column_stack([self.event_ranges[recording_indices], self.labels[recording_indices]])
        if self.task != "classification":
            targets = (self.recordings[index].target for index in recording_indices.tolist())
            rows[:, -1] = [compute_target_checksum(target) if target else -1 for target in targets]
        return compute_digest(np.unique(rows, axis=0))

    def extend_ranges_to_copies(self, ranges: ndarray) -> ndarray:
        """Return the event `ranges` [N, 3] of some of its files, and the same events in its trimmed copies of them."""
        return extend_ranges(ranges, self.copy_alignments)

    def compute_trained_mask(self, provenance: TrainingProvenance) -> ndarray:
        """Return whether an encoder was trained on events of each recording, in any file, or on another view of it."""
        view_alignments = align_views(self.recordings, self.event_ranges[:, 0])
        trained_ranges = provenance.extend_to_files(self.statistics.anchors, view_alignments).trained_ranges
        return compute_range_overlap_mask(self.event_ranges, trained_ranges)

    def exclude_test_overlap(self, test_ranges: ndarray, anchors: ndarray | None = None) -> "PreparedDataset":
        """Drop the training and validation clips that share events with the event ranges `test_ranges` [N, 3].

        Args:
            anchors: those of the files of `test_ranges`, [M, 3], unless all of the files are in this dataset.
        """
        alignments = self.copy_alignments if anchors is None else align_files(anchors, self.statistics.anchors)
        return self._drop_clips_overlapping_ranges(
            ~self.get_split_mask("test"), extend_ranges(test_ranges, alignments), "training, because test data"
        )

    def exclude_validation_overlap(self) -> "PreparedDataset":
        """Drop the validation clips that overlap a labelled training recording."""
        train_ranges = self.event_ranges[self.get_recording_indices("train", labelled=True)]
        return self._drop_clips_overlapping_ranges(
            self.get_split_mask("val"), self.extend_ranges_to_copies(train_ranges), "validation, because training data"
        )

    def _drop_clips_overlapping_ranges(
        self, recording_mask: ndarray, ranges: ndarray, reason: str
    ) -> "PreparedDataset":
        recording_indices = self.clips.table["recording"]
        is_leaked = compute_range_overlap_mask(self.clips.event_ranges, ranges) & recording_mask[recording_indices]
        if not is_leaked.any():
            return self
        names = [self.recordings[index].name for index in np.unique(recording_indices[is_leaked])]
        return self._drop_clips(is_leaked, f"Left out of {reason} has the same events: {format_name_list(names)}.")

    def _drop_clips(self, clip_mask: ndarray, note: str) -> "PreparedDataset":
        log_info(note)
        return replace(self, clips=self.clips.drop_clips(clip_mask), notes=[*self.notes, note])

    def with_holdout(self, settings: DataSettings, trained_ranges: ndarray) -> "PreparedDataset":
        """Move part of the unlabelled data to the test split, and drop its clips. See `select_holdout`."""
        if self.task != "classification" and self.get_split_mask("test").any():
            return self  # the files of its labels have been split already
        provenance = TrainingProvenance(self.earlier_sources, trained_ranges)
        trained_ranges = provenance.extend_to_files(self.statistics.anchors, NO_ALIGNMENTS).trained_ranges
        holdout = select_holdout(self.recordings, self.event_ranges, self.clips, trained_ranges, settings)
        if holdout is None:
            return self
        clip_count = format_count_with_noun(int(holdout.clip_mask.sum()), self.clips.framing.clip_display_name)
        value = f"{clip_count} in {holdout.description}"
        decision = DataInterpretationDecision(
            "held-out set", value, f"data.reserve_fraction={settings.reserve_fraction}"
        )
        prepared = replace(
            self._drop_clips(holdout.clip_mask, f"Held out, to test on once there are labels: {value}."),
            recordings=holdout.recordings,
            event_ranges=holdout.event_ranges,
            plan=replace(self.plan, decisions=[*self.plan.decisions, decision]),
        )
        return prepared.exclude_test_overlap(prepared.event_ranges[prepared.get_split_mask("test")])

    def get_holdout_ranges(self) -> ndarray:
        """Return the event ranges [N, 3] of a generated test split. A declared one needs no record, so it has none.

        The range of a file that is entirely in the test split stops at `MAX_TIME_US`.
        """
        if self.dataset.annotations.declares_test_split:
            return np.empty((0, 3), np.int64)
        is_test = self.get_split_mask("test")
        non_test_digests = set(self.event_ranges[~is_test, 0].tolist())
        rows = [
            (digest, *interval)
            for digest, intervals in group_intervals_by_digest(self.event_ranges[is_test]).items()
            for interval in (intervals if digest in non_test_digests else [(0, MAX_TIME_US)])
        ]
        return np.array(rows, np.int64).reshape(-1, 3)

    def compute_idle_clip_mask(self, activity: ClipActivity | None, idle_fraction: float | None = None) -> ndarray:
        """Return whether each clip is idle for a model's `activity`. `idle_fraction` overrides the framing's."""
        if activity is None:
            return np.zeros(len(self.clips), bool)
        framing = self.clips.framing
        if idle_fraction is not None:
            framing = framing.model_copy(update={"idle_fraction": idle_fraction})
        geometries = self.clips.report.recording_geometries
        typical_counts = np.array(
            [activity.estimate_typical_clip_events(framing, geometry) if geometry else 0 for geometry in geometries]
        )
        relative_counts = self.clips.count_events_per_clip() / typical_counts[self.clips.table["recording"]].clip(1)
        return activity.compute_idle_mask(relative_counts, self.clips.has_subject, framing)

    def get_clip_recording(self, clip_row: np.void) -> Recording:
        """Return the clip that a row of `clips.table` describes, as a separate recording."""
        recording = self.recordings[clip_row["recording"]]
        span = Span(int(clip_row["start_us"]), int(clip_row["stop_us"]))
        return recording.with_span(span) if self.clips.framing.window_ms else recording

    def with_clips_as_recordings(self) -> "PreparedDataset":
        """Return a copy in which each clip is a separate recording."""
        recordings = [self.get_clip_recording(row) for row in self.clips.table]
        clips = self.clips.select_clips(np.arange(len(self.clips)))
        return replace(self, recordings=recordings, clips=clips, event_ranges=clips.event_ranges)

    def to_summary(self) -> DataSummary:
        splits: tuple[SplitName, ...] = ("train", "val", "test")
        return {
            "name": self.dataset.name,
            "kind": self.dataset.manifest.kind,
            "classes": self.classes,
            "recordings": {split: int(self.get_split_mask(split).sum()) for split in splits},
            "sensor": self.geometry.format_sensor_description(),
            "windows": self.windows.to_summary() if self.windows else None,
            **self.plan.to_summary(),
            "notes": self.notes,
        }
