"""Replay of a recording as a camera's chunks."""

import time
from collections.abc import Generator, Iterable

from ..events.stream import Events
from .camera import SourceChunk

_MAX_CHUNK_EVENT_COUNT = 1 << 16
_REAL_TIME_CHUNK_US = 20_000
_MAX_PAUSE_S = 2.0  # a longer pause in a recording is shortened to this


def iterate_replay_chunks(chunks: Iterable[Events], is_real_time: bool) -> Generator[SourceChunk, None, None]:
    """Yield the sorted `chunks` in smaller ones: as fast as possible or, with `is_real_time`, at the recorded speed."""
    due_s = time.monotonic()
    previous_us = None
    for events in chunks:
        while len(events.t):
            count = min(len(events.t), _MAX_CHUNK_EVENT_COUNT)
            if is_real_time:
                count = min(count, int(events.t.searchsorted(events.t[0] + _REAL_TIME_CHUNK_US)))
                last_us = int(events.t[count - 1])
                due_s += 0 if previous_us is None else min((last_us - previous_us) / 1e6, _MAX_PAUSE_S)
                previous_us = last_us
                while (remaining_s := due_s - time.monotonic()) > 0:
                    time.sleep(min(remaining_s, _REAL_TIME_CHUNK_US / 1e6))
                    yield SourceChunk(None)
            yield SourceChunk(events.select_rows(slice(count)).to_structured_array())
            events = events.select_rows(slice(count, None))
