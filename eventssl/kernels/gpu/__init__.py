"""Triton kernels for contiguous channels-last tensors. Importing a module of this package imports Triton."""
