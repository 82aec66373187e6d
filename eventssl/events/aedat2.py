"""Reader for AEDAT 2.0: a text header, then a big-endian 32-bit address and timestamp for each event."""

import os
import re
from collections.abc import Iterator
from functools import partial
from io import BufferedReader
from pathlib import Path

import numpy as np
from numpy import ndarray

from ..errors import Parameter
from .aedat_chips import (
    DAVIS_LAYOUT,
    DVS128_LAYOUT,
    DVS128_SIZE,
    DVS128_STEREO_LAYOUT,
    DVS640_LAYOUT,
    DVS640_SIZE,
    AddressLayout,
    find_chip,
)
from .arrays import StreamOpeners
from .binary import TimestampUnwrapper, read_binary_record_chunks, read_text_header_lines
from .errors import InvalidFileError
from .stream import Events, EventStream, Size, compute_max_outlier_count

_RECORD_BYTES = 8
_SAMPLE_BLOCK_COUNT = 16
_SAMPLE_BLOCK_RECORDS = 1024
_MIN_STEREO_PIXEL_COUNT = 256  # bit 15 marks a second camera, and not sync words, if this many addresses have it
_DAVIS_UNUSED_BITS = 0x3F0  # zero in a DAVIS's events, unless it leaves ADC bits there and in the camera field
_FIXED_SIZES = {DVS128_LAYOUT: DVS128_SIZE, DVS128_STEREO_LAYOUT: DVS128_SIZE, DVS640_LAYOUT: DVS640_SIZE}
_STEREO_CAMERA_NAMES = "left", "right"


def _sample_addresses(file: BufferedReader) -> ndarray:
    """Return the int32 addresses of evenly spaced blocks of records. `file` is at the first record."""
    data_offset = file.tell()
    record_count = (file.seek(0, os.SEEK_END) - data_offset) // _RECORD_BYTES
    blocks = []
    for start in range(0, record_count, max(record_count // _SAMPLE_BLOCK_COUNT, _SAMPLE_BLOCK_RECORDS)):
        file.seek(data_offset + start * _RECORD_BYTES)
        blocks.append(file.read(min(_SAMPLE_BLOCK_RECORDS, record_count - start) * _RECORD_BYTES))
    return np.frombuffer(b"".join(blocks), ">i4")[::2].astype(np.int32)


def _is_rare(values: ndarray) -> bool:
    """Return whether so few `values` are non-zero that they are outliers."""
    return bool(np.count_nonzero(values) <= compute_max_outlier_count(len(values)))


def _infer_address_layout(addresses: ndarray) -> AddressLayout:
    """Return the layout that the address bits in use show, for a file whose header names no known chip."""
    if _is_rare(addresses >> 16):
        is_stereo = len(np.unique(addresses[addresses >> 15 == 1])) >= _MIN_STEREO_PIXEL_COUNT
        return DVS128_STEREO_LAYOUT if is_stereo else DVS128_LAYOUT
    addresses = addresses[addresses >= 0]
    if _is_rare(addresses & _DAVIS_UNUSED_BITS):
        return DAVIS_LAYOUT
    if _is_rare(addresses >> 16 & 0xFF):  # Only the camera index is above bit 15.
        return DVS128_LAYOUT
    return DVS640_LAYOUT if _is_rare(addresses >> 21) else DAVIS_LAYOUT


def _resolve_unknown_chip_size(chip_name: str, layout: AddressLayout, configured_size: Size | None) -> Size:
    """Return the sensor size for an inferred `layout`. For a named chip, `configured_size` must confirm it."""
    fixed_size = _FIXED_SIZES.get(layout)
    if fixed_size is None and configured_size is None:
        raise InvalidFileError(
            "its header names no known chip; give the sensor's size, as in ", Parameter("sensor", "346x260")
        )
    if fixed_size and chip_name and configured_size != fixed_size:
        raise InvalidFileError(
            f"the addresses of its chip, {chip_name[:80]}, are not supported. If they are those of a "
            f"DVS{fixed_size[0]}, confirm that with ",
            Parameter("sensor", "{}x{}".format(*fixed_size)),
        )
    size = fixed_size or configured_size
    assert size
    return size


def _read_event_records(path: str, data_offset: int, layout: AddressLayout) -> Iterator[tuple[ndarray, ndarray]]:
    """Yield the int32 addresses and the uint32 timestamps of the records that are events."""
    with Path(path).open("rb") as file:
        file.seek(data_offset)
        for records in read_binary_record_chunks(file, ">u4", 2):
            addresses, ticks = records.T.astype(np.uint32, order="C")
            addresses = addresses.view(np.int32)
            non_event_bits = addresses & layout.non_event_mask
            if non_event_bits.any():
                is_event = non_event_bits == 0
                addresses, ticks = addresses[is_event], ticks[is_event]
            yield addresses, ticks


def _find_camera_indices(path: str, data_offset: int, layout: AddressLayout, sample: ndarray) -> list[int]:
    """Return the indices of the multiplexed cameras. Only a file whose `sample` shows several is read in full."""
    sample_indices = layout.camera.extract_values(sample[sample & layout.non_event_mask == 0])
    if len(np.unique(sample_indices)) < 2:
        return []
    counts = np.zeros(1 << layout.camera.bit_count, np.int64)
    for addresses, _ in _read_event_records(path, data_offset, layout):
        counts += np.bincount(layout.camera.extract_values(addresses), minlength=len(counts))
    return np.flatnonzero(counts > compute_max_outlier_count(int(counts.sum()))).tolist()


def _decode_records(
    records: Iterator[tuple[ndarray, ndarray]], layout: AddressLayout, size: Size, camera_index: int | None
) -> Iterator[Events]:
    """Yield the events of the camera `camera_index`, or of the only camera if that is None."""
    unwrap_counter = TimestampUnwrapper(32)
    for addresses, ticks in records:
        camera_indices = layout.camera.extract_values(addresses)
        if camera_index is not None:
            is_selected = camera_indices == camera_index
            addresses, ticks = addresses[is_selected], ticks[is_selected]
        elif camera_indices.any() and not _is_rare(camera_indices != np.bincount(camera_indices).argmax()):
            raise InvalidFileError("a second camera's events appear in a short part of it; cut that part out in jAER")
        x = layout.x.extract_values(addresses)
        y = layout.y.extract_values(addresses)
        if layout.is_mirrored:
            x = size[0] - 1 - x
            y = size[1] - 1 - y
        is_on = layout.p.extract_values(addresses) == layout.on_value
        yield Events.from_xytp_columns(x, y, unwrap_counter(ticks), is_on)


def list_aedat2_cameras(file: BufferedReader, configured_size: Size | None) -> StreamOpeners:
    """Return an opener for each camera.

    Args:
        file: at its first byte.
        configured_size: the `sensor` setting. Only the openers need it, if the header names no known chip.
    """
    chip_match = re.search(r"# AEChip: *(\S*)", read_text_header_lines(file, b"#"))
    chip_name = chip_match[1].rpartition(".")[2] if chip_match else ""
    if re.match("davis.*stereo", chip_name, re.IGNORECASE):
        raise InvalidFileError(f"jAER's {chip_name} overwrites a bit of x with the camera index, so x is lost")
    path = file.name
    data_offset = file.tell()
    sample = _sample_addresses(file)
    chip = find_chip(chip_name)
    layout = chip.layout if chip else _infer_address_layout(sample)
    if layout.camera == DAVIS_LAYOUT.camera:
        event_addresses = sample[sample & layout.non_event_mask == 0]
        if not _is_rare(event_addresses & _DAVIS_UNUSED_BITS):
            layout = layout._replace(camera=layout.camera._replace(bit_count=0))

    def open_camera(camera_index: int | None) -> EventStream:
        size = chip.size if chip else _resolve_unknown_chip_size(chip_name, layout, configured_size)
        chunks = _decode_records(_read_event_records(path, data_offset, layout), layout, size, camera_index)
        return EventStream(chunks, size if chip or layout == DVS640_LAYOUT else None)

    camera_indices = _find_camera_indices(path, data_offset, layout, sample)
    if len(camera_indices) < 2:
        return {"": partial(open_camera, None)}
    is_stereo = layout == DVS128_STEREO_LAYOUT
    return {
        _STEREO_CAMERA_NAMES[index] if is_stereo else f"camera{index}": partial(open_camera, index)
        for index in camera_indices
    }
