"""The decorators that compile the CPU kernels, and the kernels' thread count."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

# For a function that is inlined into kernels. It must not allocate: reference counting is off, because threads would
# contend for the counts.
compile_inline: Callable[..., Any] = numba.njit(  # type: ignore[call-overload]
    error_model="numpy", forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True
)
# For a kernel that takes arrays and runs in the caller's thread. It is cached on disk.
compile_serial: Callable[..., Any] = numba.njit(cache=True, nogil=True, error_model="numpy")


def get_thread_count() -> int:
    """Return torch's thread count, limited to the size of numba's pool."""
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def _to_array_view(tensor: Tensor) -> np.ndarray:
    tensor = tensor.detach()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def compile_parallel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a kernel with `prange` loops, cached on disk. The result passes tensor arguments on as array views."""
    compiled = numba.njit(parallel=True, cache=True, nogil=True, error_model="numpy")(function)

    def launch_kernel(*args: Any) -> None:
        torch_thread_count = torch.get_num_threads()
        numba.set_num_threads(get_thread_count())
        # numba's first launch resets the OpenMP pool that it shares with torch.
        if torch.get_num_threads() != torch_thread_count:
            torch.set_num_threads(torch_thread_count)
        compiled(*(_to_array_view(arg) if isinstance(arg, Tensor) else arg for arg in args))

    return launch_kernel
