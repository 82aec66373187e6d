"""Self-supervised pre-training of spiking encoders on event-camera recordings.

The public names are listed in `__init__.pyi` and imported on first use, so `eventssl --help` does not wait for torch.
"""

import os

import lazy_loader

# By default, an idle worker thread spins for milliseconds before it sleeps, which starves other processes on the same
# cores. These limit that to about 0.1 ms, or 1 ms for LLVM's and Intel's OpenMP. A library reads them when it loads.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    os.environ.setdefault("KMP_BLOCKTIME", "1")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # log2 of a number of cycles

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
