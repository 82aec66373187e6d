from types import SimpleNamespace

import numpy as np
import pytest
import torch

from eventssl.data.clips import store
from eventssl.data.clips.store import CLIP_DTYPE, ClipStore
from eventssl.data.framing import Framing
from tests.data.clips.helpers import load_all_frames, load_cached_clips


@pytest.fixture
def two_shard_clips(recordings):
    load_cached_clips(recordings[::2])
    clips = load_cached_clips(recordings)
    assert len(clips.shards) == 2
    return clips


@pytest.mark.parametrize("merge_factor", [1, 3])
def test_torch_scatter_equals_cpu_kernel(merge_factor):
    entries = torch.randint(6 * 10 << 4, (500,), dtype=torch.int32)
    entry_counts = torch.tensor([0, 200, 0, 300])
    layout = store._SparseCountLayout(4, 10, merge_factor)
    actual, expected = torch.zeros(2, 4, 60 // merge_factor)
    store._scatter_sparse_counts(entries, entry_counts, layout, actual)
    store._scatter_sparse_counts_on_cpu(entries.numpy(), entry_counts.numpy(), layout, expected.numpy())
    assert actual.equal(expected)
    assert actual.sum() == (entries % 16 + 1).sum()


def test_load_batch_on_an_accelerator_reads_no_value_on_the_host(two_shard_clips):
    """A meta tensor has no values, so any operation that would synchronise with the host raises."""
    batch = two_shard_clips.load_batch(np.array([5, 0, 3]), torch.device("meta"))
    assert (batch.shape, batch.device.type) == ((3, 40, 2, 8, 8), "meta")


def test_to_device_uploads_only_the_selected_clips(two_shard_clips, monkeypatch):
    clips = two_shard_clips.select_clips(np.array([4, 1, 2]))
    required_bytes = 4 * clips.table["entry_count"].sum()
    allocate = torch.empty
    monkeypatch.setattr(torch, "empty", lambda size, dtype, device: allocate(size, dtype=dtype))
    monkeypatch.setattr(store, "_CLIPS_PER_UPLOAD", 2)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (4 * required_bytes, 0))
    resident = clips.to_device(torch.device("cuda"))
    assert [shard.nbytes for shard in resident.shards.values()] == [required_bytes]
    assert np.array_equal(load_all_frames(resident), load_all_frames(clips))

    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (4 * required_bytes - 1, 0))
    assert clips.to_device(torch.device("cuda")) is clips
    assert clips.to_device(torch.device("cpu")) is clips


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("is_resident", [False, True])
def test_cuda_batch_equals_cpu_batch(two_shard_clips, is_resident):
    device = torch.device("cuda")
    clips = two_shard_clips.to_device(device) if is_resident else two_shard_clips
    indices = np.array([5, 0, 3, 3])
    assert clips.load_batch(indices, device).cpu().equal(two_shard_clips.load_batch(indices))


def test_from_stores_offsets_recording_indices(two_shard_clips):
    pooled = ClipStore.from_stores([two_shard_clips.select_clips(np.array([3, 2])), two_shard_clips])
    assert pooled.table["recording"].tolist() == list(range(8))
    assert np.array_equal(load_all_frames(pooled), load_all_frames(two_shard_clips)[[3, 2, *range(6)]])


def test_inference_batch_size_follows_the_gpu_memory(monkeypatch):
    clips = ClipStore(Framing(steps=10, size=48), {}, np.zeros(1000, CLIP_DTYPE))
    bytes_per_clip = 10 * 48 * 48 * 2300  # of ResNet-19

    def measure_batch_bytes(memory_gb):
        properties = SimpleNamespace(total_memory=memory_gb * 10**9)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: properties)
        return bytes_per_clip * len(next(clips.iterate_batch_indices(torch.device("cuda"))))

    assert measure_batch_bytes(16) < 8e9 < measure_batch_bytes(80)
