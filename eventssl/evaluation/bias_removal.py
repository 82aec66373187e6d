"""Removal of a linear classifier's bias, for Speck, where a bias would act as a leak.

Ridge regression finds a combination of the features that is about 1 for every clip. It replaces the constant input.
"""

import torch
from torch import Tensor
from torch.nn.functional import linear

from ..models.whitening import Whitening

_RIDGE_PENALTY = 0.2  # in units of the features' total variance
_MIN_LOG_PROBABILITY = -10.0  # of a class, in the clip where it is most probable


def fold_bias_into_weight(
    weight: Tensor, bias: Tensor, features: Tensor, input_whitening: Whitening | None
) -> tuple[Tensor, Tensor]:
    """Return the weight and the bias of a similar classifier, whose logits are 0 if the encoder fires no spike.

    The returned bias only cancels the whitening's centring, so the two layers together have none.

    Args:
        weight: [classes, D]
        bias: [classes]
        features: [N, D] of the clips whose logits are to be preserved.
        input_whitening: the whitening that `features` have passed through, if any.
    """
    origin = torch.zeros(features.shape[1])
    scale = torch.ones(features.shape[1])
    if input_whitening is not None:
        origin = -(input_whitening.mean @ input_whitening.matrix).cpu()
        scale = input_whitening.standard_deviations.cpu().sqrt()  # as in partial whitening
    # A class without labels can have a very negative bias, which would use up the range of the 8-bit weights.
    max_log_probabilities = linear(features, weight, bias).log_softmax(1).amax(0)
    bias_at_origin = bias + weight @ origin + (_MIN_LOG_PROBABILITY - max_log_probabilities).clamp_min(0)

    inputs = ((features - origin) * scale).double()
    total_variance = inputs.var(0, correction=0).sum() + 1e-6 * inputs.square().sum(1).mean() + 1e-12
    gram = inputs.T @ inputs + _RIDGE_PENALTY * total_variance * torch.eye(len(scale))
    unit_combination = torch.linalg.solve(gram, inputs.sum(0)).float() * scale
    folded_weight = weight + bias_at_origin[:, None] * unit_combination
    return folded_weight, -folded_weight @ origin
