"""Reader for AEDAT 3.1: a text header, then packets that each hold one type of event from one source."""

import os
import re
import struct
from collections.abc import Iterator
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .aedat_chips import find_chip
from .arrays import StreamOpeners
from .binary import read_text_header_lines
from .errors import InvalidFileError
from .stream import CHUNK_EVENTS, Events, EventStream

_PACKET_HEADER = struct.Struct("<HHIIIIII")
_POLARITY_PACKET_TYPE = 1
_COMPRESSED_TYPE_BIT = 0x8000
_EVENT_BYTES = 8


class _PolarityPacket(NamedTuple):
    source_id: int
    overflow_count: int  # of the 31-bit timestamps
    event_count: int


def _iterate_polarity_packets(file: BufferedReader, position: int) -> Iterator[_PolarityPacket]:
    """Yield each polarity packet from the byte `position` on, with `file` at the packet's first event."""
    file_bytes = file.seek(0, os.SEEK_END)
    while position < file_bytes:
        file.seek(position)
        if file_bytes - position < _PACKET_HEADER.size:
            raise InvalidFileError("it is cut off in a packet's header")
        header = _PACKET_HEADER.unpack(file.read(_PACKET_HEADER.size))
        packet_type, source_id, event_bytes, _, overflow_count, capacity, event_count, _ = header
        if packet_type & _COMPRESSED_TYPE_BIT:
            raise InvalidFileError("it has compressed packets, which are not supported; save it as AEDAT 4 in DV")
        position += _PACKET_HEADER.size + event_bytes * capacity
        if position > file_bytes:
            raise InvalidFileError(
                f"it is cut off or damaged: a packet runs {position - file_bytes} bytes past its end"
            )
        if packet_type != _POLARITY_PACKET_TYPE:
            continue
        if event_bytes != _EVENT_BYTES or event_count > capacity or overflow_count >> 20:
            raise InvalidFileError("a packet's header is damaged")
        yield _PolarityPacket(source_id, overflow_count, event_count)


def _decode_packets(path: str, data_offset: int, source_id: int) -> Iterator[Events]:
    with Path(path).open("rb") as file:
        for packet in _iterate_polarity_packets(file, data_offset):
            if packet.source_id != source_id:
                continue
            for start in range(0, packet.event_count, CHUNK_EVENTS):
                data = file.read(_EVENT_BYTES * min(CHUNK_EVENTS, packet.event_count - start))
                records = np.frombuffer(data, "<u4").reshape(-1, 2)
                addresses, ticks = records[records[:, 0] & 1 == 1].T  # Bit 0 marks a valid event.
                t = ticks.astype(np.int64) | packet.overflow_count << 31
                yield Events.from_xytp_columns(addresses >> 17, addresses >> 2 & 0x7FFF, t, addresses >> 1 & 1)


def list_aedat3_cameras(file: BufferedReader) -> StreamOpeners:
    """Return an opener for each source that has polarity packets. `file` is at its first byte."""
    chip_names = dict(re.findall(r"#Source (\d+): *(.*)", read_text_header_lines(file, b"#")))
    path = file.name
    data_offset = file.tell()

    def open_camera(source_id: int) -> EventStream:
        chip = find_chip(chip_names.get(str(source_id)) or next(iter(chip_names.values()), ""))
        return EventStream(_decode_packets(path, data_offset, source_id), chip.size if chip else None)

    source_ids = {packet.source_id for packet in _iterate_polarity_packets(file, data_offset)}
    return {f"camera{source_id}": partial(open_camera, source_id) for source_id in sorted(source_ids) or [0]}
