"""spikingjelly's SEW-ResNet-18 and QKFormer as references, from [T, B, C, H, W] to features."""

import torch
from spikingjelly.activation_based import functional, layer, neuron, surrogate
from spikingjelly.activation_based.model import qkformer, sew_resnet
from torch import nn

LIF_OPTIONS = {"tau": 4 / 3, "decay_input": False, "v_threshold": 0.5, "surrogate_function": surrogate.Rect(1.0)}


def build_reference_network(name):
    if name == "qkformer":
        network = qkformer.qkformer_10_384(in_channels=2, spiking_neuron=neuron.LIFNode, **LIF_OPTIONS)
        network.head = nn.Identity()
        return network
    network = sew_resnet.sew_resnet18(cnf="ADD", spiking_neuron=neuron.LIFNode, **LIF_OPTIONS)
    network.conv1 = layer.Conv2d(2, 64, 7, 2, 3, bias=False)
    network.fc = nn.Identity()
    network.register_forward_hook(lambda module, inputs, steps: steps.mean(0))
    functional.set_step_mode(network, "m")
    return network


def trace_convs_and_norms(network, frames):
    """Return the network's convolutions and its batch norms, each in execution order."""
    executed = []
    hooks = [
        module.register_forward_pre_hook(lambda module, _: executed.append(module)) for module in network.modules()
    ]
    with torch.no_grad():
        network.eval()(frames)
    functional.reset_net(network)
    for hook in hooks:
        hook.remove()
    convs = [module for module in executed if isinstance(module, nn.Conv1d | nn.Conv2d)]
    norms = [module for module in executed if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d)]
    return convs, norms
