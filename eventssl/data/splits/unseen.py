"""The recordings of a dataset on which a finished model can be scored, since it was not trained on them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ...console import format_count_with_noun, format_name_list
from ...errors import EventSSLError, Parameter
from ..dataset import Dataset
from ..event_ranges import (
    EventStatisticsTable,
    compute_range_overlap_mask,
    group_intervals_by_digest,
    subtract_intervals,
)
from ..framing import Framing
from ..instants import resolve_instants
from ..problems import require_valid_labels
from ..provenance import TrainingProvenance
from ..recording import Recording, Span
from ..settings import DataSettings
from .assign import assign_splits, read_event_statistics
from .scenes import align_views, assign_scenes


class UnseenSelection(NamedTuple):
    recordings: list[Recording]  # labelled
    split_name: str  # "test" for a declared or held-out split, or else "unseen"
    notes: list[str]
    statistics: EventStatisticsTable  # of their sources
    excluded_ranges: ndarray  # [N, 3]: the event ranges that were trained on, or are labelled but not selected

    def list_continuous_intervals(self, recordings: Sequence[Recording]) -> list[Recording]:
        """Extend the spans of some selected `recordings` as far as their files have nothing excluded.

        Returns:
            Unlabelled recordings that do not overlap. One that would cover its whole file has no span.
        """
        excluded = group_intervals_by_digest(self.excluded_ranges)
        spans_by_file = defaultdict(list)
        for recording, row in zip(recordings, self.statistics.get_event_ranges(recordings), strict=True):
            spans_by_file[Recording(recording.source, recording.file_name)].append(row)
        intervals = []
        for file, ranges in spans_by_file.items():
            digest, start_us, stop_us = self.statistics.get_event_ranges([file])[0].tolist()
            if digest not in excluded:
                intervals.append(file)
                continue
            spans = subtract_intervals(Span(start_us, stop_us, is_implicit=True), excluded[digest])
            span_ranges = np.array([(digest, span.start_us, span.stop_us) for span in spans]).reshape(-1, 3)
            has_label = compute_range_overlap_mask(span_ranges, np.array(ranges))
            intervals += [file.with_span(spans[index]) for index in np.flatnonzero(has_label)]
        return intervals


def _select_held_out_or_new(
    dataset: Dataset, test_split: list[Recording], statistics: EventStatisticsTable, provenance: TrainingProvenance
) -> tuple[list[Recording], list[Recording]]:
    """Return the test recordings of the files that existed at training time, and all recordings of the other files."""

    def compute_known_mask(recordings: Sequence[Recording]) -> ndarray:
        return provenance.compute_known_file_mask(statistics.get_event_ranges(recordings)[:, 0])

    held_out = [test_split[index] for index in np.flatnonzero(compute_known_mask(test_split))]
    return held_out, [dataset.recordings[index] for index in np.flatnonzero(~compute_known_mask(dataset.recordings))]


def select_unseen_recordings(
    dataset: Dataset, provenance: TrainingProvenance, settings: DataSettings, framing: Framing
) -> UnseenSelection:
    """Select the declared test split, or else the model's held-out set and any new files, or else everything.

    A recording that shares events, a scene or a group with the model's training data is never selected.

    Raises:
        EventSSLError: no labelled recording remains.
    """

    def list_test_recordings() -> list[Recording]:
        splits = assign_splits(dataset.manifest, dataset.annotations, provenance, settings, framing)
        return [recording for recording in splits.recordings if recording.split == "test"]

    dataset = resolve_instants(dataset, settings, framing, provenance)
    notes = [note.format_for_cli() for note in require_valid_labels(dataset.annotations, settings.skip_bad)]
    has_test_split = dataset.annotations.declares_test_split
    if has_test_split:
        candidates = list_test_recordings()
        sources = {recording.source for recording in candidates}
        dataset = dataset.with_recordings(recording for recording in dataset.recordings if recording.source in sources)
        notes.append(f"{dataset.name} declares a test split, so only that is scored.")
    else:
        candidates = list(dataset.recordings)
    files = dataset.annotations.whole_file_recordings
    statistics = read_event_statistics(dataset.manifest, files, settings, framing, provenance)
    ranges = statistics.get_event_ranges(dataset.recordings)
    view_alignments = align_views(assign_scenes(dataset.recordings), ranges[:, 0])
    extended = provenance.extend_to_files(statistics.anchors, view_alignments)
    if not has_test_split and np.isin(ranges[:, 0], extended.holdout_ranges[:, 0]).any():
        held_out, added = _select_held_out_or_new(dataset, list_test_recordings(), statistics, extended)
        candidates = held_out + added
        has_test_split = not added
        addition = f", with {format_count_with_noun(len({r.source for r in added}), 'new file')}" if added else ""
        notes.append(f"The model was trained on {dataset.name}, so only its held-out set is scored{addition}.")

    labelled = [recording for recording in candidates if recording.is_labelled]
    is_trained_in_dataset = compute_range_overlap_mask(ranges, extended.trained_ranges)
    trained_groups = {dataset.recordings[index].group for index in np.flatnonzero(is_trained_in_dataset)} - {None}
    is_trained = compute_range_overlap_mask(statistics.get_event_ranges(labelled), extended.trained_ranges)
    is_trained |= np.array([recording.group in trained_groups for recording in labelled], bool)
    selected = [labelled[index] for index in np.flatnonzero(~is_trained)]
    if not selected:
        raise _build_nothing_unseen_error(dataset, len(labelled))
    if is_trained.any():
        names = format_name_list([labelled[index].name for index in np.flatnonzero(is_trained)])
        notes.append(
            f"Left out {is_trained.sum():,} of {len(labelled):,} labelled recordings, since the model was trained on "
            f"their events or their group: {names}."
        )
    is_labelled = np.array([recording.is_labelled for recording in dataset.recordings], bool)
    is_unselected = is_labelled & ~compute_range_overlap_mask(ranges, statistics.get_event_ranges(selected))
    excluded_ranges = np.concatenate([extended.trained_ranges, ranges[is_unselected]])
    return UnseenSelection(selected, "test" if has_test_split else "unseen", notes, statistics, excluded_ranges)


def _build_nothing_unseen_error(dataset: Dataset, trained_count: int) -> EventSSLError:
    if trained_count:
        return EventSSLError(
            f"the model was trained on the events or the group of all {trained_count:,} labelled recordings that could "
            f"be scored in {dataset.name}; evaluate it on other recordings"
        )
    if dataset.annotations.declares_test_split:
        return EventSSLError(
            f"{dataset.name}: its test split has no labels; label it, or pass ", Parameter("folders", "test=unlabelled")
        )
    return EventSSLError(
        f"the model was trained on {dataset.name}, and its held-out set has no labels; label some of that, which "
        "`eventssl explore --pick 50` helps with, or evaluate it on other recordings"
    )
