"""Neuron layers, which map an input current and a state to spikes and a new state. spikingjelly's define them."""

import math
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from ..errors import EventSSLError
from ..settings import Settings

# The firing modes of the fused kernels: at most one spike a step, with one of three surrogate gradients; or, as on
# Speck, one spike for each multiple of the threshold.
RECT_MODE, ATAN_MODE, TRIANGLE_MODE, MULTI_SPIKE_MODE = range(4)
_FIRING_MODES = {"rect": RECT_MODE, "atan": ATAN_MODE, "triangle": TRIANGLE_MODE}
NeuronState = tuple[Any, ...]  # a network's state: one item for each neuron layer, in the order that they run
HostConstants = tuple[float, float, int]  # `NeuronConstants` as plain numbers


class NeuronConstants(NamedTuple):
    """The complete description of a neuron that the fused kernels take."""

    decay: Tensor | float  # a scalar tensor if it is learnt
    threshold: float
    firing_mode: int

    def to_host(self) -> HostConstants:
        """Return the constants as Python numbers, which reads a learnt decay from its device."""
        decay = self.decay.item() if isinstance(self.decay, Tensor) else self.decay
        return decay, self.threshold, self.firing_mode


class NeuronSettings(Settings):
    kind: Literal["lif", "if", "plif", "psn", "speck"] = "lif"  # the neuron model
    # the fraction of the membrane potential that remains after one step. `plif` and `psn` are initialised from it
    decay: float = Field(0.25, gt=0, lt=1)
    threshold: float = Field(0.5, gt=0)  # the membrane potential at which a neuron fires
    surrogate: Literal["rect", "atan", "triangle"] = "rect"  # the shape of the surrogate gradient of a spike


def _build_surrogate(name: str) -> Any:
    """Return spikingjelly's surrogate function `name`, scaled so that its gradient is 1 at the threshold."""
    from spikingjelly.activation_based import surrogate

    functions = {
        "rect": surrogate.Rect(1.0),
        "atan": surrogate.ATan(2.0),
        "triangle": surrogate.PiecewiseQuadratic(1.0),
    }
    return functions[name]


class Neuron(nn.Module):
    """A layer of neurons. It holds no state between calls: the state is an argument and a result."""

    threshold: float = 0.5  # also the initial scale of the batch norm before it

    def forward(self, current: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        """Map a current [B, T, ...] and the previous state (None at rest) to spikes [B, T, ...] and the new state."""
        raise NotImplementedError

    def reference(self) -> nn.Module:
        """Return an equivalent spikingjelly neuron at rest, which takes [T, ...]. Exports are built from it."""
        raise EventSSLError(f"{type(self).__name__} has no `reference`, so it cannot be exported in this format")


class LIF(Neuron):
    """Leaky integrate-and-fire: u = decay * v + current; it fires at u >= threshold and then resets v to 0."""

    def __init__(self, settings: NeuronSettings | None = None) -> None:
        super().__init__()
        settings = settings or NeuronSettings()
        self.decay = settings.decay
        self.threshold = settings.threshold
        self.surrogate = settings.surrogate

    @property
    def kernel_constants(self) -> NeuronConstants:
        return NeuronConstants(self.decay, self.threshold, _FIRING_MODES[self.surrogate])

    def forward(self, current: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        node = self.reference()
        if state is not None:
            node.v = state
        return node(current.transpose(0, 1)).transpose(0, 1), node.v

    def reference(self) -> Any:
        from spikingjelly.activation_based import neuron

        return neuron.LIFNode(tau=1 / (1 - self.decay), decay_input=False, **self._build_spikingjelly_node_options())

    def _build_spikingjelly_node_options(self) -> dict[str, Any]:
        return {"v_threshold": self.threshold, "surrogate_function": _build_surrogate(self.surrogate), "step_mode": "m"}


class IF(LIF):
    """Integrate-and-fire: a `LIF` without a leak."""

    def __init__(self, settings: NeuronSettings | None = None) -> None:
        super().__init__(settings)
        self.decay = 1.0

    def reference(self) -> Any:
        from spikingjelly.activation_based import neuron

        return neuron.IFNode(**self._build_spikingjelly_node_options())


class PLIF(LIF):
    """Parametric LIF (Fang et al., ICCV 2021): each layer learns its decay, which is 1 - sigmoid(w)."""

    def __init__(self, settings: NeuronSettings | None = None) -> None:
        super().__init__(settings)
        self.w = nn.Parameter(torch.tensor(math.log(1 / self.decay - 1)))

    @property
    def kernel_constants(self) -> NeuronConstants:
        return super().kernel_constants._replace(decay=(-self.w).sigmoid())

    def reference(self) -> Any:
        from spikingjelly.activation_based import neuron

        node = neuron.ParametricLIFNode(decay_input=False, **self._build_spikingjelly_node_options())
        node.w = self.w
        return node


class PSN(Neuron):
    """The parallel spiking neuron (Fang et al., NeurIPS 2023): it fires where weight @ currents + bias >= 0.

    The [T, T] weight mixes all time steps, including later ones, so it needs whole clips of `step_count` steps. It is
    initialised as a LIF without a reset.
    """

    def __init__(self, settings: NeuronSettings, step_count: int) -> None:
        super().__init__()
        self.threshold = settings.threshold
        self.surrogate = settings.surrogate
        lags = torch.arange(step_count)[:, None] - torch.arange(step_count)
        self.weight = nn.Parameter((settings.decay ** lags.abs()).tril())
        self.bias = nn.Parameter(torch.full((step_count, 1), -settings.threshold))

    def forward(self, current: Tensor, state: None = None) -> tuple[Tensor, None]:
        with torch.autocast(current.device.type, enabled=False):
            margin = torch.baddbmm(self.bias, self.weight.expand(current.shape[0], -1, -1), current.flatten(2))
        return _build_surrogate(self.surrogate)(margin).view(current.shape), None

    def reference(self) -> Any:
        from spikingjelly.activation_based import neuron

        with torch.device("meta"):  # Initialising the node's weights would otherwise consume random numbers.
            node = neuron.PSN(len(self.weight), _build_surrogate(self.surrogate))
        node.weight = self.weight
        node.bias = self.bias
        return node


class SpeckIF(Neuron):
    """The neuron of SynSense's Speck, as sinabs' IAF defines it.

    The chip has no time steps, so in one step this layer fires floor(u / threshold) spikes, and subtracts one
    threshold for each. The membrane potential is clamped at -threshold. The surrogate gradient rises linearly from 0
    at rest to 1 / threshold at the threshold, and is constant above it.
    """

    def __init__(self, settings: NeuronSettings | None = None) -> None:
        super().__init__()
        self.threshold = (settings or NeuronSettings()).threshold

    @property
    def kernel_constants(self) -> NeuronConstants:
        return NeuronConstants(1.0, self.threshold, MULTI_SPIKE_MODE)

    def forward(self, current: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        v = torch.zeros_like(current[:, 0]) if state is None else state
        outputs = []
        for step_current in current.unbind(1):
            u = v + step_current
            level = (u / self.threshold).clamp_min(0)
            spikes = level.detach().floor()
            if level.requires_grad:
                surrogate = torch.where(level < 1, level.square() / 2, level)
                spikes = spikes + (surrogate - surrogate.detach())
            v = (u - spikes * self.threshold).clamp_min(-self.threshold)
            outputs.append(spikes)
        return torch.stack(outputs, 1), v


FusedNeuron = LIF | SpeckIF
_FUSED_NEURONS: dict[str, type[FusedNeuron]] = {"lif": LIF, "if": IF, "plif": PLIF, "speck": SpeckIF}


def build_neuron(settings: NeuronSettings, step_count: int = 1) -> Neuron:
    """Build one layer of `settings.kind`. Only `psn` uses `step_count`, the number of time steps in a clip."""
    return PSN(settings, step_count) if settings.kind == "psn" else _FUSED_NEURONS[settings.kind](settings)


def has_fused_neuron_kernel(neuron: Neuron) -> bool:
    """Return whether `neuron.constants` describe it completely. A subclass may override anything, so it is not."""
    return type(neuron) in _FUSED_NEURONS.values()


def get_neuron_parameters(network: nn.Module) -> list[nn.Parameter]:
    """Return the parameters of all neuron layers in `network`."""
    neurons = (module for module in network.modules() if isinstance(module, Neuron))
    return [parameter for neuron in neurons for parameter in neuron.parameters()]


class NeuronStateTracker:
    """Passes each neuron layer its previous state during one forward pass of a network, and collects the new states.

    Args:
        state: the `state` of the previous pass's tracker, or None to start at rest.
    """

    def __init__(self, state: Iterable[Any] | None) -> None:
        self._previous_states = iter(state or ())
        self._new_states: list[Any] = []

    def run_neuron(self, neuron: Neuron, current: Tensor) -> Tensor:
        """Return the spikes of the network's next neuron layer for `current` [B, T, ...]."""
        spikes, state = neuron(current, next(self._previous_states, None))
        self._new_states.append(state)
        return spikes

    @property
    def updated_neuron_states(self) -> NeuronState:
        return tuple(self._new_states)
