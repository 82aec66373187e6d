from itertools import islice

import numpy as np
import pytest
import torch

from eventssl import EventSSLError
from eventssl.training.loader import BatchLoader, _prefetch_batches
from tests.training.datasets import InMemoryClipDataset


def make_indexed_dataset(clip_count):
    """Return a dataset in which every count of a clip equals the clip's index."""
    return InMemoryClipDataset(torch.arange(float(clip_count)).view(-1, 1, 1, 1, 1).expand(-1, 2, 2, 8, 8))


def test_ranks_get_disjoint_clips_that_cover_an_epoch():
    loader = BatchLoader(make_indexed_dataset(12), None, max_batch_size=4, seed=0)
    indices = [
        loader.select_batch_clip_indices(step, rank, 2) for step in range(loader.steps_per_epoch) for rank in range(2)
    ]
    assert sorted(np.concatenate(indices)) == list(range(12))


def test_batches_pair_clips_with_their_targets_and_resume_at_any_step():
    loader = BatchLoader(make_indexed_dataset(12), np.arange(12), max_batch_size=4, seed=0)
    batches = list(islice(loader.iter_batches(0, 0, 1, torch.device("cpu")), 5))
    assert all(batch.counts[:, 0, 0, 0, 0].tolist() == batch.targets.tolist() for batch in batches)
    assert next(loader.iter_batches(4, 0, 1, torch.device("cpu"))).counts.equal(batches[4].counts)


def test_every_fourth_clip_is_labelled_in_a_batch_with_pseudo_labels():
    loader = BatchLoader(make_indexed_dataset(20), np.arange(20), max_batch_size=8, seed=0, pseudo_labelled_count=15)
    assert (loader.select_batch_clip_indices(3, 0, 1) < 5).tolist() == [True, False, False, False] * 2


def test_prefetching_keeps_the_order_of_steps():
    assert list(islice(_prefetch_batches(lambda step: step, first_step=3), 4)) == [3, 4, 5, 6]


def test_loader_rejects_a_single_clip():
    with pytest.raises(EventSSLError, match="at least 2 clips, got 1"):
        BatchLoader(make_indexed_dataset(1), None, max_batch_size=4, seed=0)


def test_loader_rejects_a_batch_size_that_the_devices_do_not_divide():
    with pytest.raises(EventSSLError, match="a batch of 4 cannot be divided among 3 devices"):
        BatchLoader(make_indexed_dataset(12), None, max_batch_size=4, seed=0).select_batch_clip_indices(0, 0, 3)


def test_loader_rejects_targets_that_are_not_one_for_each_clip():
    with pytest.raises(ValueError, match="each of 12 clips, got 3"):
        BatchLoader(make_indexed_dataset(12), np.arange(3), max_batch_size=4, seed=0)
