"""Backbones: scaled frames -> a feature map for each of their declared stages."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor, nn

from ..errors import EventSSLError
from ..kernels import LIF, Neuron, NeuronState, NeuronStateTracker
from .graph import GraphOperation, LoweringError, lower_modules
from .spec import LayerSpec, parse_layers


class Stage(NamedTuple):
    """One of the feature maps that a backbone returns."""

    name: str  # as it appears in results
    channels: int  # of its map
    stride: int | None  # pixels of the frame for each pixel of its map; None if it has no spatial extent


class Backbone(nn.Module):
    """Subclass it, set `stages` and write `forward`, to give a custom network `maps` and a readout on a grid."""

    stages: Sequence[Stage]
    min_side_px = 1  # of a frame

    def forward(self, frames: Tensor) -> list[Tensor]:
        """[B, T, 2, H, W] -> a [B, T, C, h, w] map for each stage. A network without time steps returns T = 1."""
        raise NotImplementedError

    def step(self, frame: Tensor, state: NeuronState | None) -> tuple[Tensor, NeuronState]:
        """One time step [B, 2, H, W] and the state before it -> the last stage's map [B, C, h, w] and the new state."""
        raise EventSSLError(f"{type(self).__name__} takes a whole clip, so it cannot run one step at a time")

    def lower_to_graph(self) -> list[GraphOperation]:
        """Optional: the operations of `eventssl.models.graph` that compute the last stage's map in eval mode.

        NIR, stateful ONNX and `to_spikingjelly` require them. Without them, ONNX and `Stream` run `forward` in torch.
        """
        raise LoweringError(f"{type(self).__name__} defines no `lower_to_graph`")


class SpikingBackbone(Backbone, nn.Sequential):  # type: ignore[misc]
    """A sequence of spiking layers. Its stages are the last layer of each resolution.

    Args:
        layers: tokens, as in the setting `encoder.layers`.
        neuron: creates each layer's `Neuron`.
        inputs: the number of input channels in a step.

    Example:
        encoder = build_encoder(SpikingBackbone("16p 32p 64", neuron=MyNeuron))
    """

    def __init__(self, layers: str | Sequence[LayerSpec], neuron: Callable[[], Neuron] = LIF, inputs: int = 2) -> None:
        super().__init__()
        try:
            specs = parse_layers(layers) if isinstance(layers, str) else layers
        except ValueError as error:
            raise EventSSLError(str(error)) from None
        if isinstance(neuron, nn.Module) or not isinstance(neuron(), Neuron):
            raise EventSSLError("`neuron` must be a subclass of eventssl.Neuron, or a function that creates one")
        stages_by_stride: dict[int | None, Stage] = {}
        input_channels = inputs
        stride: int | None = 1
        for index, spec in enumerate(specs):
            self.append(spec.build_module(input_channels, neuron))
            input_channels = spec.width
            if stride is None and spec.pool:
                raise EventSSLError("a layer after a dense one has nothing to pool; drop its `p`")
            if stride is None or spec.is_dense:
                stride = None
            elif spec.pool:
                self.min_side_px = 2 * stride
                stride *= 2 * spec.stride
            else:
                stride *= spec.stride
            stages_by_stride[stride] = Stage(str(index), spec.width, stride)
        self.stages = list(stages_by_stride.values())

    def forward(self, frames: Tensor, state_tracker: NeuronStateTracker | None = None) -> list[Tensor]:
        x = frames.permute(0, 1, 3, 4, 2)  # the layers are channels-last
        stage_names = {stage.name for stage in self.stages}
        maps = []
        for name, layer in self.named_children():
            x = layer(x, state_tracker=state_tracker)
            if name in stage_names:
                maps.append(x.permute(0, 1, 4, 2, 3))
        return maps

    def step(self, frame: Tensor, state: NeuronState | None) -> tuple[Tensor, NeuronState]:
        state_tracker = NeuronStateTracker(state)
        return self(frame[:, None], state_tracker)[-1][:, 0], state_tracker.updated_neuron_states

    def lower_to_graph(self) -> list[GraphOperation]:
        last_stage_index = int(self.stages[-1].name)  # a layer appended after it contributes to no map
        return lower_modules(list(self)[: last_stage_index + 1])


class TorchvisionBackbone(Backbone):
    """ResNet-34 or VGG-19, without spikes. It takes the `steps` frames as channels, and returns one time step."""

    def __init__(self, name: str, steps: int) -> None:
        from torchvision.models import resnet34, vgg

        super().__init__()
        if name == "resnet34":
            self.layers = nn.Sequential(*list(resnet34().children())[:-2])
            self.layers[0] = nn.Conv2d(2 * steps, 64, 7, 2, 3, bias=False)
            self.stages = [Stage(str(4 + i), 64 << i, 4 << i) for i in range(4)]
        else:
            self.layers = vgg.make_layers(vgg.cfgs["E"], batch_norm=True)
            self.layers[0] = nn.Conv2d(2 * steps, 64, 3, 1, 1)
            pool_names = [name for name, layer in self.layers.named_children() if isinstance(layer, nn.MaxPool2d)]
            self.stages = [Stage(name, min(64 << i, 512), 2 << i) for i, name in enumerate(pool_names)]
            self.min_side_px = 32

    def forward(self, frames: Tensor) -> list[Tensor]:
        x = frames.flatten(1, 2)
        stage_names = {stage.name for stage in self.stages}
        maps = []
        for name, layer in self.layers.named_children():
            x = layer(x)
            if name in stage_names:
                maps.append(x[:, None])
        return maps
