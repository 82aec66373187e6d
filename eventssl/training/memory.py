"""Chooses how many clips the backbone takes at once, so that a training step fits in GPU memory."""

import copy
from functools import partial
from typing import Any

import torch
from lightning_fabric import Fabric

from ..console import log_info
from ..data.framing import Framing
from ..models.encoder import Encoder
from ..models.execution import configure_backbone_execution, measure_autograd_saved_bytes
from .loader import BatchLoader

# The fraction of GPU memory for one view's activations. Two views are alive at once, and the weights and the backward
# pass need the rest.
_VIEW_MEMORY_FRACTION = 0.3


def select_max_chunk_elements(
    encoder: Encoder, loader: BatchLoader, fabric: Fabric, autocast_dtype: torch.dtype | None
) -> int | None:
    """Return the backbone's `max_chunk_elements`, or None if the whole batch fits or there is no GPU."""
    if fabric.device.type != "cuda":
        return None
    # Every process must split its batch into the same chunks, so the smallest GPU decides.
    local_memory_bytes = torch.cuda.get_device_properties(fabric.device).total_memory
    memory_bytes: Any = fabric.all_gather(torch.tensor(local_memory_bytes, device=fabric.device))
    local_batch_size = loader.batch_size // fabric.world_size
    return compute_max_chunk_elements(
        encoder, loader.dataset.framing, local_batch_size, int(memory_bytes.min()), autocast_dtype
    )


def compute_max_chunk_elements(
    encoder: Encoder, framing: Framing, batch_size: int, memory_bytes: int, autocast_dtype: torch.dtype | None
) -> int | None:
    """Measure the activation memory of one clip, and derive the largest input that the backbone may take at once.

    Args:
        encoder: the encoder to train, on its device. It is not modified.
        framing: gives the shape of a clip.
        batch_size: the number of clips in this process's batch.
        memory_bytes: the total memory of the GPU.
        autocast_dtype: the dtype that the backbone trains in, or None for float32.

    Returns:
        The maximum number of input elements in a chunk, or None if the whole batch fits.
    """
    frames = torch.ones(2, framing.steps, *framing.shape[1:], device=encoder.device)
    encoder_copy = copy.deepcopy(encoder).eval()
    with configure_backbone_execution(encoder_copy, mixed_precision=autocast_dtype):
        one_clip_bytes = measure_autograd_saved_bytes(partial(encoder_copy, frames[:1]))
        two_clips_bytes = measure_autograd_saved_bytes(partial(encoder_copy, frames))
    bytes_per_clip = max(two_clips_bytes - one_clip_bytes, 1)
    max_clip_count = max(2, int(_VIEW_MEMORY_FRACTION * memory_bytes / bytes_per_clip))
    if max_clip_count >= batch_size:
        return None
    log_info(
        f"To fit in GPU memory, the network takes {max_clip_count} clips at a time, "
        "and batch norm computes its statistics over only those."
    )
    return max_clip_count * frames[0].numel()
