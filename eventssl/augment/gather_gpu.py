"""The Triton kernel of `SpatialWarp.warp_frames`."""

# mypy: disable-error-code="assignment, misc"
import torch
import triton
import triton.language as tl
from torch import Tensor

from ..kernels.gpu.norm import compile_formula_for_triton
from .coordinates import compute_source_position

_compute_source_position = compile_formula_for_triton(compute_source_position)
_BLOCK_SIZE = 256  # Output pixels in one program.


@triton.jit
def _sum_and_warp_images_kernel(
    images: tl.tensor,
    source_indices: tl.tensor,
    parameters: tl.tensor,
    output: tl.tensor,
    PARAMETER_COUNT: tl.constexpr,
    CHANNEL_COUNT: tl.constexpr,
    TERM_COUNT: tl.constexpr,
    H: tl.constexpr,
    W: tl.constexpr,
    OUTPUT_H: tl.constexpr,
    OUTPUT_W: tl.constexpr,
    BLOCK_SIZE: tl.constexpr,
) -> None:
    view = tl.program_id(0).to(tl.int64)
    pixel = tl.program_id(1) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    view_parameters = ()
    for k in tl.static_range(PARAMETER_COUNT):
        view_parameters += (tl.load(parameters + view * PARAMETER_COUNT + k),)
    x = (pixel % OUTPUT_W + 0.5) * (W / OUTPUT_W) - W / 2
    y = (pixel // OUTPUT_W + 0.5) * (H / OUTPUT_H) - H / 2
    x, y, is_erased = _compute_source_position(x, y, view_parameters, W / 2, H / 2)
    column = tl.floor(x + W / 2).to(tl.int32)
    row = tl.floor(y + H / 2).to(tl.int32)
    is_in_output = pixel < OUTPUT_H * OUTPUT_W
    is_visible = is_in_output & (column >= 0) & (column < W) & (row >= 0) & (row < H) & (is_erased == 0)
    for channel in range(CHANNEL_COUNT):
        total = tl.zeros((BLOCK_SIZE,), output.dtype.element_ty)
        for term in range(TERM_COUNT):
            image_index = tl.load(source_indices + (view * CHANNEL_COUNT + channel) * TERM_COUNT + term)
            total += tl.load(images + image_index * (H * W) + row * W + column, is_visible & (image_index >= 0), 0)
        tl.store(output + (view * CHANNEL_COUNT + channel) * (OUTPUT_H * OUTPUT_W) + pixel, total, is_in_output)


def sum_and_warp_images(
    images: Tensor, source_indices: Tensor, parameters: Tensor, output_size: tuple[int, int]
) -> Tensor:
    """Sum and warp images on a GPU. The arguments and the result are those of `gather_cpu.sum_and_warp_images`."""
    view_count, channel_count, term_count = source_indices.shape
    output_width, output_height = output_size
    output = images.new_empty(view_count, channel_count, output_height, output_width)
    launch_grid = view_count, triton.cdiv(output_width * output_height, _BLOCK_SIZE)
    sizes = parameters.shape[1], channel_count, term_count, *images.shape[1:], output_height, output_width, _BLOCK_SIZE
    with torch.cuda.device_of(images):
        _sum_and_warp_images_kernel[launch_grid](images, source_indices, parameters, output, *sizes, num_warps=4)
    return output
