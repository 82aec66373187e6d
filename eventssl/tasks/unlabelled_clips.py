"""The unlabelled clips that get pseudo-labels."""

import numpy as np

from ..config.recipe import Recipe
from ..console import format_name_list, log_info
from ..data.catalogue import ClipCatalogue
from ..data.clips.store import ClipStore
from ..data.event_ranges import compute_range_overlap_mask
from ..data.prepared_dataset import PreparedDataset
from ..errors import EventSSLError
from ..evaluation.ood import detect_ood_recordings, fit_ood_detector
from ..models.model import Model
from .label_subset import LabelSubset

_MAX_UNLABELLED_CLIPS = 10_000


def _load_never_labelled_clips(dataset: PreparedDataset, recipe: Recipe, model: Model) -> ClipStore:
    """Frame the training data that has no label. Problems with it are added to `dataset.notes`, and not raised."""
    no_clips = dataset.clips.sample_clips(0)
    recordings = [item for item in dataset.splits.recordings if item.label is None and item.split == "train"]
    if not any(recipe.framing.window_ms or not recording.span for recording in recordings):
        return no_clips
    log_info("Reading the unlabelled data too, for pseudo-labelling.")
    settings = recipe.data.model_copy(update={"skip_bad": True})
    try:
        catalogue = ClipCatalogue.from_dataset(
            dataset.dataset,
            dataset.splits,
            settings,
            recipe.framing,
            model.provenance.training_data_provenance,
            lambda _: None,
        )
    except EventSSLError as error:
        dataset.notes.append(f"The unlabelled data is not used: {error.message.format_for_cli()}")
        return no_clips
    skipped_files = {catalogue.prepared.recordings[index].file_name for index in catalogue.prepared.problems}
    if skipped_files:
        dataset.notes.append(
            f"Labels are not spread over {format_name_list(sorted(skipped_files))}; `eventssl inspect` says why."
        )
    return catalogue.clips.select_clips(catalogue.find_unlabelled_clips("train")) or no_clips


def select_unlabelled_clips(dataset: PreparedDataset, recipe: Recipe, subset: LabelSubset, model: Model) -> ClipStore:
    """Return the training clips to pseudo-label, each as a recording of its own.

    There are none unless the recipe enables pseudo-labelling, the labels are few, and the unlabelled clips outnumber
    the labelled ones. Out-of-distribution clips may be of another class, so they are left out.
    """
    no_clips = dataset.clips.sample_clips(0)
    if not (recipe.supervised.spread and subset.has_few_labels(dataset)):
        return no_clips
    outside_budget = np.setdiff1d(dataset.get_recording_indices("train"), subset.train_and_val_indices)
    clips = ClipStore.from_stores(
        [dataset.clips.select_recordings(outside_budget), _load_never_labelled_clips(dataset, recipe, model)]
    )
    evaluation_ranges = dataset.event_ranges[np.union1d(dataset.get_recording_indices("test"), subset.val)]
    evaluation_ranges = dataset.extend_ranges_to_copies(evaluation_ranges)
    clips = clips.drop_clips(compute_range_overlap_mask(clips.event_ranges, evaluation_ranges))
    clips = clips.sample_clips_in_order(_MAX_UNLABELLED_CLIPS)
    labelled_clips = dataset.clips.select_recordings(subset.train_and_val_indices)
    if len(clips) <= len(labelled_clips):
        return no_clips
    detector = fit_ood_detector(model, labelled_clips, dataset.labels[subset.train_and_val_indices])
    return clips.select_clips(np.flatnonzero(~detect_ood_recordings(detector, model, clips)))
