"""Helpers for the tests that interrupt and resume a run."""

from safetensors.torch import load_file

LONG_RUN_OPTIONS = {
    "recipe": "debug",
    "epochs": 30,
    "set": {"pretrain.max_steps": None, "supervised.max_steps": None, "supervised.average": 0.9},
}


def load_weights(run_directory):
    return load_file(f"{run_directory}/encoder.safetensors")
