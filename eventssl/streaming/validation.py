"""Validation of the chunks that a camera's driver delivers, and their conversion to `Events`."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numpy import ndarray

from ..data.geometry import match_different_known_sensor
from ..errors import EventSSLError
from ..events.column_names import match_column_roles, parse_column_name
from ..events.event_store import convert_event_store
from ..events.stream import MAX_SIDE, Events, Size, compute_max_outlier_count
from .timestamps import TimestampConverter, TimeUnitVerifier

SENSOR_REMEDY = "pass the camera's size as sensor=(width, height)"
_BLOCK_EVENT_COUNT = 1 << 15  # events that are processed together; they fit in the CPU's cache
_SENSOR_CHECK_EVENT_COUNTS = 10_000, 100_000  # the events so far show how large a sensor is at these counts
_MIN_SENSOR_CHECK_EVENT_COUNT = 100  # the same, at the end of a recording
_BASE_OUTLIER_LIMIT = 32  # events outside the sensor that are tolerated however few events there are
_DRIVER_FIELDS = {  # the dtypes of the drivers' arrays, which are always in microseconds
    "t:uint64 x:uint16 y:uint16 on:bool",  # faery and neuromorphic-drivers
    "timestamp:int64 x:int16 y:int16 polarity:int8",  # dv-processing
    "x:uint16 y:uint16 p:int16 t:int64",  # Metavision
    "x:uint16 y:uint16 p:int8 t:int32",  # event_camera_py
}


@lru_cache(16)
def _match_xytp_fields(fields: tuple[Any, ...] | np.dtype) -> tuple[list[Any], str | None]:
    """Return which of a chunk's `fields` hold x, y, t and p, in that order, and the time unit if they state it."""
    names = (fields.names or ()) if isinstance(fields, np.dtype) else fields
    names_by_role = match_column_roles(names)
    if len(names_by_role) < 4:
        raise EventSSLError(f"events need the fields x, y, t and p, and these have {list(names) or 'no names'}")
    time_column = parse_column_name(names_by_role["t"])
    time_unit = time_column.unit if time_column else None
    if isinstance(fields, np.dtype) and " ".join(f"{name}:{fields[name]}" for name in names) in _DRIVER_FIELDS:
        time_unit = "us"
    return [names_by_role[role] for role in "xytp"], time_unit


@lru_cache(16)
def _match_integer_fields(dtype: np.dtype) -> tuple[list[Any], str | None] | None:
    """Return `_match_xytp_fields(dtype)` if those fields are integer scalars, whose columns need no further check."""
    names, time_unit = _match_xytp_fields(dtype)
    return (names, time_unit) if all(dtype[name].kind in "biu" for name in names) else None


def _extract_xytp_columns(chunk: Any) -> tuple[list[ndarray], str | None]:
    """Return the columns x, y, t and p of a structured array, a DataFrame or a mapping, and any stated time unit."""
    if type(chunk) is ndarray and chunk.ndim == 1 and (fields := _match_integer_fields(chunk.dtype)):
        return [chunk[name] for name in fields[0]], fields[1]
    converted = convert_event_store(chunk)
    if converted is not chunk:
        return _extract_xytp_columns(converted)[0], "us"
    if isinstance(chunk, Mapping) or hasattr(chunk, "columns"):
        names, time_unit = _match_xytp_fields(tuple(chunk))
    else:
        names, time_unit = _match_xytp_fields(chunk.dtype if isinstance(chunk, ndarray | np.void) else ())
    columns = [np.atleast_1d(chunk[name]) for name in names]
    if any(column.shape != (len(columns[0]),) for column in columns):
        raise EventSSLError("the events' x, y, t and p must be columns of one length")
    x, y, _, polarity = columns
    if len(x) and any(column.dtype.kind not in "biu" for column in (x, y, polarity)):
        raise EventSSLError("the events' x, y and p must be arrays of integers")
    return columns, time_unit


@numba.njit(cache=True, nogil=True)
def _is_binary(values: ndarray) -> bool:
    bits = np.uint8(0)
    for i in range(len(values)):
        bits |= values[i]
    return bool(bits <= 1)


def _decode_polarity(polarity: ndarray) -> ndarray:
    """Return an array that is 1 or True for ON, and 0 or False for OFF."""
    if polarity.dtype.kind == "b":
        return polarity
    polarity = np.ascontiguousarray(polarity)
    if polarity.itemsize == 1 and _is_binary(polarity.view(np.uint8)):
        return polarity.view(np.int8)
    for value in (polarity.max(), polarity.min()):
        if not -1 <= value <= 1:
            raise EventSSLError(f"polarity must be 0/1, -1/1 or false/true, got {value}")
    return polarity > 0


def _clip_wide_coordinates(values: ndarray) -> ndarray:
    """Clip 64-bit coordinates, so that one outside the sensor cannot overflow into it as int32."""
    return values.astype(np.int64).clip(-1, MAX_SIDE) if values.dtype.itemsize > 4 else values


@numba.njit(cache=True, nogil=True)
def _compute_coordinate_extent(x: ndarray, y: ndarray) -> Size:
    """Return (max x + 1, max y + 1). Coordinates are read as unsigned, so a negative one exceeds any sensor."""
    max_x = np.uint32(0)
    max_y = np.uint32(0)
    for i in range(len(x)):
        max_x = max(max_x, np.uint32(x[i]))
        max_y = max(max_y, np.uint32(y[i]))
    return int(max_x) + 1, int(max_y) + 1


class EventChunkValidator:
    """Checks one stream's chunks against its sensor and time unit, and drops the few events outside the sensor.

    Args:
        sensor: (width, height) in pixels.
        is_sensor_assumed: `sensor` is that of the training data, not one that the user gave, so verify it.
        time_unit: the unit of the timestamps, if it is known.
        training_events_per_us: the training data's event rate, which helps to verify an assumed unit.
    """

    def __init__(
        self, sensor: Size, is_sensor_assumed: bool, time_unit: str | None, training_events_per_us: float | None = None
    ) -> None:
        self.timestamps = TimestampConverter(time_unit)
        self._time_unit_verifier = TimeUnitVerifier(training_events_per_us)
        self.outlier_count = 0  # events that lay outside the sensor
        self._sensor = sensor
        self._is_sensor_unverified = is_sensor_assumed
        self._max_extent = (0, 0)
        self._extent_event_count = 0
        self._event_count = 0

    def iterate_validated_event_blocks(self, chunk: Any) -> Iterator[Events]:
        """Yield the events of `chunk` that lie on the sensor, in blocks of a bounded size."""
        (x, y, t, p), stated_unit = _extract_xytp_columns(chunk)
        for start in range(0, len(t), _BLOCK_EVENT_COUNT):
            rows = slice(start, start + _BLOCK_EVENT_COUNT)
            t_us = self.timestamps.convert_time_column(t[rows], stated_unit)
            coordinates = _clip_wide_coordinates(x[rows]), _clip_wide_coordinates(y[rows])
            events = self._drop_events_outside_sensor(
                Events.from_xytp_columns(*coordinates, t_us, _decode_polarity(p[rows]))
            )
            if not (self.timestamps.time_unit or self._time_unit_verifier.is_verified):
                self._time_unit_verifier.add_events(events)
            if self._is_sensor_unverified:
                self._track_extent(events)
            yield events

    def finish_recording(self) -> None:
        """Make the checks that were waiting for more events."""
        self._time_unit_verifier.finish_recording()
        if self._is_sensor_unverified and self._extent_event_count >= _MIN_SENSOR_CHECK_EVENT_COUNT:
            self._verify_assumed_sensor_size()

    def _drop_events_outside_sensor(self, events: Events) -> Events:
        width, height = self._sensor
        extent = _compute_coordinate_extent(events.x, events.y)
        self._event_count += len(events.t)
        if extent[0] <= width and extent[1] <= height:
            return events
        inside = events.crop_to_region((0, 0, width, height))
        self.outlier_count += len(events.t) - len(inside.t)
        if self.outlier_count > _BASE_OUTLIER_LIMIT + 2 * compute_max_outlier_count(self._event_count):
            raise EventSSLError(
                f"{self.outlier_count:,} of the stream's {self._event_count:,} events lie outside a {width}x{height} "
                f"sensor; {SENSOR_REMEDY}"
            )
        return inside

    def _track_extent(self, events: Events) -> None:
        """Extend the extent by `events`, and check it at fixed event counts, whatever the chunking."""
        for checkpoint_count in _SENSOR_CHECK_EVENT_COUNTS:
            count = min(len(events.t), checkpoint_count - self._extent_event_count)
            if count <= 0:
                continue
            width, height = _compute_coordinate_extent(events.x[:count], events.y[:count])
            self._max_extent = max(self._max_extent[0], width), max(self._max_extent[1], height)
            self._extent_event_count += count
            events = events.select_rows(slice(count, None))
            if self._extent_event_count == checkpoint_count:
                self._verify_assumed_sensor_size()
        self._is_sensor_unverified = self._extent_event_count < _SENSOR_CHECK_EVENT_COUNTS[-1]

    def _verify_assumed_sensor_size(self) -> None:
        """Reject a smaller camera, whose image would occupy only a corner of the frame."""
        other_sensor = match_different_known_sensor(self._max_extent, self._sensor)
        if other_sensor:
            raise EventSSLError(
                f"the events fill a {other_sensor[0]}x{other_sensor[1]} sensor, and the model was trained on "
                f"{self._sensor[0]}x{self._sensor[1]}; {SENSOR_REMEDY}"
            )
