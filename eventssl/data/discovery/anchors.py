"""Anchors: hashes of short runs of events, by which a trimmed copy of a recording is aligned with its original.

An anchor is a row `(digest, time_us, hash)`: the digest of a file's events, the end of a run of about 16 events,
measured from the file's first event, and a rolling hash of that run. The hash covers pixels, polarities and time
differences. It is independent of the clock origin, the chunking and the order of simultaneous events.

A file is divided into time blocks, and the smallest hash of each block is its anchor, as in MinHash. Two files with
the same events therefore select mostly the same runs, wherever each file starts.
"""

import numba
import numpy as np
from numpy import ndarray

from ...events.stream import Events
from .statistics import hash_event

NO_ANCHORS = np.empty((0, 3), np.int64)
_RUN_EVENTS = 16  # each event shifts the 64-bit rolling hash by 4 bits
# The block length is a power of two. It doubles until the file has at most `_MIN_BLOCK_LIMIT` blocks or a block lasts
# 2 ** `_BLOCK_BITS` microseconds (33 ms), and then again only to keep to `_MAX_BLOCK_LIMIT` blocks.
_MIN_BLOCK_LIMIT = 16
_MAX_BLOCK_LIMIT = 1 << 15
_BLOCK_BITS = 15
_NO_HASH = np.iinfo(np.int64).max
# The indices of the sampler's state between chunks.
_EVENT_COUNT, _FIRST_US, _LAST_US, _ROLLING_HASH, _GROUP_HASH, _BITS = range(6)


@numba.njit(cache=True, nogil=True)
def _widen_blocks(blocks: ndarray, block_bits: int, time_us: int) -> int:
    """Merge pairs of `blocks` until `time_us` is within the block limit, and return the new `block_bits`."""
    while True:
        limit = _MIN_BLOCK_LIMIT if block_bits < _BLOCK_BITS else _MAX_BLOCK_LIMIT
        if time_us >> block_bits < limit:
            return block_bits
        for index in range(limit // 2):
            smaller = 2 * index + (blocks[2 * index + 1, 1] < blocks[2 * index, 1])
            blocks[index, 0] = blocks[smaller, 0]
            blocks[index, 1] = blocks[smaller, 1]
        blocks[limit // 2 : limit, 1] = _NO_HASH
        block_bits += 1


@numba.njit(cache=True, nogil=True)
def _update_block_minima(x: ndarray, y: ndarray, t: ndarray, p: ndarray, state: ndarray, blocks: ndarray) -> None:
    """Add sorted events to `blocks` [_MAX_BLOCK_LIMIT, 2], which holds each block's `(time_us, smallest hash)`."""
    if not state[_EVENT_COUNT]:
        state[_FIRST_US] = t[0]
        state[_LAST_US] = t[0]
    first_us = state[_FIRST_US]
    last_us = state[_LAST_US]
    rolling_hash = state[_ROLLING_HASH]
    group_hash = state[_GROUP_HASH]  # the sum over the events at `last_us`
    block_bits = _widen_blocks(blocks, state[_BITS], t[-1] - first_us)
    first_valid_index = _RUN_EVENTS - state[_EVENT_COUNT]
    for i in range(len(t)):
        delta_us = t[i] - last_us
        group_mask = -np.int64(delta_us != 0)  # all ones if a group ends; a branch on it would be mispredicted
        rolling_hash += group_hash & group_mask
        block = np.uint64(last_us - first_us >> block_bits) % np.uint64(_MAX_BLOCK_LIMIT)
        if (rolling_hash & group_mask | _NO_HASH & ~group_mask) < blocks[block, 1] and i > first_valid_index:
            blocks[block, 0] = last_us - first_us
            blocks[block, 1] = rolling_hash
        rolling_hash <<= 4
        group_hash &= ~group_mask
        group_hash += np.int64(hash_event(x[i], y[i], p[i])) + delta_us * 0x2545F4914F6CDD1D
        last_us = t[i]
    state[_EVENT_COUNT] += len(t)
    state[_LAST_US] = last_us
    state[_ROLLING_HASH] = rolling_hash
    state[_GROUP_HASH] = group_hash
    state[_BITS] = block_bits


@numba.njit(cache=True, nogil=True)
def _flush_block_minima(digest: int, state: ndarray, blocks: ndarray) -> ndarray:
    """Return the anchors [N, 3] in `blocks`, and reset `state` and `blocks`."""
    block_count = min((state[_LAST_US] - state[_FIRST_US] >> state[_BITS]) + 1, _MAX_BLOCK_LIMIT)
    anchors = np.empty((max(block_count, 0), 3), np.int64)
    anchor_count = 0
    for block in range(block_count):
        anchors[anchor_count, 0] = digest
        anchors[anchor_count, 1] = blocks[block, 0]
        anchors[anchor_count, 2] = blocks[block, 1]
        anchor_count += blocks[block, 1] != _NO_HASH
        blocks[block, 1] = _NO_HASH
    state[:] = 0
    return anchors[:anchor_count]


class AnchorSampler:
    """Selects the anchors of one source after another. It reuses a buffer, so each thread needs an instance."""

    def __init__(self) -> None:
        self._state = np.zeros(_BITS + 1, np.int64)
        self._blocks = np.full((_MAX_BLOCK_LIMIT, 2), _NO_HASH)

    def add_events(self, events: Events) -> None:
        """Add the source's next events, which must be non-empty and sorted by time."""
        _update_block_minima(*events, self._state, self._blocks)

    def flush_anchors(self, digest: int) -> ndarray:
        """Return the anchors [N, 3] of the source, whose events have `digest`, and start the next source."""
        return _flush_block_minima(digest, self._state, self._blocks)
