"""Gives up the invariances that would make two classes indistinguishable: to position, size or speed."""

import copy
from collections.abc import Callable, Collection

import numpy as np
from numpy import ndarray

from ..config.cues import preserve_cues
from ..config.recipe import Recipe
from ..console import console
from ..data.prepared_dataset import PreparedDataset
from ..data.settings import CUES, Cue
from ..evaluation.cues import find_required_cues
from ..evaluation.features import calibrate_batch_norm, fit_encoder_whitening
from ..methods.view_selection import build_adapted_training_views
from ..models.model import Model

_CROP_PERCENTILE = 95  # a crop of fixed size holds this percentage of the training subjects
_MAX_TEST_DROP = 0.8  # in the views that test for a cue; sparser ones would confuse classes of different shapes
# Those views leave out the transforms that randomise no cue.
_UNTESTED_VIEW_CHANGES = {"policy": "none", "noise": 0, "shift": 0, "aspect": 1, "contrast": 0, "equalize": False}


def _resolve_required_cues(model: Model, recipe: Recipe, dataset: PreparedDataset, indices: ndarray) -> list[Cue]:
    """Return the cues that `data.invariant_to` leaves out or else those that the labels at `indices` require."""
    if not (recipe.framing.find_subject or recipe.supervised.views.adaptive):
        return []
    if recipe.data.declared_cues is not None:
        return recipe.data.declared_cues
    clips = dataset.clips.select_recordings(indices)
    if not model.provenance.lineage:
        model = calibrate_batch_norm(copy.deepcopy(model), clips)
    settings = recipe.supervised.views
    changes = _UNTESTED_VIEW_CHANGES | {"drop": min(settings.drop, _MAX_TEST_DROP)}
    views = build_adapted_training_views(model, settings.model_copy(update=changes), (), clips)
    cues = find_required_cues(model, views, clips, dataset.labels[indices])
    return [cue for cue in CUES if cue in cues]


def _adapt_recipe_to_cues(recipe: Recipe, cues: Collection[Cue], dataset: PreparedDataset, indices: ndarray) -> Recipe:
    """Return `recipe` with frames and supervised views that preserve `cues` in the recordings at `indices`."""
    if "size" in cues and recipe.framing.find_subject and (sensor := dataset.geometry.sensor):
        subject_sides_px = dataset.clips.select_recordings(indices).table["box"][:, 2:].max(1)
        canvas_side_px = max(dataset.geometry.get_canvas_size(sensor))
        side_fraction = np.percentile(subject_sides_px, _CROP_PERCENTILE) / canvas_side_px
        min_crop = np.clip(round(side_fraction, 3), recipe.framing.min_crop, 1)
        recipe = recipe.with_defaults({"framing.min_crop": float(min_crop)})
    return preserve_cues(recipe, "supervised", cues)


def adapt_recipe_and_dataset_to_cues(
    recipe: Recipe,
    cues: Collection[Cue],
    dataset: PreparedDataset,
    indices: ndarray,
    prepare_dataset: Callable[[Recipe], PreparedDataset],
) -> tuple[Recipe, PreparedDataset]:
    """As `adapt_to_required_cues`, for `cues` that are known."""
    adapted = _adapt_recipe_to_cues(recipe, cues, dataset, indices)
    if adapted.framing != recipe.framing:
        with console.capture():  # its notes have been shown already
            dataset = prepare_dataset(adapted)
    return adapted, dataset


def adapt_model_to_cues(model: Model, cues: Collection[Cue], recipe: Recipe, dataset: PreparedDataset) -> None:
    """Give `model` the framing of the adapted `recipe`, and let it see the event rate if `cues` has speed.

    `density` scaling hides the event rate. Without it, the batch-norm statistics and the whitening are fitted again.
    """
    model.set_framing(recipe.framing)
    if "speed" in cues and model.settings.scaling == "density":
        model.settings = model.settings.model_copy(update={"scaling": "per_frame"})
        if model.provenance.lineage:
            clips = dataset.clips.select_recordings(dataset.get_recording_indices("train"))
            fit_encoder_whitening(calibrate_batch_norm(model, clips), clips)


def adapt_to_required_cues(
    model: Model,
    recipe: Recipe,
    dataset: PreparedDataset,
    indices: ndarray,
    prepare_dataset: Callable[[Recipe], PreparedDataset],
) -> tuple[list[Cue], Recipe, PreparedDataset]:
    """Return the required cues, and the recipe and the dataset that preserve them. Recording indices stay valid.

    Args:
        model: gives the features. It is not modified.
        recipe: the settings that `dataset` was prepared with.
        dataset: the labelled data.
        indices: the training recordings, whose labels may be read.
        prepare_dataset: prepares the same data again, if the framing changes.
    """
    cues = _resolve_required_cues(model, recipe, dataset, indices)
    return cues, *adapt_recipe_and_dataset_to_cues(recipe, cues, dataset, indices, prepare_dataset)
