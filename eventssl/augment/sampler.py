"""Sampling of per-view augmentation parameters. There are few of them, so they are drawn on the host."""

import hashlib

import numpy as np
import torch
from numpy import ndarray


class AugmentationParameterSampler:
    """Draws one random value for each of `view_count` views, as an array [view_count].

    The values depend only on the state of `generator`. The constructor advances that state, so that the next sampler
    draws different values.

    Args:
        view_count: the number of views to draw parameters for.
        generator: a generator on any device. The default is torch's global CPU generator.
    """

    def __init__(self, view_count: int, generator: torch.Generator | None = None) -> None:
        self.view_count = view_count
        self.generator = generator
        seed_source = generator or torch.default_generator
        state = seed_source.get_state().numpy()  # A CUDA generator also keeps its state on the host.
        self._rng = np.random.default_rng(int.from_bytes(hashlib.sha256(state.tobytes()).digest()))
        torch.rand(1, device=seed_source.device, generator=seed_source)

    def draw_standard_uniform(self, *shape: int) -> ndarray:
        """Draw floats [view_count, *shape] uniformly from [0, 1)."""
        return self._rng.random((self.view_count, *shape))

    def draw_uniform(self, low: float | ndarray, high: float | ndarray) -> ndarray:
        return low + (high - low) * self.draw_standard_uniform()

    def draw_integers(self, low: int, high: int | ndarray) -> ndarray:
        """Draw integers uniformly from `low` to `high`, both inclusive."""
        return low + (self.draw_standard_uniform() * (high - low + 1)).astype(np.int64)

    def draw_bernoulli(self, probability: float) -> ndarray:
        return self.draw_standard_uniform() < probability
