import multiprocessing
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import eventssl
from eventssl.data.clips import cache, shards
from eventssl.data.framing import Framing
from tests import factories
from tests.data.clips.helpers import load_all_frames, load_cached_clips, load_cached_frames

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, sparse files and /proc")


def list_shards(cache_root):
    return sorted(cache_root.glob("*/entries-*.bin"))


def start_process(target, *arguments):
    process = multiprocessing.get_context("fork").Process(target=target, args=arguments)
    process.start()
    return process


@pytest.mark.parametrize("pattern", ["entries-*.bin", "index.npz", "about.json"])
def test_damaged_cache_gives_the_same_frames(recordings, cache_root, pattern):
    expected = load_cached_frames(recordings)
    [path] = cache_root.glob(f"*/{pattern}")
    path.write_bytes(path.read_bytes()[:20])
    assert np.array_equal(load_cached_frames(recordings), expected)
    assert len(list_shards(cache_root)) == 1


def test_compaction_bounds_the_shard_count_without_framing(recordings, cache_root, framed_sources, monkeypatch):
    monkeypatch.setattr(shards, "MAX_SHARDS", 3)
    expected = []
    for recording in recordings:
        expected.append(load_cached_frames([recording]))
        assert len(list_shards(cache_root)) <= 3
    assert np.array_equal(load_cached_frames(recordings), np.concatenate(expected))
    assert len(framed_sources) == 6


def test_stale_entries_never_exceed_half_of_the_cache(recordings, cache_root):
    expected = load_cached_frames(recordings)
    [initial_bytes] = [path.stat().st_size for path in list_shards(cache_root)]
    for changed_count in (5, 4, 3, 2, 1, 6):
        for recording in recordings[:changed_count]:
            os.utime(recording.source, ns=(changed_count, changed_count))
        assert np.array_equal(load_cached_frames(recordings), expected)
        assert sum(path.stat().st_size for path in list_shards(cache_root)) <= 2 * initial_bytes
    assert [path.stat().st_size for path in list_shards(cache_root)] == [initial_bytes]


def test_stale_shard_is_kept_while_it_is_mapped(recordings, cache_root):
    clips = load_cached_clips(recordings[:1])
    os.utime(recordings[0].source, ns=(1, 1))
    assert np.array_equal(load_cached_frames(recordings[:1]), load_all_frames(clips))
    assert len(list_shards(cache_root)) == 2
    del clips
    load_cached_clips(recordings[:1])
    assert len(list_shards(cache_root)) == 1


@linux_only
def test_killed_update_leaves_the_previous_cache_valid(recordings, cache_root, framed_sources):
    def update_until_killed():
        cache.write_cache_index = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        load_cached_clips(recordings)

    expected = load_cached_frames(recordings[:4])
    process = start_process(update_until_killed)
    process.join()
    assert (process.exitcode, len(list_shards(cache_root))) == (-signal.SIGKILL, 2)
    assert np.array_equal(load_cached_frames(recordings[:4]), expected)
    assert (len(framed_sources), len(list_shards(cache_root))) == (4, 1)
    assert load_cached_frames(recordings).sum() == 6 * 500


@linux_only
def test_concurrent_processes_keep_each_others_recordings(recordings, framed_sources):
    load_cached_clips(recordings[:1])  # compile before forking
    processes = [start_process(load_cached_clips, recordings[index : index + 2]) for index in range(5)]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 5
    assert load_cached_frames(recordings).sum((1, 2, 3, 4)).tolist() == [500] * 6
    assert len(framed_sources) == 1


@linux_only
def test_shards_are_mapped_read_only_and_shared(recordings, cache_root):
    clips = load_cached_clips(recordings)
    assert [shard.flags.writeable for shard in clips.shards.values()] == [False]
    mappings = Path("/proc/self/maps").read_text().splitlines()
    assert [line.split()[1] for line in mappings if str(cache_root) in line] == ["r--s"]


@linux_only
def test_training_runs_from_a_cache_larger_than_memory(cache_root, framed_sources, tmp_path):
    data = factories.write_class_directories(tmp_path / "data", 5)
    eventssl.pretrain(data, recipe="debug")
    framed_sources.clear()

    # Extend the shard, as a sparse file, to twice the memory and swap space. A copy-on-write mapping of it would fail.
    memory = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    shard_bytes = 2 * 1024 * (int(memory["MemTotal:"]) + int(memory["SwapTotal:"]))
    [path] = list_shards(cache_root)
    index, _ = shards.read_cache_index(path.parent, Framing())
    os.truncate(path, shard_bytes)
    shards.write_cache_index(path.parent, "data", index)

    assert eventssl.pretrain(data, recipe="debug")["steps"] > 0
    assert (framed_sources, path.stat().st_size) == ([], shard_bytes)
    path.unlink()
