"""Threshold-dependent batch norm (tdBN), and the torch implementation of its per-channel passes."""

import torch
from torch import Tensor, distributed, nn
from torch.distributed.nn.functional import all_reduce

from . import formulas


class TdBN(nn.BatchNorm2d):
    """Batch norm over batch, time and space together, with its weight initialised to the neurons' `threshold`.

    With `synchronised` set, the statistics cover the batches of all ranks, which must have equal sizes. Unless
    `centred`, it only divides by the root mean square, so that it folds into a convolution without a bias.
    """

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def __init__(self, channels: int, threshold: float = 0.5, centred: bool = True) -> None:
        super().__init__(channels)
        nn.init.constant_(self.weight, threshold)
        self.synchronised = False
        self.centred = centred
        if not centred:
            del self.bias
            self.register_buffer("bias", torch.zeros(channels))

    def compute_eval_mode_norm_statistics(self) -> Tensor:
        """Return [4, C]: the scale and shift that the layer applies in eval mode, the running mean, and 1 / std."""
        return _stack_norm_statistics(self, self.running_mean, self.running_var)

    def forward(self, x: Tensor) -> Tensor:
        """Normalise `x` [B, T, H, W, C] in at least float32. This is the reference for the fused kernels."""
        x = x.to(torch.promote_types(x.dtype, torch.float32))
        if not self.training or (self.centred and not self.synchronised):
            return super().forward(x.flatten(0, 1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).unflatten(0, x.shape[:2])
        sums = torch.stack([x.sum((0, 1, 2, 3)), x.square().sum((0, 1, 2, 3))])
        scale, shift, _, _ = compute_batch_statistics(
            self.reduce_across_ranks(sums[None]), self.count_values_per_channel(x), self
        )
        return x * scale + shift

    def count_values_per_channel(self, x: Tensor) -> int:
        """Return the number of values that each channel's statistics cover, given this rank's `x` [B, T, H, W, C]."""
        return x.shape[:4].numel() * (distributed.get_world_size() if self.synchronised else 1)

    def reduce_across_ranks(self, sums: Tensor) -> Tensor:
        """If `synchronised`, reduce this rank's partial `sums` [P, rows, C] to float64 [1, rows, C] over all ranks."""
        return all_reduce(sums.sum(0, keepdim=True, dtype=torch.float64)) if self.synchronised else sums


def _stack_norm_statistics(norm: TdBN, mean: Tensor, variance: Tensor) -> Tensor:
    scale, shift, inverse_std = formulas.compute_norm_scale_and_shift(
        mean, variance, norm.weight, norm.bias, norm.eps, torch.rsqrt
    )
    return torch.stack([scale, shift, mean, inverse_std]).to(norm.weight.dtype)


def compute_batch_statistics(sums: Tensor, count: int, norm: TdBN) -> Tensor:
    """Implement `FusedBlockKernels.compute_batch_statistics`: `sums` [P, 2, C] -> statistics [4, C]."""
    total, square_total = sums.sum(0, dtype=torch.float32 if sums.is_mps else torch.float64)
    mean, variance = formulas.compute_moments(total, square_total, count, norm.centred)
    with torch.no_grad():
        norm.num_batches_tracked += 1
        momentum = 1 / norm.num_batches_tracked if norm.momentum is None else norm.momentum
        norm.running_mean.lerp_(mean.to(norm.running_mean), momentum)
        norm.running_var.lerp_(variance.to(norm.running_var) * (count / max(count - 1, 1)), momentum)
    return _stack_norm_statistics(norm, mean, variance)


def compute_norm_gradients(sums: Tensor, statistics: Tensor, inverse_count: float, centred: bool) -> Tensor:
    """Implement `FusedBlockKernels.compute_norm_gradients`: `sums` [P, 3, C], `statistics` [4, C] -> [6, C]."""
    dbias, du_x_total, ddecay = sums.sum(0, dtype=torch.float64)
    scale, _, mean, inverse_std = statistics
    dweight, slope, offset = formulas.compute_norm_gradient_terms(
        dbias, du_x_total, scale, mean, inverse_std, inverse_count, centred
    )
    return torch.stack([scale, slope, offset, dweight, dbias, ddecay]).float()
