"""Reader for AEDAT 4: a FlatBuffers header that declares streams in XML, then compressed packets of those streams.

The `aedat` and `faery` packages reject a file that declares an unknown stream type, such as dv-processing's poses.
"""

import os
import struct
import sys
from collections.abc import Iterator
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from lz4.frame import LZ4FrameDecompressor

from .arrays import StreamOpeners
from .errors import InvalidFileError
from .stream import Events, EventStream, Size

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_SIGNATURE_BYTES = len(b"#!AER-DAT4.0\r\n")
_PACKET_HEADER = struct.Struct("<iI")  # the stream's ID and the payload's size
_MAX_HEADER_BYTES = 16 << 20
_MAX_PACKET_BYTES = 256 << 20  # after decompression: 16 million events. DV writes packets of a few milliseconds
_BLOCK_BYTES = 4 << 20  # decompressed at a time
_CODECS = None, "lz4", "lz4", "zstd", "zstd"  # by the header's compression value
_EVENT_DTYPE = np.dtype([("t", "<i8"), ("x", "<i2"), ("y", "<i2"), ("on", "u1")], align=True)


class _FileHeader(NamedTuple):
    codec: str | None
    packet_range: tuple[int, int]  # the byte offsets of the first packet and of the end of the last
    description: bytes  # XML


class _EventStreamInfo(NamedTuple):
    camera_name: str
    output_name: str
    sensor_size: Size


def _unpack_integer(buffer: bytes, format_code: str, offset: int) -> int:
    if not 0 <= offset <= len(buffer) - struct.calcsize(f"<{format_code}"):
        raise InvalidFileError(f"it is damaged: the offset {offset} is outside a {len(buffer)}-byte FlatBuffer")
    return struct.unpack_from(f"<{format_code}", buffer, offset)[0]


def _find_root_field(buffer: bytes, field_index: int) -> int | None:
    """Return the offset of a field of a size-prefixed FlatBuffer's root table, or None if it has its default value."""
    table_offset = 4 + _unpack_integer(buffer, "I", 4)
    vtable_offset = table_offset - _unpack_integer(buffer, "i", table_offset)
    entry_offset = 4 + 2 * field_index
    if entry_offset >= _unpack_integer(buffer, "H", vtable_offset):
        return None
    field_offset = _unpack_integer(buffer, "H", vtable_offset + entry_offset)
    return table_offset + field_offset if field_offset else None


def _read_root_scalar(buffer: bytes, field_index: int, format_code: str, default: int) -> int:
    offset = _find_root_field(buffer, field_index)
    return default if offset is None else _unpack_integer(buffer, format_code, offset)


def _read_root_vector(buffer: bytes, field_index: int, item_bytes: int) -> memoryview:
    """Return the bytes of a vector of structs or of a string."""
    offset = _find_root_field(buffer, field_index)
    if offset is None:
        return memoryview(b"")
    offset += _unpack_integer(buffer, "I", offset)
    end_offset = offset + 4 + _unpack_integer(buffer, "I", offset) * item_bytes
    if end_offset > len(buffer):
        raise InvalidFileError(f"it is damaged: a vector runs {end_offset - len(buffer)} bytes past its FlatBuffer")
    return memoryview(buffer)[offset + 4 : end_offset]


def _read_file_header(file: BufferedReader) -> _FileHeader:
    file_bytes = file.seek(0, os.SEEK_END)
    file.seek(_SIGNATURE_BYTES)
    size_prefix = file.read(4)
    header_bytes = int.from_bytes(size_prefix, "little")
    if not 0 < header_bytes <= min(_MAX_HEADER_BYTES, file_bytes - file.tell()):
        raise InvalidFileError(f"it is cut off or damaged: its header claims {header_bytes} bytes")
    buffer = size_prefix + file.read(header_bytes)
    compression = _read_root_scalar(buffer, 0, "I", 0)
    if compression >= len(_CODECS):
        raise InvalidFileError(f"its header gives the unknown compression type {compression}")
    data_table_offset = _read_root_scalar(buffer, 1, "q", -1)  # -1 if the writer was not closed
    end_offset = file_bytes if data_table_offset == -1 else data_table_offset
    if not file.tell() <= end_offset <= file_bytes:
        raise InvalidFileError(f"it is cut off or damaged: its packets end at byte {end_offset} of {file_bytes}")
    return _FileHeader(_CODECS[compression], (file.tell(), end_offset), bytes(_read_root_vector(buffer, 2, 1)))


def _parse_event_streams(description: bytes) -> dict[int, _EventStreamInfo]:
    """Return the event streams that the XML `description` declares, by ID."""
    streams = {}
    try:
        for node in ElementTree.fromstring(description).iterfind("node[@name='outInfo']/node"):
            elements = [*node.iterfind("attr"), *node.iterfind("node[@name='info']/attr")]
            values = {element.get("key"): (element.text or "").strip() for element in elements}
            if values.get("typeIdentifier") == "EVTS":
                size = int(values["sizeX"]), int(values["sizeY"])
                streams[int(node.attrib["name"])] = _EventStreamInfo(
                    values.get("source", ""), values.get("originalOutputName", ""), size
                )
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InvalidFileError(f"its header's description of the streams is damaged ({error})") from None
    return streams


def _iterate_packets(file: BufferedReader, header: _FileHeader) -> Iterator[tuple[int, int]]:
    """Yield `(stream_id, payload_bytes)` for each packet, with `file` at its payload."""
    position, end_offset = header.packet_range
    while position < end_offset:
        file.seek(position)
        if end_offset - position < _PACKET_HEADER.size:
            raise InvalidFileError("it is cut off in a packet's header")
        stream_id, payload_bytes = _PACKET_HEADER.unpack(file.read(_PACKET_HEADER.size))
        position += _PACKET_HEADER.size + payload_bytes
        if position > end_offset:
            raise InvalidFileError(
                f"it is cut off or damaged: a packet runs {position - end_offset} bytes past its end"
            )
        yield stream_id, payload_bytes


def _decompress_packet(payload: bytes, codec: str | None) -> bytes:
    if codec is None:
        return payload
    decompressor = LZ4FrameDecompressor() if codec == "lz4" else zstd.ZstdDecompressor()
    try:
        blocks = [decompressor.decompress(payload, _BLOCK_BYTES)]
        while not decompressor.eof and blocks[-1]:
            if len(blocks) * _BLOCK_BYTES >= _MAX_PACKET_BYTES:
                raise InvalidFileError(f"a packet exceeds {_MAX_PACKET_BYTES >> 20} MiB after decompression")
            blocks.append(decompressor.decompress(b"", _BLOCK_BYTES))
    except (RuntimeError, zstd.ZstdError) as error:
        raise InvalidFileError(f"a packet's {codec} data is damaged ({error})") from None
    if not decompressor.eof:
        raise InvalidFileError(f"a packet's {codec} data is cut off")
    return b"".join(blocks)


def _decode_packets(path: str, header: _FileHeader, selected_id: int) -> Iterator[Events]:
    with Path(path).open("rb") as file:
        for stream_id, payload_bytes in _iterate_packets(file, header):
            if stream_id != selected_id:
                continue
            buffer = _decompress_packet(file.read(payload_bytes), header.codec)
            if buffer[8:12] != b"EVTS":
                raise InvalidFileError(f"a packet of its event stream has the type {buffer[8:12]!r}, not EVTS")
            array = np.frombuffer(_read_root_vector(buffer, 0, _EVENT_DTYPE.itemsize), _EVENT_DTYPE)
            t = array["t"].copy()
            if len(t) and not -(1 << 62) < t.min() <= t.max() < 1 << 62:
                raise InvalidFileError("it is damaged: a timestamp exceeds 2^62 microseconds")
            yield Events.from_xytp_columns(array["x"], array["y"], t, array["on"] != 0)


def _choose_stream_names(streams: dict[int, _EventStreamInfo]) -> list[str]:
    """Return the cameras' names if they are distinct, or else the outputs' names, or else names made from the IDs."""
    for names in ([info.camera_name for info in streams.values()], [info.output_name for info in streams.values()]):
        if all(names) and len(set(names)) == len(names):
            return names
    return [f"camera{stream_id}" for stream_id in streams]


def list_aedat4_cameras(file: BufferedReader) -> StreamOpeners:
    """Return an opener for each event stream that has packets. Streams of all other types are skipped."""
    path = file.name
    header = _read_file_header(file)
    streams = _parse_event_streams(header.description)
    if not streams:
        raise InvalidFileError("it declares no event stream")
    if len(streams) > 1:
        used_ids = {stream_id for stream_id, _ in _iterate_packets(file, header)}
        streams = {stream_id: info for stream_id, info in streams.items() if stream_id in used_ids} or streams

    def open_camera(stream_id: int) -> EventStream:
        return EventStream(_decode_packets(path, header, stream_id), streams[stream_id].sensor_size)

    names = _choose_stream_names(streams)
    return {name: partial(open_camera, stream_id) for name, stream_id in zip(names, streams, strict=True)}
