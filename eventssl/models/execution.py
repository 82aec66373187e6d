"""How backbones run during a training step: mixed precision, and gradient checkpointing in chunks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from .backbones import Backbone


class _BackboneExecutionOptions(NamedTuple):
    mixed_precision: torch.dtype | None
    max_chunk_elements: int | None


# Keyed by backbone, and not thread-local: on CUDA, a checkpointed function is recomputed in autograd's own thread.
_active_options: dict[Backbone, _BackboneExecutionOptions] = {}


@contextmanager
def configure_backbone_execution(
    module: nn.Module, *, mixed_precision: torch.dtype | None = None, max_chunk_elements: int | None = None
) -> Iterator[None]:
    """Set how the backbones inside `module` run while the context is entered. Copies of them are not affected.

    Args:
        module: an encoder, or a module that contains encoders, such as an objective.
        mixed_precision: the dtype to autocast the backbones to, or None for no autocast.
        max_chunk_elements: the most input elements that a trainable backbone processes at once, or None for no limit.
    """
    backbones = [child for child in module.modules() if isinstance(child, Backbone)]
    outer_options = {backbone: _active_options[backbone] for backbone in backbones if backbone in _active_options}
    _active_options.update(dict.fromkeys(backbones, _BackboneExecutionOptions(mixed_precision, max_chunk_elements)))
    try:
        yield
    finally:
        for backbone in backbones:
            del _active_options[backbone]
        _active_options.update(outer_options)


def run_backbone(backbone: Backbone, frames: Tensor) -> list[Tensor]:
    """Return `backbone(frames)`, computed with the options of the enclosing `configure_backbone_execution`, if any."""
    if backbone not in _active_options:
        return backbone(frames)
    dtype, max_chunk_elements = _active_options[backbone]
    # A weight that was cast without gradients must not be reused by a later pass that needs them.
    cache_enabled = torch.is_grad_enabled()
    with torch.autocast(frames.device.type, dtype, cache_enabled=cache_enabled) if dtype else nullcontext():
        if max_chunk_elements is not None and any(weight.requires_grad for weight in backbone.parameters()):
            return forward_checkpointed(backbone, frames, max_chunk_elements)
        return backbone(frames)


def forward_checkpointed(
    network: Callable[[Tensor], list[Tensor]], frames: Tensor, max_chunk_elements: int
) -> list[Tensor]:
    """Return `network(frames)`, keeping the autograd graph of only one chunk of the batch alive at a time.

    Each chunk is recomputed in the backward pass. Batch norm takes its statistics from the chunk, so a chunk has at
    least two clips, even if they exceed `max_chunk_elements`.
    """
    if frames.numel() <= max_chunk_elements or not torch.is_grad_enabled():
        return network(frames)
    clips_per_chunk = max(2, max_chunk_elements // frames[0].numel())
    chunk_count = max(1, min(-(-len(frames) // clips_per_chunk), len(frames) // 2))
    outputs = [checkpoint(network, chunk, use_reentrant=False) for chunk in frames.tensor_split(chunk_count)]
    return [torch.cat(stage_maps) for stage_maps in zip(*outputs, strict=True)]


def measure_autograd_saved_bytes(forward: Callable[[], object]) -> int:
    """Return the size of the tensors that autograd saves for the backward pass while `forward` runs."""
    saved_tensors = {}

    def record_autograd_saved_tensor(tensor: Tensor) -> Tensor:
        saved_tensors[tensor.data_ptr()] = tensor.detach()  # The reference stops its address from being reused.
        return saved_tensors[tensor.data_ptr()]

    with torch.autograd.graph.saved_tensors_hooks(record_autograd_saved_tensor, lambda tensor: tensor):
        forward()
    return sum(tensor.nbytes for tensor in saved_tensors.values())
