"""The targets of many recordings as arrays of a fixed shape, and the check of points and boxes against the sensor."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from ..errors import EventSSLError, Message, Parameter
from .coordinates import get_framed_region, map_boxes_to_frame, map_points_to_frame
from .geometry import SensorGeometry
from .recording import Recording
from .splits.label_budget import rank_within_class
from .targets import ITEM_WIDTHS, SPATIAL_TASKS, Target, TaskName

_MAX_ARRAY_ELEMENTS = 1 << 28  # after padding; 1 GiB of float32
_PADDING_BOX = 0, 0, 0, 0, -1


def compute_target_checksum(target: Target) -> int:
    """Return a checksum that does not depend on the order of the items or on the table that lists them."""
    return zlib.crc32(ascii(sorted(zip(target.names, target.values.tolist(), strict=True))).encode())


def _clip_items(values: ndarray, lower: ndarray, upper: ndarray) -> tuple[ndarray, ndarray]:
    """Clip the points or boxes `values` [n, 2 or 4] to the areas from `lower` to `upper` [n, 2].

    Returns:
        The clipped values, and whether each item overlaps its area. A point is as large as a pixel.
    """
    if values.shape[1] == 2:
        return values.clip(lower - 0.5, upper - 0.5), ((values > lower - 1) & (values < upper)).all(1)
    start = values[:, :2].clip(lower, upper)
    size = (values[:, :2] + values[:, 2:]).clip(lower, upper) - start
    return np.hstack([start, size]), (size > 0).all(1)


class TargetItems:
    """The n items of the targets of N `recordings`, concatenated.

    Args:
        names: all names of classes or points, in the order of their indices.
        geometries: that of each recording, or None if it was not read. Only points and boxes need them.
    """

    def __init__(
        self,
        task: TaskName,
        names: Sequence[str],
        recordings: Sequence[Recording],
        geometries: Sequence[SensorGeometry | None],
    ) -> None:
        self._task = task
        self._name_count = len(names)
        self._recordings = recordings
        self._geometries = geometries
        targets = {
            index: recording.target
            for index, recording in enumerate(recordings)
            if recording.target and (task not in SPATIAL_TASKS or geometries[index])
        }
        index_by_name = {name: index for index, name in enumerate(names)}
        item_counts = [len(target.names) for target in targets.values()]
        self._recording_indices = np.repeat(np.array(list(targets), np.int64), item_counts)  # [n], ascending
        self._name_indices = np.array([index_by_name[name] for t in targets.values() for name in t.names], np.int64)
        self._values = np.concatenate([np.empty((0, ITEM_WIDTHS[task])), *(t.values for t in targets.values())])

    def _group_by_geometry(self) -> list[tuple[SensorGeometry, ndarray]]:
        """Return each distinct geometry object, with the indices of the items that it applies to."""
        identities = np.array([id(geometry) for geometry in self._geometries], np.int64)[self._recording_indices]
        order = np.argsort(identities, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(identities[order])) + 1) if len(order) else []
        return [(geometry, items) for items in groups if (geometry := self._get_item_geometry(items[0]))]

    def _get_item_geometry(self, item_index: int) -> SensorGeometry | None:
        return self._geometries[self._recording_indices[item_index]]

    def list_items_outside_sensor(self) -> list[Message]:
        """Return an error message for each point or box that does not overlap its recording's sensor.

        Raises:
            EventSSLError: the sensor is unknown, or the coordinates are fractions.
        """
        is_outside = np.zeros(len(self._values), bool)
        for geometry, items in self._group_by_geometry():
            if geometry.sensor is None:
                raise EventSSLError(
                    f"{self._format_item(items[0])} needs the size of its sensor; give it as ", Parameter("sensor")
                )
            is_outside[items] = ~_clip_items(self._values[items], np.zeros(2), np.array(geometry.sensor))[1]
        if len(self._values) and 0 <= self._values.min() <= self._values.max() <= 1 and (self._values % 1).any():
            raise EventSSLError(
                f"{self._format_item(0)} and all others lie between 0 and 1; give sensor pixels, not fractions"
            )
        return [self._describe_item_outside_sensor(index) for index in np.flatnonzero(is_outside).tolist()]

    def _format_item(self, item_index: int) -> str:
        recording_index = self._recording_indices[item_index]
        target = self._recordings[recording_index].target or Target((), self._values[:0])
        location = target.format_location(item_index - int(self._recording_indices.searchsorted(recording_index)))
        cells = ", ".join(f"{name}={value:g}" for name, value in zip("xywh", self._values[item_index], strict=False))
        return f"{location}: the {'point' if self._task == 'keypoints' else 'box'} {cells}"

    def _describe_item_outside_sensor(self, item_index: int) -> Message:
        if (self._values[item_index, 2:] <= 0).any():
            return Message(f"{self._format_item(item_index)} has no area")
        geometry = self._get_item_geometry(item_index) or SensorGeometry()
        file_name = self._recordings[self._recording_indices[item_index]].file_name
        text = f"{self._format_item(item_index)} lies outside the {geometry.sensor_size_text} sensor of {file_name}"
        if geometry.source == "extent":
            return Message(text, "; if the sensor is larger than the events' extent, give ", Parameter("sensor"))
        return Message(text)

    def _clip_to_frames(self, in_frame_fractions: bool) -> tuple[ndarray, ndarray]:
        """Return the values [n, 2 or 4] within the sensor and the region, and whether each item is visible there."""
        values = self._values.copy()
        is_visible = np.zeros(len(values), bool)
        map_to_frame = map_points_to_frame if self._task == "keypoints" else map_boxes_to_frame
        for geometry, items in self._group_by_geometry():
            origin, size = get_framed_region(geometry)
            upper = np.minimum(origin + size, geometry.sensor or origin + size)
            clipped, is_visible[items] = _clip_items(values[items], origin, upper)
            values[items] = map_to_frame(clipped, geometry) if in_frame_fractions else clipped
        return values, is_visible

    def _allocate_array(self, row_shape: tuple[int, ...], fill_value: float | Sequence[float]) -> ndarray:
        shape = len(self._recordings), *row_shape
        if np.prod(shape, dtype=float) > _MAX_ARRAY_ELEMENTS:
            raise EventSSLError(
                f"the targets need an array of shape {shape}, which exceeds the limit of {_MAX_ARRAY_ELEMENTS:,} "
                "elements; use fewer classes or boxes, or fewer instants with ",
                Parameter("max_windows"),
            )
        return np.full(shape, fill_value, np.float64 if self._task == "regression" else np.float32)

    def build_array(self, in_frame_fractions: bool = False) -> ndarray:
        """Return one row for each recording, as `PreparedDataset.targets` describes them."""
        if self._task == "multilabel":
            array = self._allocate_array((self._name_count,), 0)
            array[self._recording_indices, self._name_indices] = 1
            return array
        if self._task not in SPATIAL_TASKS:
            array = self._allocate_array((1,), np.nan)
            array[self._recording_indices] = self._values
            return array[:, 0] if self._task == "anomaly" else array
        values, is_visible = self._clip_to_frames(in_frame_fractions)
        recording_indices = self._recording_indices[is_visible]
        name_indices = self._name_indices[is_visible]
        if self._task == "keypoints":
            array = self._allocate_array((self._name_count, 2), np.nan)
            array[recording_indices, name_indices] = values[is_visible]
            return array
        box_indices = rank_within_class(recording_indices)
        array = self._allocate_array((int(box_indices.max(initial=0)) + 1, 5), _PADDING_BOX)
        array[recording_indices, box_indices] = np.column_stack([values[is_visible], name_indices])
        return array
