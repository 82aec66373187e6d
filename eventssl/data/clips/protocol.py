"""The interface through which training reads clips."""

from typing import Protocol

import torch
from numpy import ndarray

from ..framing import Framing


class ClipDataset(Protocol):
    """Clips indexed from 0. `ClipStore` implements it on the frame cache."""

    @property
    def framing(self) -> Framing:
        """The settings that give every clip's shape."""

    def __len__(self) -> int:
        """Return the number of clips."""

    def load_batch(self, indices: ndarray, device: torch.device) -> torch.Tensor:
        """Return the float32 event counts [B, bins, 2, H, W] of the clips at `indices` [B], on `device`.

        It must not synchronise the host with `device`, and a prefetch thread may call it.
        """

    def to_device(self, device: torch.device) -> "ClipDataset":
        """Return the same clips resident on `device`, or `self` if they stay in host memory."""
