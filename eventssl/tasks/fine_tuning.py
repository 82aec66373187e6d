"""Training all of a classifier's layers on its labels, and on pseudo-labels for unlabelled clips."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..config.recipe import Recipe
from ..console import is_main_process
from ..data.clips.store import ClipStore
from ..evaluation.features import extract_features
from ..evaluation.linear_classifier import LinearClassifier, fit_linear_classifier
from ..evaluation.partial_whitening import whiten_partially
from ..evaluation.protocol import build_recording_labels_and_groups
from ..models.encoder import use_seed
from ..models.model import Model
from ..runs.directory import RunDirectory
from ..training.loader import BatchLoader
from ..training.settings import SupervisedSettings
from .calibration import calibrate_class_frequencies, calibrate_temperature
from .probe_samples import select_probe_samples
from .problem import FittedModelWithPredictions, SupervisedTaskWithData
from .training import build_batch_loader, train_on_targets


class _FrozenFeatureProbeResult(NamedTuple):
    """What the pre-trained features provide, before fine-tuning changes them."""

    subset_points: ndarray | None = None  # [labelled recordings, D], to find label errors
    probe: LinearClassifier | None = None  # with few labels, or to calibrate without a validation split
    pseudo_labels: ndarray | None = None  # class probabilities [unlabelled clips, classes]
    expected_labels: ndarray | None = None  # the probe's [unlabelled clips], if it corrects a prior shift


def _fit_probe_on_frozen_features(model: Model, problem: SupervisedTaskWithData) -> _FrozenFeatureProbeResult:
    subset = problem.subset
    label_set = build_recording_labels_and_groups(problem.dataset)
    samples = select_probe_samples(problem.dataset.clips, label_set, subset.train_and_val_indices)
    features = extract_features(model, samples.clips)
    points = whiten_partially(samples.average_per_recording(features, subset.train_and_val_indices), model.whitening)
    # A few long recordings may have many windows, and yet leave none for a validation split.
    needs_held_out_accuracy = problem.dataset.windows is not None and not len(subset.val)
    if not (problem.has_few_labels or needs_held_out_accuracy):
        return _FrozenFeatureProbeResult(points)
    unlabelled_clips = problem.unlabelled_clips
    unlabelled_features = extract_features(model, unlabelled_clips) if len(unlabelled_clips) else features[:0]
    train_rows = samples.find_rows(subset.train)
    train_labels = samples.label_set.select_recordings(train_rows)
    has_bias = not model.settings.is_for_speck_chip
    probe = fit_linear_classifier(
        features[train_rows],
        train_labels,
        model.whitening,
        unlabelled_features,
        has_bias,
        samples.recording_indices[train_rows],
    )
    probabilities = probe.compute_logits(unlabelled_features).softmax(1).numpy()
    return _FrozenFeatureProbeResult(
        points,
        probe,
        pseudo_labels=probabilities if probe.uses_pseudo_labels else None,
        expected_labels=probabilities.argmax(1) if probe.prior_shift else None,
    )


def _append_top_layers_to_backbone(model: Model, recipe: Recipe) -> Model:
    """Return a model with 2x2 pooling and the new layers of `settings.top` appended, read out on half the grid."""
    settings = model.settings
    changes = {"layers": f"{settings.layers}p {settings.top}", "top": None, "grid": max(1, settings.grid // 2)}
    if "encoder.grid" in recipe.explicit:
        del changes["grid"]
    with use_seed(recipe.seed):
        deeper_model = Model(settings.model_copy(update=changes), model.framing)
    deeper_model.body.load_state_dict(model.body.state_dict(), strict=False)
    deeper_model.provenance = model.provenance
    return deeper_model.to(model.device)


def _prepare_model_for_training(
    model: Model, problem: SupervisedTaskWithData, probe: LinearClassifier | None
) -> tuple[Model, SupervisedSettings]:
    """Return the model to train, which has the task's head and no whitening, and the settings to train it with."""
    whitening = model.whitening
    model.whitening = None  # It was fitted to features that training is about to change.
    recipe = problem.recipe
    if model.settings.top and ("encoder.top" in recipe.explicit or not problem.has_few_labels):
        model = _append_top_layers_to_backbone(model, recipe)
    model.set_head(problem.task.build_head(model))
    settings = recipe.supervised
    if not (probe and problem.has_few_labels and settings.gentle and model.provenance.lineage):
        return model, settings
    # At the full learning rates, so few labels would overwrite the pre-trained features.
    initial_head = probe.fold_in_whitening(whitening.cpu()) if whitening else probe
    initial_head.copy_weights_to_model_head(model, probe.temperature)
    return model, problem.reduced_lr_settings


def _build_loader(problem: SupervisedTaskWithData, pseudo_labels: ndarray | None) -> BatchLoader:
    """Return a loader of the labelled clips, followed by any pseudo-labelled ones."""
    split = problem.select_split(problem.subset.train)
    if pseudo_labels is None:
        return build_batch_loader(problem, split.clips, split.targets)
    one_hot_targets = np.eye(pseudo_labels.shape[1], dtype=np.float32)[split.targets]
    clips = ClipStore.from_stores([split.clips, problem.unlabelled_clips])
    return build_batch_loader(problem, clips, np.concatenate([one_hot_targets, pseudo_labels]), len(pseudo_labels))


def train_all_layers_and_predict(
    model: Model, problem: SupervisedTaskWithData, run: RunDirectory, is_pretrained: bool
) -> FittedModelWithPredictions | None:
    """Train all of the model's layers, calibrate it, and predict the test split.

    Args:
        model: the initial weights. It is modified.
        problem: the task and its data.
        run: receives the metrics and checkpoints, and is resumed if it has a checkpoint.
        is_pretrained: whether the model's features are informative enough for a probe and for pseudo-labels.

    Returns:
        The outcome in the main process, and None in the others.
    """
    frozen_fit = _fit_probe_on_frozen_features(model, problem) if is_pretrained else _FrozenFeatureProbeResult()
    model, settings = _prepare_model_for_training(model, problem, frozen_fit.probe)
    model, training = train_on_targets(model, problem, _build_loader(problem, frozen_fit.pseudo_labels), settings, run)
    if not is_main_process():
        return None
    if frozen_fit.expected_labels is not None:
        calibrate_class_frequencies(model, problem.unlabelled_clips, frozen_fit.expected_labels)
    is_calibrated = calibrate_temperature(model, problem, frozen_fit.probe)
    return FittedModelWithPredictions(
        model=model,
        folds=[(problem.subset.train, problem.test_indices)],
        predictions=problem.predict_test_split(model),
        subset_points=frozen_fit.subset_points,
        uses_pseudo_labels=frozen_fit.pseudo_labels is not None,
        uses_unlabelled_clips=bool(frozen_fit.probe and frozen_fit.probe.uses_unlabelled_clips),
        is_calibrated=is_calibrated,
        training=training,
    )
