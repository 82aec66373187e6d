"""numba kernels for channels-last tensors. Activations are float32 or bfloat16, and arithmetic is in float32.

Kernels do not check bounds. Unless a docstring says otherwise, an array is C-contiguous, and a channel count is a
multiple of `simd.LANES`. "Activation dtype" means float32, or uint16 that holds bfloat16.
"""
