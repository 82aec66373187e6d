import numpy as np
import pytest
import torch

from eventssl.evaluation.class_prior import compute_prior_offsets, estimate_prior_ratios, match_prediction_counts
from tests.evaluation.synthetic_features import generate_gaussian_blobs


def estimate_ratios_from_even_labels(class_sizes, seed=0):
    features, labels = generate_gaussian_blobs(class_sizes, 2, seed)
    indices = np.concatenate([np.flatnonzero(labels == label)[:20] for label in range(len(class_sizes))])
    return estimate_prior_ratios(features[indices] - features.mean(0), labels[indices], len(class_sizes))


@pytest.mark.parametrize("class_sizes", [[950, 50], [50, 950], [700, 200, 50, 50]])
def test_estimated_frequencies_match_the_unlabelled_data(class_sizes):
    frequencies = estimate_ratios_from_even_labels(class_sizes) / len(class_sizes)
    assert frequencies == pytest.approx(np.array(class_sizes) / 1000, abs=0.08)


@pytest.mark.parametrize("class_count", [2, 5])
def test_balanced_classes_are_seldom_corrected(class_count):
    results = [estimate_ratios_from_even_labels([300] * class_count, seed) for seed in range(40)]
    assert sum(ratios is not None for ratios in results) <= 4


def test_single_labels_and_identical_features_give_no_estimate():
    assert estimate_prior_ratios(np.eye(3), np.arange(3), 3) is None
    assert estimate_prior_ratios(np.zeros((6, 3)), np.arange(6) % 2, 2) is None


@pytest.mark.parametrize("scale", [0.1, 10])
def test_offsets_move_the_boundary_to_the_bayes_threshold(scale):
    labels = np.arange(20_000) % 2
    values = torch.from_numpy(np.random.default_rng(0).normal(2 * labels - 1))
    mean_logits = scale * torch.tensor([0.9, -0.9])
    offsets = compute_prior_offsets(
        np.array([1.9, 0.1]), scale * torch.stack([-values, values], 1), labels, mean_logits
    )
    assert (offsets[0] - offsets[1]).item() / (2 * scale) == pytest.approx(np.log(19) / 2, rel=0.05)


@pytest.mark.parametrize("expected_counts", [[900, 70, 30], [1000, 0, 0]])
def test_matched_logits_predict_the_expected_counts(expected_counts):
    logits = torch.randn(1000, 3)
    offsets = match_prediction_counts(logits, torch.tensor(expected_counts).float())
    assert (logits + offsets).argmax(1).bincount(minlength=3).tolist() == pytest.approx(expected_counts, abs=5)
