"""Fast implementations of spikingjelly's layers. Activations are channels-last: [B, T, H, W, C]."""

from .block import fire_neurons, normalise_fire_pool
from .conv import Conv
from .dispatch import get_kernel_backend, has_bfloat16, use_kernel_backend
from .neuron import IF, LIF, PLIF, PSN, Neuron, NeuronSettings, NeuronState, NeuronStateTracker, SpeckIF, build_neuron
from .norm import TdBN

__all__ = [
    "IF",
    "LIF",
    "PLIF",
    "PSN",
    "Conv",
    "Neuron",
    "NeuronSettings",
    "NeuronState",
    "NeuronStateTracker",
    "SpeckIF",
    "TdBN",
    "build_neuron",
    "fire_neurons",
    "get_kernel_backend",
    "has_bfloat16",
    "normalise_fire_pool",
    "use_kernel_backend",
]
