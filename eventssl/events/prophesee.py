"""Prophesee's formats: a reader and a writer of `.dat`, and a reader of `.raw` in EVT2, EVT2.1 or EVT3."""

import re
from collections.abc import Iterable, Iterator
from io import BufferedReader
from pathlib import Path

import numba
import numpy as np
from numpy import ndarray

from . import evt2, evt3
from .binary import TimestampUnwrapper, peek_first_item, read_binary_record_chunks, read_text_header_lines
from .errors import InvalidFileError, NotEventDataError, UnrecognisedFormatError
from .sensor_metadata import assign_fitting_sensor_size, parse_sensor_size_text
from .stream import Events, EventStream, FileReadDiagnostics, ReadingSettings, Size

_DAT_CONTRAST_EVENT_TYPES = (0, 12)
_DAT_WRITTEN_RECORD_FORMAT = bytes([12, 8])  # the type of contrast events, and the size of a record
# What a RAW header's `system_ID` implies in OpenEB, as (EVT version, sensor size): system IDs.
_SYSTEM_IDS = {
    ("2.0", (640, 480)): (0x15, 0x17, 0x19, 0x1C, 0x1D, 0x21, 0x22, 0x23, 0x29, 0x97, 0x99, 0xA1, 0xA2),
    ("2.0", (1280, 720)): (0x1A, 0x1F, 0x27),
    ("3.0", (640, 480)): (0x28,),
    ("3.0", (1280, 720)): (0x1E, 0x2E, 0x30, 0x31, 0x32),
}
_SYSTEM_DEFAULTS = {system_id: defaults for defaults, system_ids in _SYSTEM_IDS.items() for system_id in system_ids}
_FIRST_LITTLE_ENDIAN_SYSTEM_ID = 0x37  # earlier systems send the halves of an EVT2.1 record in the legacy order


@numba.njit(cache=True, nogil=True)
def _decode_dat_addresses(records: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """Return the columns x, y and p of uint32 `records` [n, 2], whose fields are the timestamp and the address."""
    x = np.empty(len(records), np.int32)
    y = np.empty(len(records), np.int32)
    p = np.empty(len(records), np.int8)
    for i in range(len(records)):
        address = records[i, 1]
        x[i] = address & 0x3FFF
        y[i] = address >> 14 & 0x3FFF
        p[i] = address >> 28 != 0
    return x, y, p


def _decode_dat_records(file: BufferedReader) -> Iterator[Events]:
    unwrap_counter = TimestampUnwrapper(32)
    for records in read_binary_record_chunks(file, "<u4", 2):
        x, y, p = _decode_dat_addresses(records)
        yield Events(x, y, unwrap_counter(records[:, 0]), p)


def read_prophesee_dat(file: BufferedReader, reading: ReadingSettings) -> EventStream:
    header = read_text_header_lines(file, b"%").lower()
    record_format = file.read(2)
    if not header or len(record_format) < 2:
        raise UnrecognisedFormatError("it lacks a whole Prophesee DAT header; it is cut off, or in another format")
    record_type, record_bytes = record_format
    if record_type not in _DAT_CONTRAST_EVENT_TYPES or record_bytes != 8:
        raise NotEventDataError(
            f"it holds DAT records of type {record_type} and {record_bytes} bytes, not contrast events"
        )
    if "% version 1" in header:
        raise InvalidFileError(
            "DAT version 1 is not supported; convert it with `faery input file OLD output file NEW.es`"
        )
    return EventStream(_decode_dat_records(file), parse_sensor_size_text(header))


def write_prophesee_dat(path: Path, chunks: Iterable[Events], sensor_size: Size, comment: str) -> int:
    """Write sorted events under a header with a one-line `comment`, and return their number. Times wrap at 32 bits."""
    width, height = sensor_size
    event_count = 0
    with path.open("wb") as file:
        file.write(
            f"% {comment}\n% Version 2\n% Width {width}\n% Height {height}\n".encode() + _DAT_WRITTEN_RECORD_FORMAT
        )
        for events in chunks:
            addresses = events.x | events.y << 14 | events.p.astype(np.int32) << 28
            file.write(np.column_stack([events.t, addresses]).astype("<u4").tobytes())
            event_count += len(addresses)
    return event_count


def _parse_system_id(header: str) -> int | None:
    """Return the header's `system_ID`, unless it names another integrator than Prophesee, which has its own IDs."""
    system_id = re.search(r"% system_id (0x[0-9a-f]{1,8}|\d{1,10})\b", header)
    if not system_id or set(re.findall(r"integrator_name (\S+)", header)) - {"prophesee"}:
        return None
    return int(system_id[1], 16 if "x" in system_id[1] else 10)


def _parse_evt_version(header: str) -> str | None:
    """Return a version such as "2.1" from the `format` line, or else from the older `evt` line."""
    format_name = re.search(r"% format ([\w.-]{1,32})", header)
    if format_name and not re.match(r"evt\d", format_name[1]):
        raise InvalidFileError(f"its format is {format_name[1].upper()}; only EVT2, EVT2.1 and EVT3 are supported")
    version = re.search(r"% format evt(\d)\.?(\d?)" if format_name else r"% evt (\d)\.?(\d?)", header)
    return f"{version[1]}.{version[2] or 0}" if version else None


def _resolve_evt21_word_field(header: str, system_id: int | None, first_block: ndarray | None) -> int:
    """Return the field of an EVT2.1 record that holds the word: 0 in the legacy order, and 1 in little-endian order."""
    endianness = re.search(r"endianness[ =](\w+)", header)
    if endianness:
        return 0 if endianness[1] == "legacy" else 1
    if system_id:
        return 0 if system_id < _FIRST_LITTLE_ENDIAN_SYSTEM_ID else 1
    return 1 if first_block is None else evt2.infer_evt21_word_field(first_block)


def read_prophesee_raw(file: BufferedReader, reading: ReadingSettings) -> EventStream:
    header = read_text_header_lines(file, b"%").lower()
    system_id = _parse_system_id(header)
    system_version, system_sensor_size = _SYSTEM_DEFAULTS.get(system_id or 0, (None, None))
    diagnostics = FileReadDiagnostics()
    match _parse_evt_version(header) or system_version:
        case "2.0":
            chunks = evt2.decode_evt2_blocks(read_binary_record_chunks(file, "<u4", 1), diagnostics)
        case "2.1":
            first_block, blocks = peek_first_item(read_binary_record_chunks(file, "<u4", 2))
            word_field = _resolve_evt21_word_field(header, system_id, first_block)
            chunks = evt2.decode_evt2_blocks(blocks, diagnostics, word_field)
        case "3.0":
            chunks = evt3.decode_evt3_blocks(read_binary_record_chunks(file, "<u2", 1), diagnostics)
        case None:
            raise UnrecognisedFormatError(
                "its header does not say whether it is EVT2, EVT2.1 or EVT3; "
                "put a first line such as `% evt 2.0` before it"
            )
        case version:
            raise InvalidFileError(
                f"EVT{version} is not supported; convert it with Metavision's `metavision_file_to_dat`"
            )
    stream = EventStream(chunks, parse_sensor_size_text(header), diagnostics)
    # A converter may copy a camera's header, so the system's sensor applies only if the events fit it.
    return assign_fitting_sensor_size(stream, [system_sensor_size] if system_sensor_size else [])
