"""The tokens of `encoder.layers`, and the named architectures that are written in them.

Each kind of token is one registered `LayerSpec`, which parses it and builds its module. Nothing else needs to know a
new kind: the live path and the exports see only the operations that the module lowers to.
"""

import re
from dataclasses import dataclass
from typing import ClassVar, Self, TypeVar

from torch import nn

from .attention import QKAttention, SelfAttention
from .layers import (
    FullyConnectedSpikingBlock,
    LayerSequence,
    MaxPool,
    NeuronFactory,
    PatchConvMaxPoolBlock,
    ResidualAdd,
    ResidualBlock,
    SpikingConvBlock,
)

SPIKING_ARCHITECTURES = {
    "small": "16p 32p 64p 128",
    "vgg11": "64p 128p 256 256p 512 512 512 512",
    "resnet19": "64 r128 r128 r128 r256s r256 r256 r512s r512 d256g1",
    "nmnist": "128p 128p d2048g8",
    "sew-resnet18": "stem64 sew64 sew64 sew128s sew128 sew256s sew256 sew512s sew512",
    "qkformer": "patch48 embed96 qk96h6 embed192 qk192h6 qk192h6 embed384" + 7 * " ssa384h6",
}
GRID_OVERRIDES = {"sew-resnet18": 1, "qkformer": 2}  # their last maps are too small for a recipe's `encoder.grid`
TORCHVISION_ARCHITECTURES = "resnet34", "vgg19"
_COUNT = r"([1-9]\d{0,3})"
_MAX_LAYER_COUNT = 64
_MLP_RATIO = 4


@dataclass(frozen=True)
class LayerSpec:
    """One parsed token."""

    pattern: ClassVar[str]  # the regular expression that the whole token matches
    examples: ClassVar[tuple[str, ...]]  # tokens to suggest in an error message
    is_dense: ClassVar[bool] = False  # the output has no spatial extent

    width: int  # output channels
    stride: int = 1  # the downsampling factor, not counting `pool`
    pool: bool = False  # it ends in 2x2 average pooling

    @classmethod
    def from_match(cls, match: re.Match[str]) -> Self:
        """Parse a match of `pattern`. By default, group 1 is the width, and the suffix `s` means stride 2."""
        return cls(int(match[1]), stride=2 if match[0].endswith("s") else 1)

    def check_input_channels(self, token: str, input_channels: int | None) -> None:
        """Raise ValueError if the layer cannot follow one of `input_channels`, which is None for the first layer."""

    def build_module(self, input_channels: int, create_neuron: NeuronFactory) -> nn.Module:
        """Return a module with `forward(x, state_tracker=None)` and `lower_to_graph()`, as in `layers.py`."""
        raise NotImplementedError


SpecT = TypeVar("SpecT", bound=LayerSpec)
_LAYER_SPECS: list[type[LayerSpec]] = []


def register_layer_spec(spec_class: type[SpecT]) -> type[SpecT]:
    """Make `parse_layers` accept the tokens of `spec_class`."""
    _LAYER_SPECS.append(spec_class)
    return spec_class


def _build_pointwise_block(
    input_channels: int, output_channels: int, create_neuron: NeuronFactory, stride: int = 1
) -> SpikingConvBlock:
    return SpikingConvBlock(input_channels, output_channels, create_neuron(), stride=stride, kernel_size=1)


@register_layer_spec
class ConvSpec(LayerSpec):
    """A 3x3 convolution, tdBN and neurons. The suffix `p` adds 2x2 average pooling."""

    pattern = rf"{_COUNT}([ps]?)"
    examples = "64", "64p", "64s"

    @classmethod
    def from_match(cls, match: re.Match[str]) -> Self:
        return cls(int(match[1]), stride=2 if match[2] == "s" else 1, pool=match[2] == "p")

    def build_module(self, input_channels: int, create_neuron: NeuronFactory) -> nn.Module:
        return SpikingConvBlock(input_channels, self.width, create_neuron(), self.pool, self.stride)


@register_layer_spec
class ResidualSpec(LayerSpec):
    """A residual block that adds currents."""

    pattern = rf"r{_COUNT}s?"
    examples = "r64", "r64s"

    def build_module(self, input_channels: int, create_neuron: NeuronFactory) -> nn.Module:
        return ResidualBlock(input_channels, self.width, create_neuron, self.stride)


@register_layer_spec
@dataclass(frozen=True)
class DenseSpec(LayerSpec):
    """A fully connected layer over the input's average or, with the suffix `g2`, over a 2x2 grid of averages."""

    pattern = rf"d{_COUNT}(?:g([1-9]\d?))?"
    examples = "d256", "d256g2"
    is_dense = True

    grid: int = 1

    @classmethod
    def from_match(cls, match: re.Match[str]) -> Self:
        return cls(int(match[1]), grid=int(match[2] or 1))

    def build_module(self, input_channels: int, create_neuron: NeuronFactory) -> nn.Module:
        return FullyConnectedSpikingBlock(input_channels, self.width, create_neuron(), self.grid)


@register_layer_spec
class StemSpec(LayerSpec):
    """ResNet's first layer: a 7x7 convolution with stride 2, whose spikes are max-pooled."""

    pattern = rf"stem{_COUNT}"
    examples = ("stem64",)

    @classmethod
    def from_match(cls, match: re.Match[str]) -> Self:
        return cls(int(match[1]), stride=4)

    def build_module(self, input_channels: int, create_neuron: NeuronFactory) -> nn.Module:
        return LayerSequence(
            SpikingConvBlock(input_channels, self.width, create_neuron(), stride=2, kernel_size=7), MaxPool()
        )


@register_layer_spec
class SewSpec(LayerSpec):
    """A residual block that adds spikes, from SEW-ResNet."""

    pattern = rf"sew{_COUNT}s?"
    examples = "sew64", "sew64s"

    def build_module(self, input_channels: int, create_neuron: NeuronFactory) -> nn.Module:
        main = LayerSequence(
            SpikingConvBlock(input_channels, self.width, create_neuron(), stride=self.stride),
            SpikingConvBlock(self.width, self.width, create_neuron()),
        )
        if self.stride == 1 and input_channels == self.width:
            return ResidualAdd(main)
        return ResidualAdd(main, _build_pointwise_block(input_channels, self.width, create_neuron, self.stride))


@register_layer_spec
class PatchConvMaxPoolSpec(LayerSpec):
    """A convolution that is max-pooled before its neurons."""

    pattern = rf"patch{_COUNT}"
    examples = ("patch48",)

    @classmethod
    def from_match(cls, match: re.Match[str]) -> Self:
        return cls(int(match[1]), stride=2)

    def build_module(self, input_channels: int, create_neuron: NeuronFactory) -> nn.Module:
        return PatchConvMaxPoolBlock(input_channels, self.width, create_neuron())


@register_layer_spec
class PatchEmbeddingSpec(PatchConvMaxPoolSpec):
    """A patch layer and a second convolution, with a shortcut around them."""

    pattern = rf"embed{_COUNT}"
    examples = ("embed96",)

    def build_module(self, input_channels: int, create_neuron: NeuronFactory) -> nn.Module:
        patch = super().build_module(input_channels, create_neuron)
        main = LayerSequence(patch, SpikingConvBlock(self.width, self.width, create_neuron()))
        return ResidualAdd(main, _build_pointwise_block(input_channels, self.width, create_neuron, self.stride))


@register_layer_spec
@dataclass(frozen=True)
class AttentionSpec(LayerSpec):
    """Q-K attention (`qk`) or self-attention (`ssa`), and then an MLP. The suffix `h6` gives it 6 heads."""

    pattern = rf"(qk|ssa){_COUNT}h{_COUNT}"
    examples = "qk96h6", "ssa96h6"

    head_count: int = 1
    is_self_attention: bool = False

    @classmethod
    def from_match(cls, match: re.Match[str]) -> Self:
        return cls(int(match[2]), head_count=int(match[3]), is_self_attention=match[1] == "ssa")

    def check_input_channels(self, token: str, input_channels: int | None) -> None:
        if self.width != input_channels or self.width % self.head_count:
            raise ValueError(f"{token} must be as wide as the layer before it, and its heads must divide its width")

    def build_module(self, input_channels: int, create_neuron: NeuronFactory) -> nn.Module:
        attention_class = SelfAttention if self.is_self_attention else QKAttention
        attention = LayerSequence(
            _build_pointwise_block(self.width, attention_class.projection_count * self.width, create_neuron),
            attention_class(self.width, self.head_count, create_neuron()),
            _build_pointwise_block(self.width, self.width, create_neuron),
        )
        mlp = LayerSequence(
            _build_pointwise_block(self.width, _MLP_RATIO * self.width, create_neuron),
            _build_pointwise_block(_MLP_RATIO * self.width, self.width, create_neuron),
        )
        return LayerSequence(ResidualAdd(attention), ResidualAdd(mlp))


def _parse_layer_token(token: str) -> LayerSpec:
    for spec_class in _LAYER_SPECS:
        match = re.fullmatch(spec_class.pattern, token)
        if match:
            return spec_class.from_match(match)
    *examples, last_example = (example for spec_class in _LAYER_SPECS for example in spec_class.examples)
    raise ValueError(f"{token!r} is no layer; write one like {', '.join(examples)} or {last_example}")


def parse_layers(layers: str) -> list[LayerSpec]:
    """Parse space-separated tokens such as "16p r32s d64". Raise ValueError if they are no valid network."""
    tokens = layers.split()
    if not 1 <= len(tokens) <= _MAX_LAYER_COUNT:
        raise ValueError(f"a network must have from 1 to {_MAX_LAYER_COUNT} layers, got {len(tokens)}")
    specs = [_parse_layer_token(token) for token in tokens]
    input_channels = None
    for token, spec in zip(tokens, specs, strict=True):
        spec.check_input_channels(token, input_channels)
        input_channels = spec.width
    return specs
