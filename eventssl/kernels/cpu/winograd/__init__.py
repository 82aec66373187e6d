"""3x3 convolution by Winograd's F(m x m, 3 x 3), with 4 to 5 times fewer multiplications than the direct sum.

    y = At [(G w Gt) * (Bt x B)] A        for each m x m tile of the output

A transformed tile has side x side positions, where side = m + 2. The tiles are divided into blocks and the output
channels into panels, and a job is one panel of one block. A thread transforms a block's inputs once. For each panel it
then computes one matrix product at each position. The weights are transformed one position at a time, just before
their use, because all positions together would be far larger than the cache.

Scratch buffers are padded so that their strides are not powers of two, which would map them to the same cache sets.
"""

from .forward import compute_input_gradient, convolve_images
from .weight_gradient import compute_weight_gradient

__all__ = ["compute_input_gradient", "compute_weight_gradient", "convolve_images"]
