"""Every clip of a dataset, labelled or not, and its relation to the dataset's splits and labels.

Windows are cut from whole files, so adding labels changes neither the windows nor their cache.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import ndarray

from ..console import log_info
from .clips.store import ClipStore
from .dataset import Dataset
from .event_ranges import compute_range_overlap_mask
from .framing import Framing
from .prepare import prepare_dataset
from .prepared_dataset import PreparedDataset
from .provenance import TrainingProvenance
from .recording import Recording, SplitName
from .settings import DataSettings
from .splits.result import Splits


@dataclass(frozen=True)
class ClipCatalogue:
    prepared: PreparedDataset  # unsplit; with windows, its recordings are whole files
    clips: ClipStore  # those of `prepared` that are not idle
    splits: Splits

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        splits: Splits,
        settings: DataSettings,
        framing: Framing,
        provenance: TrainingProvenance,
        log: Callable[[str], None] = log_info,
    ) -> "ClipCatalogue":
        """Frame all of `dataset` for the encoder that `provenance` describes."""
        if framing.window_ms:
            recordings = dataset.annotations.whole_file_recordings
        else:
            recordings = [r for r in dataset.recordings if not (r.span and r.span.is_implicit)]
        unsplit = dataset.with_recordings(recordings)
        prepared = prepare_dataset(unsplit, settings, framing, provenance, split=False, log=log)
        return cls(prepared, prepared.clips.drop_clips(prepared.compute_idle_clip_mask(provenance.activity)), splits)

    @cached_property
    def event_ranges(self) -> ndarray:
        """The event ranges [N, 3] of `splits.recordings`."""
        return self.prepared.statistics.get_event_ranges(self.splits.recordings)

    def find_unlabelled_clips(self, split: SplitName) -> ndarray:
        """Return the indices of the clips that lie in `split` and overlap neither another split nor a labelled span."""
        clip_ranges = self.clips.event_ranges
        is_candidate = np.array([r.split == split and r.label is None for r in self.splits.recordings])
        is_inside = compute_range_overlap_mask(clip_ranges, self.event_ranges[is_candidate])
        excluded_ranges = self.prepared.extend_ranges_to_copies(self.event_ranges[~is_candidate])
        return np.flatnonzero(is_inside & ~compute_range_overlap_mask(clip_ranges, excluded_ranges))

    @cached_property
    def labelled_recording_indices(self) -> ndarray:
        """For each clip, the index in `splits.recordings` of the labelled recording that holds its midpoint, or -1."""
        table = self.clips.table
        midpoints_us = (table["start_us"] + table["stop_us"]) // 2
        order = np.argsort(midpoints_us, kind="stable")
        clips_by_source: dict[object, list[int]] = {}
        for clip_index, recording_index in zip(order.tolist(), table["recording"][order].tolist(), strict=True):
            clips_by_source.setdefault(self.prepared.recordings[recording_index].source, []).append(clip_index)
        midpoints_by_source = {source: midpoints_us[indices] for source, indices in clips_by_source.items()}
        recording_indices = np.full(len(table), -1)
        for index, recording in enumerate(self.splits.recordings):
            if recording.label is not None and recording.source in clips_by_source:
                start, stop = midpoints_by_source[recording.source].searchsorted(self.event_ranges[index, 1:])
                recording_indices[clips_by_source[recording.source][start:stop]] = index
        return recording_indices

    def get_clip_recording(self, clip_index: int) -> Recording:
        """Return the clip at `clip_index` as a separate recording."""
        return self.prepared.get_clip_recording(self.clips.table[clip_index])
