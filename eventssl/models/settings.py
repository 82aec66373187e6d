"""The settings that define an encoder's architecture."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from ..errors import Message, Parameter
from ..kernels import NeuronSettings
from ..settings import Settings
from .spec import SPIKING_ARCHITECTURES, TORCHVISION_ARCHITECTURES, parse_layers

CUSTOM_ENCODER_NAME = "custom"


class EncoderSettings(Settings):
    name: str = "vgg11"  # the network
    layers: str | None = None  # a spiking network's layer string. Unset, that of `name`
    # layers that a classifier with many labels adds, after 2x2 pooling. Setting `name` or `layers` clears it
    top: str | None = Field(None, coerce_numbers_to_str=True)
    neuron: NeuronSettings = NeuronSettings()
    # how counts are scaled: relative to their frame; the same, amplified in sparse frames; relative to their clip
    # (which is not causal); or not at all
    scaling: Literal["per_frame", "density", "relative", "counts"] = "per_frame"
    # the frames that are the channels of one step of the network. It must divide `framing.steps`
    stack: int = Field(1, ge=1, le=64)
    grid: int = Field(1, ge=1, le=16)  # features are averages over grid x grid regions
    whiten: int = Field(0, ge=0, le=4096)  # pre-training ends by whitening the features to this many dimensions

    @property
    def is_for_speck_chip(self) -> bool:
        """Whether the network must fit SynSense's Speck."""
        return self.neuron.kind == "speck"

    @field_validator("layers", "top")
    @classmethod
    def _validate_layer_string(cls, layers: str | None) -> str | None:
        if layers is not None:
            parse_layers(layers)
        return layers

    @model_validator(mode="after")
    def _validate_architecture_settings(self) -> Self:
        built_in_names = [*SPIKING_ARCHITECTURES, *TORCHVISION_ARCHITECTURES]
        if self.name not in (*built_in_names, CUSTOM_ENCODER_NAME):
            raise ValueError(f"unknown encoder {self.name!r}; choose from {', '.join(built_in_names)}")
        if self.layers and self.name in TORCHVISION_ARCHITECTURES:
            raise ValueError(f"{self.name} has layers of its own, so encoder.layers cannot be set")
        spiking_layers = self.layers or SPIKING_ARCHITECTURES.get(self.name)
        if self.top and not (spiking_layers and spiking_layers.split()[-1].isdecimal()):
            raise ValueError("encoder.top requires a spiking network whose last layer is a plain convolution")
        if self.is_for_speck_chip and (not spiking_layers or self.top or self.stack > 1 or self.scaling != "counts"):
            requirement = (
                "Speck's neuron needs a built-in spiking network with encoder.scaling=counts, encoder.stack=1 and no "
                "encoder.top"
            )
            raise ValueError(Message(requirement, ", as ", Parameter("recipe", "chip"), " has them"))
        return self
