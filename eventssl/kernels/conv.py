"""Convolution of every time step, with the CPU kernels where they are faster and otherwise with torch."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn.functional import conv2d

from .cpu import patches, stem, winograd
from .cpu.simd import ACTIVATION_DTYPES, LANES
from .dispatch import get_kernel_backend, has_amx

_IS_AVX2 = torch.backends.cpu.get_cpu_capability() == "AVX2"


class _Convolve3x3(torch.autograd.Function):
    """A 3x3 convolution of `x` [N, H, W, in] with `weight` [out, in, 3, 3]. `algorithm` is `stem` or `winograd`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, algorithm: ModuleType) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.algorithm = algorithm
        return algorithm.convolve_images(x, weight)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        dy = dy.contiguous()
        dweight = ctx.algorithm.compute_weight_gradient(x, dy) if ctx.needs_input_grad[1] else None
        dx = ctx.algorithm.compute_input_gradient(dy, weight) if ctx.needs_input_grad[0] else None
        return dx, dweight, None


class Conv(nn.Conv2d):
    """A channels-last convolution without a bias, padded by `kernel_size // 2`."""

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1) -> None:
        super().__init__(in_channels, out_channels, kernel_size, stride, kernel_size // 2, bias=False)

    def forward(self, x: Tensor, weight: Tensor | None = None) -> Tensor:
        """Map `x` [B, T, H, W, in] to [B, T, H / stride, W / stride, out]. `weight` replaces the layer's weight."""
        weight = self.weight if weight is None else weight
        images = x.flatten(0, 1).contiguous()  # This makes torch's convolution use and return channels-last too.
        if images.is_cpu and images.dtype == torch.float32 and torch.is_autocast_enabled("cpu"):
            images = images.to(torch.get_autocast_dtype("cpu"))
        can_use_kernels = weight.dtype == torch.float32 and self._can_use_cpu_kernels(images)
        algorithm = self._select_3x3_algorithm(images) if can_use_kernels else None
        if algorithm:
            y = _Convolve3x3.apply(images, weight, algorithm)
        elif can_use_kernels and self._should_use_im2col(images):
            y = patches.Im2colConvolutionFunction.apply(images, weight, self.stride[0])
        else:
            y = conv2d(images.permute(0, 3, 1, 2), weight, None, self.stride, self.padding).permute(0, 2, 3, 1)
        return y.unflatten(0, x.shape[:2])

    @property
    def has_3x3_kernel(self) -> bool:
        """Whether a CPU kernel implements it, given that an input with few channels is the network's own."""
        is_input_supported = self.in_channels % LANES == 0 or self.in_channels <= stem.MAX_CHANNELS
        is_3x3 = self.kernel_size == (3, 3) and self.stride == (1, 1)
        return is_3x3 and is_input_supported and self.out_channels % LANES == 0

    def _can_use_cpu_kernels(self, images: Tensor) -> bool:
        """Return False also for the wrong channel count, which the kernels do not check and torch reports."""
        is_valid = images.numel() > 0 and images.shape[-1] == self.in_channels
        return is_valid and get_kernel_backend(images.device) == "numba" and images.dtype in ACTIVATION_DTYPES

    def _select_3x3_algorithm(self, images: Tensor) -> ModuleType | None:
        if not self.has_3x3_kernel:
            return None
        if self.in_channels <= stem.MAX_CHANNELS and not images.requires_grad:
            return stem
        if images.dtype == torch.bfloat16 and has_amx():  # With AMX, torch's direct convolution is faster.
            return None
        return winograd if self.in_channels % LANES == 0 else None

    def _should_use_im2col(self, images: Tensor) -> bool:
        is_narrow = images.shape[2] <= patches.MAX_OUTPUT_WIDTH * self.stride[1] or self.kernel_size == (1, 1)
        is_faster = images.dtype == torch.bfloat16 or _IS_AVX2  # On AMD's AVX-512, torch's float32 matmul is slow.
        return is_narrow and is_faster and self.in_channels % LANES == 0
