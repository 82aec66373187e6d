"""Select an implementation: a device's fused kernels where they support the case, and otherwise the reference."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from typing import Literal, Protocol

import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor

from ..console import log_info
from .neuron import Neuron, NeuronConstants
from .norm import TdBN

KernelBackend = Literal["numba", "triton", "reference"]
_forced_backend: ContextVar[KernelBackend | None] = ContextVar("kernel_backend", default=None)


class FusedBlockKernels(Protocol):
    """The passes of the fused tdBN + neuron + pooling block. A module with these functions implements the protocol.

    All tensors are contiguous. The passes share these arguments:
        x: the block's input [B, T, H, W, C], in a dtype that `supports_neuron_and_input` accepts.
        residual: a tensor with the shape and dtype of `x`, or None.
        statistics: float32 [4, C], whose rows are tdBN's scale, shift, mean and 1 / std. The neurons' input current
            is `x * scale + shift + residual`.
        neuron: the neurons' decay, threshold and firing mode.
        pool: the side of the average pooling window, 1 or 2.
        sums: partial sums [P, rows, C] in float32 or float64. The pass that takes them reduces them over P.
    """

    def supports_neuron_and_input(self, neuron: Neuron, dtype: torch.dtype, channel_count: int) -> bool:
        """Return whether the passes can run `neuron` on an input of this dtype and channel count."""

    def compute_moment_sums(self, x: Tensor) -> Tensor:
        """Return the float32 partial sums [P, 2, C] of x and x^2."""

    def compute_batch_statistics(self, sums: Tensor, count: int, norm: TdBN) -> Tensor:
        """Return `statistics` from the moment `sums` of `count` values a channel. Update `norm` as torch does."""

    def fire_and_pool(
        self, x: Tensor, residual: Tensor | None, statistics: Tensor, neuron: NeuronConstants, pool: int
    ) -> Tensor:
        """Return the pooled spikes [B, T, H // pool, W // pool, C], in the dtype of `x`, of neurons at rest."""

    def compute_input_current_gradient(
        self, x: Tensor, residual: Tensor | None, statistics: Tensor, neuron: NeuronConstants, pool: int, dy: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Recompute the membrane potentials, and backpropagate `dy`, the gradient of the result of `fire_and_pool`.

        Returns:
            The current's gradient `du`, with the shape and dtype of `x`; and the float32 partial sums [P, 3, C] of
            `du`, `du * x` and the decay's gradient.
        """

    def compute_norm_gradients(self, sums: Tensor, statistics: Tensor, inverse_count: float, centred: bool) -> Tensor:
        """Reduce the `sums` of `compute_input_current_gradient`.

        `inverse_count` is 1 / count in training, and otherwise 0.

        Returns:
            float32 [6, C]: the three `coefficients` of `compute_input_gradient`, and then the gradients of tdBN's
            weight, its bias and the decay.
        """

    def compute_norm_input_gradient(self, du: Tensor, x: Tensor, coefficients: Tensor, dx: Tensor) -> None:
        """Write `coefficients[0] * du + coefficients[1] * x + coefficients[2]` to `dx`, which may be `du`."""


@contextmanager
def use_kernel_backend(backend: KernelBackend) -> Iterator[None]:
    """Force one implementation within the context. Only "reference" supports second derivatives."""
    token = _forced_backend.set(backend)
    try:
        yield
    finally:
        _forced_backend.reset(token)


def _launch_triton_test_kernel(device: torch.device) -> None:
    """Launch a small kernel. Triton's first launch compiles a C module, which fails without a compiler."""
    from .gpu import block

    block.compute_moment_sums(torch.zeros(1, 1, 1, 1, 16, device=device))


@cache
def _can_run_triton(device: torch.device) -> bool:
    if device.type != "cuda" or not find_spec("triton") or torch.cuda.get_device_capability(device) < (7, 0):
        return False
    try:
        _launch_triton_test_kernel(device)
    except Exception as error:  # Triton's errors have no common type.
        log_info(
            f"Triton cannot launch a kernel, so slower layers run instead ({str(error).strip()[:200]}). "
            "It needs a C compiler and Python.h, as in the packages gcc and python3-dev."
        )
        return False
    return True


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Return whether `device` multiplies bfloat16 natively, and so faster than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(get_host_cpu_features().get("avx512bf16"))


@cache
def has_amx() -> bool:
    """Return whether the CPU has Intel's matrix extensions and torch is permitted to use them."""
    return bool(get_host_cpu_features().get("amx-bf16")) and torch.cpu._init_amx()


def get_kernel_backend(device: torch.device) -> KernelBackend:
    """Return the backend that `use_kernel_backend` forces, or else the fastest one that runs on `device`."""
    forced_backend = _forced_backend.get()
    if forced_backend:
        return forced_backend
    if device.type == "cpu":
        return "numba"
    return "triton" if _can_run_triton(device) else "reference"


@cache
def _import_fused_block_kernels(backend: KernelBackend) -> list[FusedBlockKernels]:
    """Return the backend's implementations in order of preference. They are imported on first use."""
    if backend == "numba":
        from .cpu import block as cpu_block

        return [cpu_block]
    if backend == "triton":
        from .gpu import block as gpu_block

        return [gpu_block]
    return []


def find_fused_block_kernels(neuron: Neuron, x: Tensor) -> FusedBlockKernels | None:
    """Return the fused kernels for `neuron` on `x` [B, T, H, W, C], or None if the reference must run."""
    candidates = _import_fused_block_kernels(get_kernel_backend(x.device)) if x.numel() else []
    return next(
        (kernels for kernels in candidates if kernels.supports_neuron_and_input(neuron, x.dtype, x.shape[-1])), None
    )
