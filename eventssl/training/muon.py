"""Muon (Jordan et al., 2024): Nesterov momentum whose update is approximately orthogonalised."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from ..kernels import get_kernel_backend, has_bfloat16

_MIN_BUCKET_ROW_COUNT = 512  # On a GPU, padding smaller matrices costs less than launching kernels for each shape.
_ITERATION_COUNT = 5
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315  # the polynomial that an iteration applies to each singular value
_MIN_GRAM_ASPECT_RATIO = 2  # from this many columns per row on, iterating on the Gram matrix is faster
_SYMMETRIC_BLOCK_ROWS = 256


class Muon(torch.optim.AdamW):
    """Applies Muon to the parameter groups with `"muon": True`, and AdamW to the others.

    `torch.optim.Muon` accepts no convolution weights, and a run has only one optimiser. This one is fused, so under
    float16 the loss scaler passes it `grad_scale` and `found_inf` as tensors, and nothing waits for the GPU.
    """

    def __init__(self, params: Any, **options: Any) -> None:
        super().__init__(params, fused=True, **options)

    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            if group.get("muon"):
                weights = [weight for weight in group["params"] if weight.grad is not None]
                if weights:
                    self._apply_muon_update(weights, group["lr"], group["weight_decay"])
        super().step()
        return loss

    def _get_momentum_buffer(self, weight: Tensor) -> Tensor:
        state = self.state[weight]
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))  # AdamW's loader requires `step`.
        return state["momentum"]

    @torch.no_grad()
    def _apply_muon_update(self, weights: list[Any], lr: float, weight_decay: float) -> None:
        """Apply one Muon step to `weights`, and clear their gradients so that AdamW skips them."""
        momenta = [self._get_momentum_buffer(weight) for weight in weights]
        updates = [weight.grad.contiguous() for weight in weights]
        is_finite = self._unscale_gradients(updates, momenta)
        torch._foreach_lerp_(momenta, updates, 0.1)
        torch._foreach_lerp_(updates, momenta, 0.9)
        matrices = [update.flatten(1) for update in updates]
        orthogonalize_matrices(matrices, pad=get_kernel_backend(weights[0].device) == "triton")
        torch._foreach_mul_(updates, [max(1, len(matrix) / matrix.shape[1]) ** 0.5 for matrix in matrices])
        torch._foreach_add_(updates, weights, alpha=weight_decay)
        if is_finite is not None:
            torch._foreach_mul_(updates, is_finite.float())
        torch._foreach_add_(weights, updates, alpha=-lr)
        for weight in weights:
            weight.grad = None

    def _unscale_gradients(self, gradients: list[Tensor], momenta: list[Tensor]) -> Tensor | None:
        """Undo loss scaling in place. After an overflow, replace `gradients` by `momenta`, which keeps the momentum.

        Returns:
            A scalar that is True if no gradient overflowed, or None if there is no loss scaler.
        """
        found_inf = getattr(self, "found_inf", None)
        if found_inf is None:
            return None
        is_finite = (found_inf == 0).reshape(())
        grad_scale = getattr(self, "grad_scale", None)
        if grad_scale is not None:
            torch._foreach_div_(gradients, grad_scale.reshape(()))
        for gradient, momentum in zip(gradients, momenta, strict=True):
            torch.where(is_finite, gradient, momentum, out=gradient)
        return is_finite


def orthogonalize_matrices(matrices: list[Tensor], pad: bool) -> None:
    """Move the singular values of each matrix near 1, in place, with one batched iteration for each bucket.

    Args:
        matrices: two-dimensional tensors of any shapes, on one device.
        pad: if True, matrices with a similar number of rows share a bucket and are padded with zeros. Otherwise a
            bucket's matrices have one shape.
    """
    buckets: dict[object, list[Tensor]] = defaultdict(list)
    for matrix in matrices:
        wide_matrix = matrix.T if len(matrix) > matrix.shape[1] else matrix
        key = (max(len(wide_matrix), _MIN_BUCKET_ROW_COUNT) - 1).bit_length() if pad else wide_matrix.shape
        buckets[key].append(wide_matrix)
    for bucket in buckets.values():
        row_count = max(len(matrix) for matrix in bucket)
        column_count = max(matrix.shape[1] for matrix in bucket)
        dtype = torch.bfloat16 if has_bfloat16(bucket[0].device) else None
        batch = bucket[0].new_zeros((len(bucket), row_count, column_count), dtype=dtype)
        regions = [(index, slice(len(matrix)), slice(matrix.shape[1])) for index, matrix in enumerate(bucket)]
        torch._foreach_copy_([batch[region] for region in regions], bucket)
        batch = _iterate_newton_schulz(batch)
        torch._foreach_copy_(bucket, [batch[region] for region in regions])


def _iterate_newton_schulz(matrices: Tensor) -> Tensor:
    """Orthogonalise `matrices` [N, rows, columns], where rows <= columns. Zero padding does not change the result."""
    x = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + 1e-7)
    is_wide = x.shape[2] >= _MIN_GRAM_ASPECT_RATIO * x.shape[1]
    if is_wide and x.dtype == torch.float32 and get_kernel_backend(x.device) == "numba":
        return _compute_newton_schulz_factor(_multiply_to_symmetric(x, x.mT)) @ x
    for _ in range(_ITERATION_COUNT):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC), x, beta=_LINEAR)
    return x


def _compute_newton_schulz_factor(gram: Tensor) -> Tensor:
    """Return the product of the matrices that the iterations multiply x by, from `gram = x @ x.mT` [N, rows, rows].

    It never touches the long side of x. It squares the condition number, so bfloat16 is too coarse for it.
    """
    factor = gram[:0]
    for iteration in range(_ITERATION_COUNT):
        step = _multiply_to_symmetric(gram, gram).mul_(_QUINTIC).add_(gram, alpha=_CUBIC)
        step.diagonal(0, 1, 2).add_(_LINEAR)
        factor = _multiply_to_symmetric(step, factor) if iteration else step
        if iteration + 1 < _ITERATION_COUNT:
            gram = _multiply_to_symmetric(_multiply_to_symmetric(step, gram), step)
    return factor


def _multiply_to_symmetric(a: Tensor, b: Tensor) -> Tensor:
    """Return `a @ b`, which must be symmetric [N, rows, rows]. Blocks below the diagonal are copied from above it."""
    row_count = a.shape[1]
    if row_count <= _SYMMETRIC_BLOCK_ROWS:
        return a @ b
    product = a.new_empty(len(a), row_count, row_count)
    for start in range(0, row_count, _SYMMETRIC_BLOCK_ROWS):
        stop = start + _SYMMETRIC_BLOCK_ROWS
        for a_matrix, b_matrix, matrix in zip(a, b, product, strict=True):
            torch.mm(a_matrix[start:stop], b_matrix[:, start:], out=matrix[start:stop, start:])
        product[:, stop:, start:stop] = product[:, start:stop, stop:].mT
    return product
