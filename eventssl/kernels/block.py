"""tdBN + neuron + average pooling as one autograd operation, which saves only its input for the backward pass."""

from typing import Any, cast

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import avg_pool2d

from .dispatch import FusedBlockKernels, find_fused_block_kernels
from .neuron import FusedNeuron, Neuron, NeuronConstants, NeuronStateTracker
from .norm import TdBN


class _FusedNormFirePoolFunction(torch.autograd.Function):
    """`weight`, `bias` and `decay` repeat values of `norm` and `neuron`, so that autograd routes their gradients."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        residual: Tensor | None,
        weight: Tensor,
        bias: Tensor,
        decay: Tensor | float,
        norm: TdBN,
        neuron: NeuronConstants,
        pool: int,
        kernels: FusedBlockKernels,
    ) -> Tensor:
        if norm.training:
            sums = norm.reduce_across_ranks(kernels.compute_moment_sums(x))
            statistics = kernels.compute_batch_statistics(sums, norm.count_values_per_channel(x), norm).float()
        else:
            statistics = norm.compute_eval_mode_norm_statistics().float()
        ctx.save_for_backward(x, residual, statistics)
        ctx.arguments = norm, norm.training, neuron, pool, kernels
        return kernels.fire_and_pool(x, residual, statistics, neuron, pool)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, residual, statistics = ctx.saved_tensors
        norm, was_training, neuron, pool, kernels = ctx.arguments
        du, sums = kernels.compute_input_current_gradient(x, residual, statistics, neuron, pool, dy.contiguous())
        inverse_count = 1 / norm.count_values_per_channel(x) if was_training else 0
        gradients = kernels.compute_norm_gradients(sums, statistics, inverse_count, norm.centred)
        coefficients = gradients
        if was_training and norm.synchronised:  # Through the statistics, every rank's loss depends on this rank's x.
            global_sums = norm.reduce_across_ranks(sums)
            coefficients = kernels.compute_norm_gradients(global_sums, statistics, inverse_count, norm.centred)
        dresidual = None if residual is None else du
        dx = du if residual is None else torch.empty_like(du)
        kernels.compute_norm_input_gradient(du, x, coefficients, dx)
        dweight = gradients[3]
        dbias = gradients[4]
        ddecay = gradients[5].sum() if ctx.needs_input_grad[4] else None
        return dx, dresidual, dweight, dbias, ddecay, None, None, None, None


class _FusedNeurons(torch.autograd.Function):
    """The neurons alone: the block's kernels with an identity batch norm and no pooling."""

    @staticmethod
    def forward(
        ctx: Any, current: Tensor, decay: Tensor | float, neuron: NeuronConstants, kernels: FusedBlockKernels
    ) -> Tensor:
        identity_statistics = current.new_zeros(4, current.shape[-1], dtype=torch.float32)
        identity_statistics[0] = 1
        ctx.save_for_backward(current, identity_statistics)
        ctx.arguments = neuron, kernels
        return kernels.fire_and_pool(current, None, identity_statistics, neuron, 1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        current, identity_statistics = ctx.saved_tensors
        neuron, kernels = ctx.arguments
        du, sums = kernels.compute_input_current_gradient(
            current, None, identity_statistics, neuron, 1, dy.contiguous()
        )
        ddecay = sums[:, 2].sum() if ctx.needs_input_grad[1] else None
        return du, ddecay, None, None


def fire_neurons(current: Tensor, neuron: Neuron, state_tracker: NeuronStateTracker | None = None) -> Tensor:
    """Return the spikes of `neuron` for `current` [B, T, H, W, C], with the same shape and dtype.

    The neurons start at rest, unless `state_tracker` holds their state. Membrane potentials are in at least float32.
    """
    kernels = find_fused_block_kernels(neuron, current) if state_tracker is None else None
    if kernels:
        constants = cast(FusedNeuron, neuron).kernel_constants
        return _FusedNeurons.apply(current.contiguous(), constants.decay, constants, kernels)
    promoted_current = current.to(torch.promote_types(current.dtype, torch.float32))
    return (state_tracker or NeuronStateTracker(None)).run_neuron(neuron, promoted_current).to(current.dtype)


def normalise_fire_pool(
    x: Tensor,
    norm: TdBN,
    neuron: Neuron,
    pool: bool = False,
    residual: Tensor | None = None,
    state_tracker: NeuronStateTracker | None = None,
) -> Tensor:
    """Apply batch norm, a neuron layer and optional pooling, with the fused kernels where they support the case.

    Args:
        x: [B, T, H, W, C].
        norm: the batch norm, whose running statistics are updated in training mode.
        neuron: the neuron layer.
        pool: whether to average the spikes over 2x2 windows.
        residual: [B, T, H, W, C], added to the output of `norm`.
        state_tracker: holds the neurons' state between calls. Without it, they start at rest.

    Returns:
        The spikes [B, T, H, W, C] or, with `pool`, their averages [B, T, H // 2, W // 2, C], in the dtype of `x`.
    """
    kernels = find_fused_block_kernels(neuron, x) if state_tracker is None else None
    if kernels:
        residual = None if residual is None else residual.to(x.dtype).contiguous()
        constants = cast(FusedNeuron, neuron).kernel_constants
        parameters = norm.weight, norm.bias, constants.decay
        return _FusedNormFirePoolFunction.apply(
            x.contiguous(), residual, *parameters, norm, constants, 2 if pool else 1, kernels
        )
    current = norm(x) if residual is None else norm(x) + residual
    spikes = fire_neurons(current, neuron, state_tracker).to(x.dtype)
    if pool:
        spikes = avg_pool2d(spikes.flatten(0, 1).permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1).unflatten(0, x.shape[:2])
    return spikes
