"""A user's network as a backbone: stateless between clips, and able to reinitialise its weights for baselines."""

import copy
import math
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from ..data.framing import Framing
from ..errors import EventSSLError
from ..kernels import NeuronState
from .backbones import Backbone, Stage
from .graph import GraphOperation, lower_module
from .state_keys import register_state_dict_prefix_mapping

_RESET_METHOD_NAMES = ("reset_parameters", "_reset_parameters")


def _reset_neuron_state(network: nn.Module) -> nn.Module:
    """Reset spikingjelly's neurons. Their state would leak into the next clip, and cannot be copied with its graph."""
    for layer in network.modules():
        if hasattr(layer, "memories") and hasattr(layer, "reset"):
            layer.reset()  # type: ignore[operator]
    return network


def _get_named_tensors(network: nn.Module) -> dict[str, Tensor]:
    return dict(chain(network.named_parameters(), network.named_buffers()))


def reset_neurons_and_copy_network(network: nn.Module) -> nn.Module:
    """Reset the neuron state of a user's network, and return a deep copy."""
    if not isinstance(network, nn.Module):
        raise EventSSLError(f"a network is an instance of nn.Module, such as MyNetwork(), not {network!r}")
    return copy.deepcopy(_reset_neuron_state(network))


class CustomBackbone(Backbone):
    """Wraps a `Backbone`, or a module from [B, T, 2, H, W] to [B, D], whose output becomes a single stage.

    The keys of `state_dict` are those of the wrapped network.
    """

    def __init__(self, network: nn.Module, framing: Framing) -> None:
        super().__init__()
        self.network = network
        self._initial_tensors = {
            name: tensor.detach().cpu().clone() for name, tensor in _get_named_tensors(network).items()
        }
        if isinstance(network, Backbone):
            self.stages = network.stages
            self.min_side_px = network.min_side_px
        else:
            self.stages = [Stage("output", self._measure_output_dim(framing), None)]
        register_state_dict_prefix_mapping(self, "network.", "")

    @torch.no_grad()
    def _measure_output_dim(self, framing: Framing) -> int:
        frames = torch.zeros(2, framing.steps, *framing.shape[1:])
        try:
            features = reset_neurons_and_copy_network(self.network).cpu().eval()(frames)
        except RuntimeError as error:
            raise EventSSLError(
                f"your network fails on frames {list(frames.shape)} ({error}); set framing.steps and size to suit it"
            ) from error
        if not isinstance(features, Tensor) or features.ndim != 2:
            actual = list(features.shape) if isinstance(features, Tensor) else f"a {type(features).__name__}"
            raise EventSSLError(f"an encoder must map [B, T, 2, H, W] to [B, D], and yours gives {actual}")
        return features.shape[1]

    def forward(self, frames: Tensor) -> list[Tensor]:
        try:
            output = _reset_neuron_state(self.network)(frames)
        finally:
            _reset_neuron_state(self.network)
        if not isinstance(self.network, Backbone):
            return [output[:, None, :, None, None]]
        self._check_feature_map_shapes(output)
        return list(output)

    def _check_feature_map_shapes(self, maps: Any) -> None:
        expected_channels = [stage.channels for stage in self.stages]
        shapes = [list(stage_map.shape) for stage_map in maps] if isinstance(maps, list | tuple) else []
        if [shape[2] if len(shape) == 5 else None for shape in shapes] != expected_channels:
            raise EventSSLError(
                "your backbone must give a list of [B, T, C, h, w] maps with its stages' channels, "
                f"{expected_channels}, and it gives {shapes or f'a {type(maps).__name__}'}"
            )

    def step(self, frame: Tensor, state: NeuronState | None) -> tuple[Tensor, NeuronState]:
        if not isinstance(self.network, Backbone):
            raise EventSSLError("your network takes a clip whole; to go one step at a time, write `Backbone.step`")
        return self.network.step(frame, state)

    def lower_to_graph(self) -> list[GraphOperation]:
        return lower_module(self.network)

    @torch.no_grad()
    def compute_output_for_fixed_input(self, framing: Framing) -> Tensor:
        """Return the pooled output [2, C] for a fixed input.

        It reveals differences between two networks that the weights do not, such as a threshold, stride or activation.
        """
        network = reset_neurons_and_copy_network(self).cpu().float().eval()
        shape = (framing.steps, *framing.shape[1:])
        indices = torch.arange(2 * math.prod(shape)).view(2, *shape)
        return network((indices.square() % 1009 // 100 - 6).clamp_min(0) / 2)[-1].mean((1, 3, 4))

    def get_constant_initial_weights(self) -> dict[str, float]:
        """Return the value of each tensor that was initialised to a constant, such as a neuron's time constant.

        Tensors of layers that have `reset_parameters` are left out.
        """
        resettable_layers = {
            name
            for name, layer in self.network.named_modules()
            if any(hasattr(layer, method_name) for method_name in _RESET_METHOD_NAMES)
        }
        return {
            name: tensor.max().item()
            for name, tensor in self._initial_tensors.items()
            if name.rpartition(".")[0] not in resettable_layers and len(tensor.unique()) == 1
        }

    @torch.no_grad()
    def reinitialize_weights(self) -> nn.Module:
        """Return a copy of the network, on the CPU, that holds no trained value.

        Layers with `reset_parameters` reset themselves. Other weights are drawn from a normal distribution with the
        mean and standard deviation of their initial values.
        """
        network = reset_neurons_and_copy_network(self.network).cpu()
        for name, tensor in _get_named_tensors(network).items():
            initial = self._initial_tensors[name]
            tensor.copy_(initial)
            if tensor.requires_grad and initial.numel() > 1:
                tensor.normal_(initial.mean().item(), initial.std().item())
        for layer in network.modules():
            for method_name in _RESET_METHOD_NAMES:
                getattr(layer, method_name, lambda: None)()
        return network
