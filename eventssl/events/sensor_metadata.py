"""Find the sensor's size in a file's metadata: a text header, attributes, or small arrays beside the events."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .binary import peek_first_item
from .column_names import split_name_into_words
from .stream import MAX_SIDE, EventStream, Size, compute_max_outlier_count

_GEOMETRY_FIELD = re.compile(r"geometry (\d{1,12})x(\d{1,12})")
_WIDTH_FIELD = re.compile(r"(?:% |;)width[ =](\d{1,12})")
_HEIGHT_FIELD = re.compile(r"(?:% |;)height[ =](\d{1,12})")
_METADATA_NAME = re.compile(
    r"(?:sensor|camera|dvs|events?)?(?:(?P<width>width|sizex)|(?P<height>height|sizey)|(?P<pair>resolution|geometry))"
    r"|(?P<sensor_pair>sensor(?:size|shape))"
)


def parse_sensor_size_text(header: str) -> Size | None:
    """Return the size that a lower-case Prophesee header states."""
    geometry = _GEOMETRY_FIELD.search(header)
    if geometry:
        return int(geometry[1]), int(geometry[2])
    width = _WIDTH_FIELD.search(header)
    height = _HEIGHT_FIELD.search(header)
    return (int(width[1]), int(height[1])) if width and height else None


def get_sensor_metadata_role(name: str) -> str | None:
    """Return "width", "height" or "pair" if an attribute or array called `name` gives that part of a sensor's size."""
    match = _METADATA_NAME.fullmatch("".join(split_name_into_words(name)))
    return match.lastgroup.removeprefix("sensor_") if match and match.lastgroup else None


def _parse_side_lengths(value: Any) -> list[int]:
    """Return the integers in a number, a short array or a text such as `640x480`, or [] if one is not a side length."""
    array = np.ravel(value)
    if array.size == 1 and array.dtype.kind in "OSU":
        array = np.array(re.findall(r"-?\d+\.?\d*", str(array[0])[:64]), float)
    if array.size > 3 or array.dtype.kind not in "iuf":
        return []
    is_valid = (array >= 1) & (array <= MAX_SIDE) & (array == np.floor(array))
    return array.astype(int).tolist() if is_valid.all() else []


def list_sensor_size_candidates(metadata: Mapping[str, Any]) -> list[Size]:
    """Return the sizes that `metadata`, a mapping of names to values, may state. The most likely comes first."""
    sides = {get_sensor_metadata_role(name): _parse_side_lengths(value) for name, value in metadata.items()}
    width, height, pair = (sides.get(role, []) for role in ("width", "height", "pair"))
    if len(width) == len(height) == 1:
        return [(width[0], height[0])]
    if len(pair) == 3 and min(pair) <= 2:  # tonic includes the number of polarities
        pair.remove(min(pair))
    if len(pair) != 2:
        return []
    # Both (width, height) and (height, width) are in use. No sensor is higher than it is wide, unless it is rotated.
    return [(max(pair), min(pair)), (min(pair), max(pair))]


def assign_fitting_sensor_size(stream: EventStream, candidates: Sequence[Size]) -> EventStream:
    """Return `stream` with the first of `candidates` that contains its first chunk, unless it has a size already."""
    if stream.sensor_size or not candidates:
        return stream
    first_chunk, chunks = peek_first_item(chunk for chunk in stream.chunks if len(chunk.t))

    def contains_first_chunk(size: Size) -> bool:
        if first_chunk is None:
            return True
        outside_count = np.count_nonzero((first_chunk.x >= size[0]) | (first_chunk.y >= size[1]))
        return bool(outside_count <= compute_max_outlier_count(len(first_chunk.t)))

    return replace(stream, chunks=chunks, sensor_size=next(filter(contains_first_chunk, candidates), None))
