import os
import subprocess
import sys
from pathlib import Path

from tests.devices import needs_triton


@needs_triton
def test_triton_kernels_compile_for_ampere_and_hopper():
    script = Path(__file__).with_name("compile_for_gpus.py")
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    process = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr[-3000:]
    assert process.stdout.count("cubin") == 38  # six block kernels in three cases and the gather, for two targets
