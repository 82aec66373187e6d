"""Devices and skip markers for the GPU tests. Without a GPU, Triton's interpreter runs the kernels on the CPU."""

from importlib.util import find_spec

import pytest
import torch

GPU = "cuda" if torch.cuda.is_available() else "cpu"
needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
