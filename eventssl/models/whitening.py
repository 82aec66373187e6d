"""PCA whitening: a linear map, fitted without labels, that stops high-variance directions from dominating features."""

from typing import Self

import torch
from torch import Tensor, nn

DEFAULT_WHITENING_DIM = 512  # The shipped recipes and the baselines use it.
_MAX_EQUALIZED_DIRECTIONS = 64  # Weaker directions are mostly noise, so they keep their relative scales.
_MIN_CLIPS_PER_DIRECTION = 8  # With fewer, the estimate of a direction's variance is too noisy to divide by.


def fuse_linear_layers(*layers: "Whitening | nn.Linear") -> tuple[Tensor, Tensor]:
    """Return the weight [outputs, inputs] and bias [outputs] of one layer that equals `layers` applied in order."""
    weights: list[Tensor] = []
    biases: list[Tensor] = []
    for layer in layers:
        if isinstance(layer, Whitening):
            weights.append(layer.matrix.T.double())
            biases.append(-weights[-1] @ layer.mean.double())
        else:
            weights.append(layer.weight.detach().double())
            biases.append(layer.bias.detach().double())
    weight = weights[0]
    bias = biases[0]
    for next_weight, next_bias in zip(weights[1:], biases[1:], strict=True):
        weight = next_weight @ weight
        bias = next_weight @ bias + next_bias
    return weight.float().contiguous(), bias.float()


class Whitening(nn.Module):
    """Features [..., input_dim] -> [..., output_dim]. It has only buffers, so the optimiser does not change it."""

    mean: Tensor
    matrix: Tensor

    def __init__(self, input_dim: int, output_dim: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(input_dim))
        self.register_buffer("matrix", torch.zeros(input_dim, min(input_dim, output_dim)))

    @classmethod
    def from_features(cls, features: Tensor, output_dim: int) -> Self:
        """Fit to features [N, input_dim]: project on the principal directions, and divide by sqrt(variance + floor)."""
        clip_count, input_dim = features.shape
        output_dim = min(input_dim, output_dim)
        whitening = cls(input_dim, output_dim)
        whitening.mean = features.mean(0)
        centred = features - whitening.mean
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            _, _, directions = torch.svd_lowrank(centred, min(output_dim, clip_count))
            if clip_count < output_dim:  # Complete the basis: other data varies in directions that these clips do not.
                random_directions = torch.randn(input_dim, output_dim - clip_count)
                directions = torch.linalg.qr(torch.cat([directions, random_directions], 1)).Q
        variances = (centred @ directions).square().mean(0)
        floor = variances[min(_MAX_EQUALIZED_DIRECTIONS, output_dim // 4, clip_count // _MIN_CLIPS_PER_DIRECTION)]
        floor = floor.clamp_min(1e-4 * variances[0]).clamp_min(1e-12)  # The clips may all be identical.
        whitening.matrix = directions * (variances + floor).rsqrt()
        return whitening

    @property
    def standard_deviations(self) -> Tensor:
        """[output_dim]: the divisor of each principal direction."""
        return 1 / self.matrix.norm(dim=0)

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) @ self.matrix
