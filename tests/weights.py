"""Comparing the weights that runs have saved."""

from safetensors.torch import load_file
from torch.testing import assert_close


def load_backbone_weights(run_directory):
    tensors = load_file(f"{run_directory}/encoder.safetensors")
    return {name: tensor for name, tensor in tensors.items() if name.startswith("body")}


def assert_backbones_equal(first_run, second_run):
    assert_close(load_backbone_weights(first_run), load_backbone_weights(second_run), rtol=0, atol=0)
