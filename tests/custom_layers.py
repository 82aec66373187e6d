"""Layers that eventssl does not ship, to test how the live path and the exports treat a new one."""

import torch
from torch import nn

import eventssl
from eventssl.kernels import Conv, TdBN, fire_neurons
from eventssl.models import graph
from eventssl.models.heads import ClassificationHead, StageMapHead
from eventssl.models.layers import SpikingConvBlock
from eventssl.models.spec import LayerSpec
from eventssl.settings import Settings

FRAMES = torch.poisson(torch.full((7, 2, 2, 16, 16), 0.4), torch.Generator().manual_seed(0))


class PooledCurrentLayer(nn.Module):
    """Existing operations in an order that no shipped layer has: pooling before a convolution with a bias."""

    def __init__(self, input_channels, output_channels, neuron):
        super().__init__()
        self.conv = Conv(input_channels, output_channels)
        self.offset = nn.Parameter(torch.rand(output_channels))
        self.norm = TdBN(output_channels)
        self.neuron = neuron

    def forward(self, x, state_tracker=None):
        pooled = x.unflatten(3, (-1, 2)).unflatten(2, (-1, 2)).mean((3, 5))
        return fire_neurons(self.norm(self.conv(pooled) + self.offset), self.neuron, state_tracker)

    def lower_to_graph(self):
        conv = graph.Convolution(self.conv.weight, bias=self.offset)
        return [graph.AveragePooling(), conv, graph.BatchNorm(self.norm), graph.NeuronFiringOperation(self.neuron)]


class PooledCurrentSpec(LayerSpec):
    pattern = r"pooled(\d+)"
    examples = ("pooled16",)

    @classmethod
    def from_match(cls, match):
        return cls(int(match[1]), stride=2)

    def build_module(self, input_channels, create_neuron):
        return PooledCurrentLayer(input_channels, self.width, create_neuron())


class InvertedBlock(SpikingConvBlock):
    """Overrides `forward`, so the lowering that it inherits would be wrong."""

    def forward(self, x, state_tracker=None):
        return 1 - super().forward(x, state_tracker=state_tracker)


class Invert(graph.GraphOperation):
    """An operation that no consumer implements."""


class BlockWithUnknownOperation(InvertedBlock):
    def lower_to_graph(self):
        return [*super().lower_to_graph(), Invert()]


class LayerWithoutLowering(nn.Module):
    def __init__(self, *block_arguments):
        super().__init__()
        self.block = SpikingConvBlock(*block_arguments)

    def forward(self, x, state_tracker=None):
        return 1 - self.block(x, state_tracker=state_tracker)


class InvertedLIF(eventssl.LIF):
    """Overrides `forward`, so the `reference` that it inherits would be wrong."""

    def forward(self, current, state=None):
        spikes, state = super().forward(current, state)
        return 1 - spikes, state


# Each layer that cannot be consumed, and the name that an error must give.
UNSUPPORTED_LAYERS = [
    (LayerWithoutLowering, "LayerWithoutLowering"),
    (InvertedBlock, "InvertedBlock"),
    (BlockWithUnknownOperation, "operation Invert|its Invert"),
]


def attach_random_head(model):
    """Give `model` a head for the classes a, b and c, with random weights, and freeze it."""
    model.set_head(ClassificationHead.from_encoder(model, ["a", "b", "c"]))
    for parameter in model.head.parameters():
        nn.init.normal_(parameter)
    return model.requires_grad_(False)


def build_classifier(backbone):
    """Return a classifier for `FRAMES` around `backbone`."""
    model = eventssl.build_encoder(backbone, {"steps": 2, "size": 16}, grid=2)
    return attach_random_head(model.calibrate([FRAMES]))


def build_classifier_with_layer(layer_class):
    """Return a classifier whose second and last layer is of `layer_class`, built like `SpikingConvBlock`."""
    backbone = eventssl.SpikingBackbone("16p 16")
    backbone[1] = layer_class(16, 16, eventssl.LIF())
    return build_classifier(backbone)


def build_classifier_with_new_layer():
    specs = [PooledCurrentSpec(10, stride=2), PooledCurrentSpec(16, stride=2)]
    return build_classifier(eventssl.SpikingBackbone(specs))


class TwoStageHead(StageMapHead):
    """Returns a map [B, 1, h, w] from the first and third stages, and reduces it to its mean and its maximum."""

    task_name = "two_stage"
    settings_type = Settings
    output_name = "heat_map"
    stage_indices = (0, 2)
    out_features = 2

    def __init__(self, encoder, settings):
        super().__init__(encoder, settings)
        self.conv = nn.Conv2d(sum(encoder.stages[index].channels for index in self.stage_indices), 1, 1)

    def forward(self, maps):
        fine, coarse = (stage_map.mean(1) for stage_map in maps)
        return self.conv(torch.cat([fine, nn.functional.interpolate(coarse, fine.shape[2:])], 1))

    def reduce_outputs(self, outputs):
        return torch.stack([outputs.mean((1, 2, 3)), outputs.amax((1, 2, 3))], 1)


def build_stage_map_model():
    """Return a model for `FRAMES` with a `TwoStageHead`. It leaves out the second and fourth of four stages."""
    model = eventssl.build_encoder("small", {"steps": 2, "size": 16}, layers="6 8p 8 10p 4p", grid=1)
    model.calibrate([FRAMES]).set_head(TwoStageHead(model, Settings()))
    return model.requires_grad_(False)
