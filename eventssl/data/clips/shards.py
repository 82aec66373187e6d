"""The on-disk format of the frame cache: an index and a few immutable shards in one directory.

index.npz       each recording's key, statistics, anchors and diagnostics, the table of clips, and the list of shards
entries-N.bin   a shard: the sparse int32 entries of the clips that one update added
                (see `Framing.count_field_bit_width`)
about.json      the name and size that `eventssl cache list` shows

An update holds the directory's lock, writes one new shard, and then replaces the index atomically. A process that is
killed therefore leaves the previous index valid, and at most one unlisted shard, which the next process deletes.
"""

import json
import os
import sys
import threading
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from uuid import uuid4

import numpy as np
from numpy import ndarray

from ...console import log_info
from ...files import write_atomically, write_json
from ..cache_directory import METADATA_FILE, create_cache_directory
from ..discovery.anchors import NO_ANCHORS
from ..discovery.statistics import STATISTICS_DTYPE
from ..framing import Framing
from .store import CLIP_DTYPE, ClipStore

INDEX_FILE = "index.npz"
CORRUPTION_ERRORS = ValueError, KeyError, EOFError, FileNotFoundError, zipfile.BadZipFile
MAX_SHARDS = 16


class CacheIndex(NamedTuple):
    """Cached recordings. A recording has the same index in `keys`, `statistics` and `clips`."""

    keys: list[str]
    statistics: ndarray  # [recordings] of STATISTICS_DTYPE; zeros for a recording with a problem
    clips: ClipStore
    problems: dict[str, Any]  # by key, the JSON of the `Message` for a source that cannot be used
    decisions: dict[str, Any]  # the reader's decisions, under the key of each source's first recording
    anchors: ndarray = NO_ANCHORS  # [N, 3], of the recordings' sources

    def select_recordings(self, indices: list[int]) -> "CacheIndex":
        """Return the recordings at `indices`, re-indexed from 0 in that order."""
        keys = [self.keys[index] for index in indices]
        return CacheIndex(
            keys,
            self.statistics[indices],
            self.clips.select_recordings(np.array(indices, np.int64)),
            {key: self.problems[key] for key in keys if key in self.problems},
            {key: self.decisions[key] for key in keys if key in self.decisions},
            self.anchors[np.isin(self.anchors[:, 0], self.statistics["digest"][indices])],
        )

    def concatenate_with(self, other: "CacheIndex") -> "CacheIndex":
        """Return the recordings of both indices, without their shards, which `open_cache_index` maps."""
        table = np.append(self.clips.table, other.clips.table)
        table["recording"][len(self.clips) :] += len(self.keys)
        return CacheIndex(
            self.keys + other.keys,
            np.append(self.statistics, other.statistics),
            ClipStore(self.clips.framing, {}, table),
            self.problems | other.problems,
            self.decisions | other.decisions,
            np.concatenate([self.anchors, other.anchors[~np.isin(other.anchors[:, 0], self.statistics["digest"])]]),
        )


def _get_shard_path(directory: Path, shard_id: int) -> Path:
    return directory / f"entries-{shard_id}.bin"


def _get_shard_stamp(directory: Path, shard_id: int) -> list[int]:
    status = _get_shard_path(directory, shard_id).stat()
    return [shard_id, status.st_size, status.st_mtime_ns]


def _lock_shard(file: BinaryIO, exclusive: bool) -> None:
    """Take an advisory lock, which lasts while `file` is open or mapped. Raise `OSError` if another process has it.

    Deleting a mapped file is safe on a local disk, but on NFS it would crash a reader on another host.
    """
    if sys.platform != "win32":  # Windows itself refuses to delete a mapped file
        import fcntl

        fcntl.flock(file, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)


def _memory_map_shard(path: Path) -> ndarray:
    """Map a shard read-only. Linux refuses a copy-on-write mapping of a file that is larger than the memory."""
    if not path.stat().st_size:  # all of its clips are empty, and an empty file cannot be mapped
        return np.empty(0, np.int32)
    with path.open("rb") as file:
        with suppress(OSError):  # the file system has no such locks
            _lock_shard(file, exclusive=False)
        return np.asarray(np.memmap(file, np.int32, "r"))


def _delete_unlisted_shards(directory: Path, shard_ids: Collection[int]) -> None:
    for path in set(directory.glob("entries-[0-9]*.bin")) - {_get_shard_path(directory, i) for i in shard_ids}:
        with suppress(OSError):  # a process has it mapped, so a later call deletes it
            with path.open("rb+") as file:
                _lock_shard(file, exclusive=True)
            path.unlink()


def read_cache_index(directory: Path, framing: Framing) -> tuple[CacheIndex, list[list[int]]]:
    """Return the index without its shards, and the `[id, size, mtime_ns]` of each shard. This needs no lock."""
    with np.load(directory / INDEX_FILE) as arrays:
        keys, problems, decisions, shard_stamps = json.loads(arrays["metadata"].tobytes())
        clips = ClipStore(framing, {}, arrays["clips"])
        return CacheIndex(keys, arrays["statistics"], clips, problems, decisions, arrays["anchors"]), shard_stamps


def open_cache_index(directory: Path, framing: Framing) -> CacheIndex:
    """Map the cache in the locked `directory`, and delete unlisted shards. A missing or damaged cache is empty."""
    index = CacheIndex([], np.empty(0, STATISTICS_DTYPE), ClipStore(framing, {}, np.empty(0, CLIP_DTYPE)), {}, {})
    try:
        if (directory / INDEX_FILE).exists():
            stored, stamps = read_cache_index(directory, framing)
            if any(stamp != _get_shard_stamp(directory, stamp[0]) for stamp in stamps):
                raise ValueError("a shard has changed since it was written")
            shards = {shard_id: _memory_map_shard(_get_shard_path(directory, shard_id)) for shard_id, *_ in stamps}
            index = stored._replace(clips=replace(stored.clips, shards=shards))
    except CORRUPTION_ERRORS:
        log_info(f"The cache {directory} is damaged, so it is built again.")
    _delete_unlisted_shards(directory, index.clips.shards)
    return index


def write_cache_index(directory: Path, name: str, index: CacheIndex) -> None:
    """Atomically replace the index of the locked `directory`. The shards that it refers to must be complete."""
    stamps = [_get_shard_stamp(directory, shard_id) for shard_id in np.unique(index.clips.table["shard"]).tolist()]
    metadata = np.frombuffer(json.dumps([index.keys, index.problems, index.decisions, stamps]).encode(), np.uint8)
    with write_atomically(directory / INDEX_FILE) as path:
        np.savez(path, metadata=metadata, statistics=index.statistics, clips=index.clips.table, anchors=index.anchors)
    write_json(directory / METADATA_FILE, {"name": name, "recordings": len(index.keys)})


class ShardWriter:
    """Appends entries to a new shard, from any number of threads."""

    def __init__(self, file: BinaryIO, shard_id: int) -> None:
        self._file = file
        self._shard_id = shard_id
        self._lock = threading.Lock()
        self._entry_count = 0

    def append_sparse_counts(self, entries: ndarray) -> tuple[int, int, int]:
        """Write one clip's entries, and return its `(shard, offset, entry_count)`."""
        with self._lock:
            self._file.write(entries.data)
            self._entry_count += len(entries)
            return self._shard_id, self._entry_count - len(entries), len(entries)

    def compact_shards(self, index: CacheIndex) -> CacheIndex:
        """Copy clips from other shards into this one, and return `index` with their new locations.

        It empties every shard of which less than half is in use, which bounds the cache at twice its contents. At
        `MAX_SHARDS`, it also empties the smaller half of the shards.
        """
        clips = index.clips
        table = clips.table.copy()
        used = Counter({i: table["entry_count"][table["shard"] == i].sum() for i in clips.shards})
        kept_ids = [i for i, entry_count in used.most_common() if 2 * entry_count >= len(clips.shards[i])]
        if len(kept_ids) >= MAX_SHARDS:
            del kept_ids[MAX_SHARDS // 2 :]
        moved = np.flatnonzero(~np.isin(table["shard"], kept_ids))
        table[["shard", "offset", "entry_count"]][moved] = list(
            map(self.append_sparse_counts, clips.get_sparse_counts(moved))
        )
        return index._replace(clips=replace(clips, table=table))


@contextmanager
def create_shard(directory: Path) -> Iterator[ShardWriter]:
    """Write a new shard in the locked `directory`. It is synced to disk after the block, or deleted if that raises."""
    create_cache_directory(directory)
    shard_id = uuid4().int >> 65  # a positive int64 that is unique across caches, so their stores can be pooled
    path = _get_shard_path(directory, shard_id)
    try:
        with path.open("wb", 1 << 20) as file:
            yield ShardWriter(file, shard_id)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        path.unlink(missing_ok=True)
        raise
