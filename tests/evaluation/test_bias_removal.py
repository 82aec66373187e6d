import pytest
import torch
from torch.nn.functional import linear

from eventssl.evaluation.bias_removal import fold_bias_into_weight
from eventssl.models.whitening import Whitening


def generate_firing_rates_and_centroids():
    """Return non-negative features [300, 64] of three classes, and the class means, whose norms differ."""
    centroids = torch.rand(3, 64) * torch.tensor([[1.0], [2], [3]])
    return (centroids.repeat(100, 1) + 0.5 * torch.randn(300, 64)).relu(), centroids


@pytest.mark.parametrize("is_whitened", [False, True])
def test_classifier_keeps_its_predictions_and_has_zero_logits_without_spikes(is_whitened):
    rates, centroids = generate_firing_rates_and_centroids()
    whitening = Whitening.from_features(rates, 32) if is_whitened else None
    features, weight, origin = (whitening(x) if whitening else x for x in (rates, centroids, torch.zeros(64)))
    bias = -weight.square().sum(1) / 2  # nearest centroid
    expected = linear(features, weight, bias).argmax(1)
    assert linear(origin, weight, bias).abs().max() > 1

    folded = fold_bias_into_weight(weight, bias, features, whitening)
    assert linear(origin, *folded).abs().max() < 1e-4
    assert (linear(features, *folded).argmax(1) == expected).float().mean() > 0.97


def test_class_without_labels_keeps_small_weights_and_is_never_predicted():
    features, centroids = generate_firing_rates_and_centroids()
    weight = torch.cat([0.1 * (centroids - centroids.mean(0)), torch.zeros(1, 64)])
    folded_weight, _ = fold_bias_into_weight(weight, torch.tensor([0, 0, 0, -1e4]), features, None)
    assert folded_weight.abs().max() < 10 * weight.abs().max()
    assert (features @ folded_weight.T).argmax(1).max() < 3


@pytest.mark.parametrize("firing_rate", [0.0, 0.5])
def test_identical_clips_give_finite_weights(firing_rate):
    weight, _ = fold_bias_into_weight(torch.ones(2, 8), torch.tensor([0.0, 1]), torch.full((4, 8), firing_rate), None)
    assert weight.isfinite().all()
