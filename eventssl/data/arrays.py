"""Array helpers that the data pipeline shares with augmentation and evaluation."""

import numpy as np
import torch


def copy_to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy `array` to `device`. A CUDA copy goes through pinned memory, so the host does not wait for it."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def select_evenly_spaced_indices(count: int, max_count: int) -> list[int]:
    """Return the index at the middle of each of up to `max_count` equal sections of `count` items."""
    selected_count = min(count, max_count)
    return [(2 * section + 1) * count // (2 * selected_count) for section in range(selected_count)]


def sample_fixed_indices(count: int, max_count: int) -> np.ndarray:
    """Return at most `max_count` distinct indices below `count`, in a random order with a fixed seed."""
    return np.random.default_rng(0).permutation(count)[:max_count]
