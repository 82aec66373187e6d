"""Run a chip's NIR files in sinabs: python in_sinabs.py NAME.nir...

For each, it reads the frames in NAME.npy and writes NAME.npz.
sinabs needs an older NIR than spikingjelly does, so this runs as a separate process with sinabs' directory on the path.
"""

import sys
from pathlib import Path
from unittest.mock import MagicMock

# The chip's driver runs an installer when it is imported. Discretising and mapping layers do not use it.
sys.modules |= dict.fromkeys(
    ["samna", "samnagui", "samna.speck2e.configuration", "samna.speck2f.configuration"], MagicMock()
)

import nir
import numpy as np
import sinabs
import torch
from sinabs.backend.dynapcnn import DynapcnnNetwork
from sinabs.backend.dynapcnn.chip_factory import ChipFactory

BATCH_SIZE = 64


def build_dynapcnn_network(graph, imported):
    """Discretise the imported network, as docs/chip.md does."""
    layers = [getattr(imported, name) for _, name in graph.edges[:-1]]
    for layer in layers:
        if isinstance(layer, sinabs.layers.IAFSqueeze):
            layer.spike_threshold.data = layer.spike_threshold.max()
            layer.min_v_mem.data = layer.min_v_mem.max()
    shape = tuple(graph.nodes["input"].input_type["input"].tolist())
    return DynapcnnNetwork(torch.nn.Sequential(*layers), input_shape=shape, dvs_input=False, discretize=True)


def count_output_spikes(run_network, layers, frames):
    """Return each output's spike count for each clip of `frames` [B, T, 2, H, W]. `layers` are reset for each batch."""
    totals = []
    for batch in frames.split(BATCH_SIZE):
        for layer in layers:
            if isinstance(layer, sinabs.layers.StatefulLayer):
                layer.v_mem = torch.zeros(0)
        totals.append(run_network(batch.flatten(0, 1)).reshape(*batch.shape[:2], -1).sum(1))
    return torch.cat(totals).numpy()


@torch.no_grad()
def simulate_export(model_path):
    graph = nir.read(model_path)
    frames = torch.from_numpy(np.load(model_path.with_suffix(".npy"))).float()
    imported = sinabs.from_nir(graph, num_timesteps=frames.shape[1])
    as_read = count_output_spikes(lambda x: imported(x)[0], list(imported.modules()), frames)
    chip = build_dynapcnn_network(graph, sinabs.from_nir(graph, num_timesteps=frames.shape[1]))
    cores = ChipFactory("speck2fdevkit").get_config_builder().map_layers_to_cores(chip.dynapcnn_layers)
    discretised = count_output_spikes(chip, [layer.spk_layer for layer in chip.dynapcnn_layers.values()], frames)
    np.savez(model_path.with_suffix(".npz"), as_read=as_read, discretised=discretised, cores=list(cores.values()))


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        simulate_export(Path(argument))
