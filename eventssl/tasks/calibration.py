"""Calibrating a trained classifier: its head's class frequencies, temperature and threshold, and its OOD detector."""

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn.functional import linear

from ..data.arrays import sample_fixed_indices
from ..data.clips.store import ClipStore
from ..evaluation.bias_removal import fold_bias_into_weight
from ..evaluation.calibration import estimate_laplace_smoothed_accuracy, fit_temperature
from ..evaluation.class_prior import match_prediction_counts
from ..evaluation.features import average_outputs_per_recording, extract_features, predict_probabilities
from ..evaluation.linear_classifier import LinearClassifier
from ..evaluation.ood import MAX_OOD_EXAMPLES, MIN_HELD_OUT_CLIPS, estimate_ood_threshold, fit_ood_detector
from ..models.model import Model
from .problem import SupervisedTaskWithData

_MAX_CALIBRATION_CLIPS = 2000
_MAX_THRESHOLD_CLIPS = 500
_UNCERTAIN_CLIP_FRACTION = 0.02  # of ordinary clips, which falls below `min_probability`
_MAX_MIN_PROBABILITY = 0.6  # A slower or smaller subject is less probable than ordinary clips, and yet known.


def _compute_logits(model: Model, clips: ClipStore) -> Tensor:
    return torch.from_numpy(average_outputs_per_recording(model.eval().classify, clips, model.device))


@torch.no_grad()
def calibrate_class_frequencies(model: Model, clips: ClipStore, expected_labels: ndarray) -> None:
    """Shift the head's logits, so that it predicts each class for `clips` as often as `expected_labels` [clips] has it.

    Fine-tuning samples the labelled clips evenly, which undoes the probe's correction for the classes' frequencies.
    """
    head = model.require_classification_head()
    indices = sample_fixed_indices(len(clips), _MAX_CALIBRATION_CLIPS)
    features = torch.from_numpy(extract_features(model, clips.select_clips(indices)))
    expected_counts = torch.from_numpy(np.bincount(expected_labels[indices], minlength=head.out_features)).float()
    weight = head.weight.cpu()
    bias = head.bias.cpu()
    bias = bias + match_prediction_counts(linear(features, weight, bias), expected_counts)
    if model.settings.is_for_speck_chip:
        weight, bias = fold_bias_into_weight(weight, bias, features, model.whitening)
    head.load_state_dict({"weight": weight, "bias": bias})


def calibrate_temperature(model: Model, problem: SupervisedTaskWithData, probe: LinearClassifier | None) -> bool:
    """Set the head's temperature so that its mean confidence equals its estimated accuracy.

    The accuracy is measured on the validation clips. Without those, the cross-validated accuracy of `probe`, which was
    fitted to the frozen features, is used in its place.

    Returns:
        Whether there was an accuracy to calibrate to.
    """
    dataset = problem.dataset
    if len(problem.subset.val):
        clips = dataset.clips.select_recordings(problem.subset.val)
        clip_indices = sample_fixed_indices(len(clips), _MAX_CALIBRATION_CLIPS)
        logits = _compute_logits(model, clips.select_clips(clip_indices))
        labels = problem.targets[problem.subset.val][clips.table["recording"][clip_indices]]
        accuracy = estimate_laplace_smoothed_accuracy(logits, labels)
    elif probe and len(probe.held_out_labels):
        clips = problem.unlabelled_clips
        if not len(clips):
            clips = dataset.clips.select_recordings(dataset.get_recording_indices("train"))
        logits = _compute_logits(model, clips.sample_clips(_MAX_CALIBRATION_CLIPS))
        accuracy = probe.estimate_unlabelled_accuracy()
    else:
        return False
    model.require_classification_head().set_temperature(fit_temperature(logits, accuracy))
    return True


def calibrate_min_probability(model: Model, problem: SupervisedTaskWithData) -> None:
    """Set the probability below which a prediction is unknown, from validation clips or else unlabelled ones.

    A network is too confident on its labelled training clips to use those.
    """
    clips = problem.dataset.clips.select_recordings(problem.subset.val)
    if len(clips) < MIN_HELD_OUT_CLIPS:
        clips = problem.unlabelled_clips
    if len(clips) < MIN_HELD_OUT_CLIPS:
        return
    probabilities = _compute_logits(model, clips.sample_clips(_MAX_THRESHOLD_CLIPS)).softmax(1).amax(1)
    threshold = estimate_ood_threshold(probabilities, _UNCERTAIN_CLIP_FRACTION).clamp(0, _MAX_MIN_PROBABILITY)
    head = model.require_classification_head()
    head.settings = head.settings.model_copy(update={"min_probability": threshold.item()})


def attach_ood_detector(model: Model, problem: SupervisedTaskWithData, uses_pseudo_labels: bool) -> None:
    """Fit the model's OOD detector to its training clips.

    A few labelled clips would give a loose threshold, so pseudo-labelled clips count too, with their predicted classes.
    """
    clips = problem.dataset.clips.select_recordings(problem.subset.train)
    labels = problem.targets[problem.subset.train]
    if uses_pseudo_labels:
        unlabelled_clips = problem.unlabelled_clips.sample_clips_in_order(MAX_OOD_EXAMPLES)
        clips = ClipStore.from_stores([clips, unlabelled_clips])
        labels = np.append(labels, predict_probabilities(model, unlabelled_clips).argmax(1))
    val_clips = problem.dataset.clips.select_recordings(problem.subset.val)
    model.ood_detector = fit_ood_detector(model, clips, labels, val_clips)
