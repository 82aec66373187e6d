"""Training batches. Each depends only on the seed and its step, so a resumed run gets the same batches."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from ..data.arrays import copy_to_device
from ..data.clips.protocol import ClipDataset
from ..errors import EventSSLError, Parameter

_LABELLED_STRIDE = 4  # In a batch with pseudo-labels, every fourth clip has a true label.


class LoadedBatch:
    """The counts [B, bins, 2, H, W] and the targets [B, ...] of one step, on the training device.

    It is neither a tuple nor a dataclass, because Fabric would cast the tensors in those to float16.
    """

    def __init__(self, counts: Tensor, targets: Tensor | None) -> None:
        self.counts = counts
        self.targets = targets


@dataclass(frozen=True)
class BatchLoader:
    """Selects and loads the clips of each training step.

    Args:
        dataset: the training clips.
        targets: one row for each clip: a class index [clips], or class probabilities [clips, classes]. None in
            pre-training.
        max_batch_size: the batch size over all processes. A smaller dataset is one batch.
        seed: the seed of the batches and of their views.
        pseudo_labelled_count: the number of clips, at the end of `dataset`, whose targets are pseudo-labels. They fill
            three quarters of each batch, and do not count towards an epoch.
    """

    dataset: ClipDataset
    targets: ndarray | None
    max_batch_size: int
    seed: int
    pseudo_labelled_count: int = 0

    def __post_init__(self) -> None:
        if len(self.dataset) < 2:
            raise EventSSLError(
                f"training needs at least 2 clips, got {len(self.dataset)}; add recordings, or cut a long one with ",
                Parameter("window_ms"),
            )
        if self.targets is not None and len(self.targets) != len(self.dataset):
            raise ValueError(
                f"targets must have one row for each of {len(self.dataset)} clips, got {len(self.targets)}"
            )

    @property
    def epoch_clip_count(self) -> int:
        return len(self.dataset) - self.pseudo_labelled_count

    @property
    def batch_size(self) -> int:
        return min(self.max_batch_size, len(self.dataset))

    @property
    def steps_per_epoch(self) -> int:
        """The last, incomplete batch is dropped, because batch norm cannot take a batch of one."""
        return max(1, self.epoch_clip_count // self.batch_size)

    def select_batch_clip_indices(self, step: int, rank: int, world_size: int) -> ndarray:
        """Return the indices of the clips that process `rank` of `world_size` trains on at `step`."""
        if self.max_batch_size % world_size or self.batch_size < world_size:
            raise EventSSLError(
                f"a batch of {self.batch_size} cannot be divided among {world_size} devices; change ",
                Parameter("batch_size"),
            )
        if self.pseudo_labelled_count:
            indices = self._sample_batch_with_pseudo_labels(step)
        else:
            epoch, batch_index = divmod(step, self.steps_per_epoch)
            indices = _shuffle_indices(self.seed, epoch, self.epoch_clip_count)[batch_index * self.batch_size :]
        local_batch_size = self.batch_size // world_size
        return indices[rank * local_batch_size :][:local_batch_size]

    def _sample_batch_with_pseudo_labels(self, step: int) -> ndarray:
        """Sample a global batch of labelled and pseudo-labelled clips, with replacement."""
        rng = np.random.default_rng([self.seed, step])
        labelled = rng.integers(self.epoch_clip_count, size=self.batch_size)
        pseudo_labelled = self.epoch_clip_count + rng.integers(self.pseudo_labelled_count, size=self.batch_size)
        return np.where(np.arange(self.batch_size) % _LABELLED_STRIDE == 0, labelled, pseudo_labelled)

    def iter_batches(self, first_step: int, rank: int, world_size: int, device: torch.device) -> Iterator[LoadedBatch]:
        """Yield the batches of process `rank` on `device`, from `first_step` on, without end."""
        dataset = self.dataset.to_device(device)

        def load_batch_for_step(step: int) -> LoadedBatch:
            indices = self.select_batch_clip_indices(step, rank, world_size)
            targets = None if self.targets is None else copy_to_device(self.targets[indices], device)
            return LoadedBatch(dataset.load_batch(indices, device), targets)

        if device.type == "cuda" and dataset is self.dataset:  # The clips stay in host memory.
            return _prefetch_batches(load_batch_for_step, first_step)
        return map(load_batch_for_step, itertools.count(first_step))


@lru_cache(1)
def _shuffle_indices(seed: int, epoch: int, clip_count: int) -> ndarray:
    return np.random.default_rng([seed, epoch]).permutation(clip_count)


def _prefetch_batches(load_step: Callable[[int], LoadedBatch], first_step: int) -> Iterator[LoadedBatch]:
    """Yield `load_step(step)` for each step, while a thread loads the next batch."""
    with ThreadPoolExecutor(1) as executor:
        pending = executor.submit(load_step, first_step)
        for next_step in itertools.count(first_step + 1):
            batch = pending.result()
            pending = executor.submit(load_step, next_step)
            yield batch
