"""What the exports share: errors for what they cannot express, reference neurons, and the layer after the readout."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn

from ..errors import Parameter
from ..kernels import Neuron
from ..models.encoder import Encoder
from ..models.graph import LoweringError, is_method_in_sync_with_forward
from ..models.heads import LinearHead, StageMapHead
from ..models.model import Model
from ..models.whitening import fuse_linear_layers


def reject_stage_map_head(encoder: Encoder, target: str) -> None:
    """Raise `LoweringError` if the model's head takes stage maps. `target` names an export that runs step by step."""
    if isinstance(encoder, Model) and isinstance(encoder.head, StageMapHead):
        raise LoweringError(
            f"{target} cannot express the {encoder.task} head, which takes the maps of a whole clip; "
            "export it as plain ONNX or safetensors, or leave out the head with ",
            Parameter("encoder_only", True),
        )


@contextmanager
def annotate_lowering_errors(encoder: Encoder, target: str) -> Iterator[None]:
    """Add the export's `target`, the encoder's name and the remedy to a `LoweringError` that the block raises."""
    reject_stage_map_head(encoder, target)
    try:
        yield
    except LoweringError as error:
        raise LoweringError(
            f"{target} cannot express this {encoder.settings.name} encoder: ", error, "; export it as ONNX"
        ) from None


def build_reference_neuron(neuron: Neuron) -> nn.Module:
    """Return `neuron.reference()`. Raise `LoweringError` if that describes the `forward` of a base class instead."""
    if not is_method_in_sync_with_forward(neuron, "reference"):
        raise LoweringError(f"{type(neuron).__name__} has no `reference` for its `forward`")
    return neuron.reference()


def fuse_whitening_and_head(encoder: Encoder) -> tuple[Tensor, Tensor] | None:
    """Return the weight [outputs, features] and the bias of the whitening and the head together, if any."""
    head = encoder.head if isinstance(encoder, Model) else None
    output_layer = head.to_linear_layer() if isinstance(head, LinearHead) else None
    layers = [module for module in (encoder.whitening, output_layer) if module is not None]
    return fuse_linear_layers(*layers) if layers else None
