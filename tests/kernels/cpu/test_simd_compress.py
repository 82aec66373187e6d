import os
import subprocess
import sys

APPEND_NONZERO_SCRIPT = """
import numba
import numpy as np

from eventssl.kernels.cpu.simd import load_vector
from eventssl.kernels.cpu.simd_compress import append_nonzero_lanes


@numba.njit
def list_nonzero(x, indices, values):
    return append_nonzero_lanes(load_vector(x, (0,)), 100, 2, indices, values, 1)


indices = np.zeros(40, np.int32)
values = np.zeros(40, np.float32)
count = list_nonzero(np.float32([0, 2, 0, -3, 0, 0, 0, 0] * 2), indices, values)
print(indices[1:count], values[1:count])
"""


def test_append_nonzero_works_without_avx():
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    command = [sys.executable, "-c", APPEND_NONZERO_SCRIPT]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.stdout.strip() == "[102 106 118 122] [ 2. -3.  2. -3.]", process.stderr[-2000:]
