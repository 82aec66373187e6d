import numpy as np
import pytest
import torch

from eventssl.evaluation.folds import RecordingLabelsAndGroups
from eventssl.evaluation.linear_classifier import fit_linear_classifier
from eventssl.evaluation.pseudo_labeling import SelfTrainer
from eventssl.models.whitening import Whitening
from tests.evaluation.synthetic_features import generate_gaussian_blobs


def select_first_per_class(labels, count):
    return np.concatenate([np.flatnonzero(labels == label)[:count] for label in np.unique(labels)])


def compute_accuracy(classifier, features, labels):
    return (classifier.compute_logits(features).argmax(1).numpy() == labels).mean()


@pytest.mark.parametrize("class_sizes", [[300] * 4, [800, 300, 150, 80]])
def test_pseudo_labels_improve_accuracy_on_balanced_and_imbalanced_classes(class_sizes):
    features, labels = generate_gaussian_blobs(class_sizes, 2)
    indices = np.union1d(select_first_per_class(labels, 2), np.arange(16))
    label_set = RecordingLabelsAndGroups(labels[indices], indices, 4)
    probe = fit_linear_classifier(features[indices], label_set, None, features[:0])
    self_trained = fit_linear_classifier(features[indices], label_set, None, features)
    assert not probe.uses_pseudo_labels
    assert self_trained.uses_pseudo_labels
    probe_accuracy = compute_accuracy(probe, features, labels)
    assert compute_accuracy(self_trained, features, labels) > max(0.93, probe_accuracy + 0.05)


def test_pseudo_labels_are_rejected_if_cross_validation_is_worse(monkeypatch):
    features, labels = generate_gaussian_blobs([200] * 2, 1)
    original_fit = SelfTrainer.fit_classifier

    def fit_with_flipped_labels(trainer, indices, given_labels, class_count):
        return original_fit(trainer, indices, 1 - given_labels, class_count)

    monkeypatch.setattr(SelfTrainer, "fit_classifier", fit_with_flipped_labels)
    classifier = fit_linear_classifier(
        features[:20], RecordingLabelsAndGroups(labels[:20], np.arange(20), 2), None, features
    )
    assert not classifier.uses_pseudo_labels
    assert compute_accuracy(classifier, features, labels) == 1


def test_few_label_probe_compensates_for_whitened_input():
    features, labels = generate_gaussian_blobs([300] * 4, 1, dim=256)
    whitening = Whitening.from_features(torch.from_numpy(features), 256)
    whitened = whitening(torch.from_numpy(features)).numpy()
    indices = select_first_per_class(labels, 3)
    label_set = RecordingLabelsAndGroups(labels[indices], indices, 4)
    uncompensated = fit_linear_classifier(whitened[indices], label_set, None, whitened[:0])
    compensated = fit_linear_classifier(whitened[indices], label_set, whitening, whitened[:0])
    assert compute_accuracy(uncompensated, whitened, labels) < 0.8
    assert compute_accuracy(compensated, whitened, labels) > 0.95


def test_rare_class_is_not_overpredicted_after_an_even_draw_of_labels():
    features, labels = generate_gaussian_blobs([950, 50], 1.5, dim=8)
    indices = select_first_per_class(labels, 10)
    label_set = RecordingLabelsAndGroups(labels[indices], indices, 2)
    uncorrected = fit_linear_classifier(features[indices], label_set, None, features[:0])
    corrected = fit_linear_classifier(features[indices], label_set, None, features)
    assert compute_accuracy(uncorrected, features, labels) < 0.92
    assert compute_accuracy(corrected, features, labels) > 0.95


def test_correlated_windows_seldom_give_a_false_prior_shift():
    shift_count = 0
    for seed in range(12):
        features, labels = generate_gaussian_blobs([150, 150], 2, seed, dim=8)
        indices = select_first_per_class(labels, 10).repeat(10)
        label_set = RecordingLabelsAndGroups(labels[indices], indices, 2)
        classifier = fit_linear_classifier(features[indices], label_set, None, features, recording_indices=indices)
        shift_count += classifier.prior_shift is not None
    assert shift_count <= 2


def test_prior_shift_is_estimated_from_one_long_recording_per_class():
    features, labels = generate_gaussian_blobs([900, 100], 1.5, dim=8)
    indices = np.concatenate([np.flatnonzero(labels == 0)[:20], np.flatnonzero(labels == 1)[:60]])
    label_set = RecordingLabelsAndGroups(labels[indices], labels[indices], 2)
    classifier = fit_linear_classifier(features[indices], label_set, None, features, recording_indices=labels[indices])
    assert classifier.prior_shift.ratios * [0.25, 0.75] == pytest.approx([0.9, 0.1], abs=0.1)
