"""Allocation of uninitialised outputs and scratch buffers for the CPU kernels."""

import math
import threading
from itertools import accumulate

import numpy as np
import torch
from numba.extending import register_jitable
from torch import Tensor

_CACHE_LINE_FLOATS = 16
_MIN_HUGE_PAGE_FLOATS = 1 << 20  # numpy requests huge pages from 4 MiB up


@register_jitable
def allocate_aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Return a float32 array that starts on a cache-line boundary. It is callable from Python and from kernels."""
    size = 1
    for length in shape:
        size *= length
    memory = np.empty(size + _CACHE_LINE_FLOATS, np.float32)
    start = -np.int64(memory.ctypes.data) % (4 * _CACHE_LINE_FLOATS) // 4
    return memory[start : start + size].reshape(shape)


def allocate_tensor(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Return a contiguous tensor, as `torch.empty` does.

    A large one is allocated by numpy, which asks Linux for huge pages. That makes the first write several times faster.
    """
    float_count = math.prod(shape) * dtype.itemsize // 4
    if float_count < _MIN_HUGE_PAGE_FLOATS:
        return torch.empty(shape, dtype=dtype)
    return torch.from_numpy(allocate_aligned((float_count,))).view(dtype).view(shape)


class _ScratchArena(threading.local):
    memory = np.empty(0, np.float32)


_arena = _ScratchArena()


def allocate_scratch(*shapes: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Return an aligned float32 array for each shape, valid until this thread's next call.

    Successive calls reuse the same memory, which is often still in the cache.
    """
    sizes = [math.prod(shape) for shape in shapes]
    *starts, total_size = accumulate((size + -size % _CACHE_LINE_FLOATS for size in sizes), initial=0)
    if len(_arena.memory) < total_size:
        _arena.memory = allocate_aligned((total_size,))
    regions = zip(starts, sizes, shapes, strict=True)
    return tuple(_arena.memory[start : start + size].reshape(shape) for start, size, shape in regions)
