"""Resolves the geometry of a dataset's files. Every command does so here, with the same order of precedence.

1. The user's options.
2. The geometry used in training, for data that the encoder was trained on or a subset of it.
3. The sensor size that a file states.
4. The registry's geometry.
5. The extent of the events.

In 3 and 5, files that appear to be from a camera that the encoder was trained on get that camera's geometry.
"""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from ...errors import EventSSLError, Message, Parameter
from ...events.stream import Size
from ..framing import WHOLE_SENSOR, Framing
from ..geometry import EXTENT_TOLERANCE, KNOWN_SENSORS, SensorGeometry, SensorGeometryRules, match_known_sensor
from ..provenance import DatasetProvenance, TrainingProvenance
from .statistics import (
    MIN_EDGE_EVENTS,
    STATISTICS_DTYPE,
    are_sensor_bounds_reached,
    list_stated_sensor_sizes,
    select_files_without_sensor_size,
)

# Version 0.2 missed the sensor size in some files of these formats. Its models keep the extent that they trained on.
_NEWLY_STATED_SUFFIXES = {".raw", ".h5", ".hdf", ".hdf5", ".mat"}


def _compute_robust_max(sides: ndarray) -> int:
    """Return the maximum of `sides`, ignoring up to a tenth of them if they are over twice all the others."""
    largest = np.sort(sides)[::-1][: len(sides) // 10 + 1]
    jumps = np.flatnonzero(largest[:-1] > 2 * largest[1:])
    first_inlier = jumps[-1] + 1 if len(jumps) else 0
    return int(largest[first_inlier]) if len(sides) else 1


def compute_event_pixel_extent(statistics: ndarray, field_prefix: str = "") -> Size:
    """Return the extent of several files' events, ignoring corrupt files. The prefix "full_" includes outliers."""
    width, height = (_compute_robust_max(statistics[field_prefix + side]) for side in ("width", "height"))
    return width, height


def _compute_max_camera_extent(source: DatasetProvenance) -> ndarray:
    """Return the largest extent [2] that events from the camera of `source` can have."""
    sensor = source.geometry.sensor
    is_exact = sensor and (sensor in KNOWN_SENSORS or sensor in source.stated or source.geometry.binding)
    return np.array(sensor or source.extent or (0, 0)) * (1 if is_exact else EXTENT_TOLERANCE)


def _is_same_camera(source: DatasetProvenance, statistics: ndarray) -> bool | None:
    """Return whether files that state no size are from the camera of `source`, or None if it is undecidable."""
    extent = compute_event_pixel_extent(statistics)
    sensor = source.geometry.sensor
    if (extent > _compute_max_camera_extent(source)).any():
        return False
    known_sensor = match_known_sensor(extent)
    if sensor is None:  # the training recordings were crops
        return not (known_sensor or all(are_sensor_bounds_reached(statistics, 0.5)))
    lacks_trained_extent = source.geometry.binding and not (source.extent or source.stated)
    if lacks_trained_extent and (2 * np.array(extent) >= sensor).all():
        return True
    trained_extent = np.array(source.extent or sensor)
    padded = np.array(extent) * EXTENT_TOLERANCE
    is_mismatched = (padded < trained_extent) | (extent > trained_extent * EXTENT_TOLERANCE) & (padded < sensor)
    if known_sensor and known_sensor not in (match_known_sensor(sensor), source.extent) and is_mismatched.any():
        return False
    if (is_mismatched & are_sensor_bounds_reached(statistics)).any():
        return False
    full_extent = np.array(compute_event_pixel_extent(statistics, "full_"))
    covered = np.where(full_extent <= sensor, full_extent, extent)
    return True if (2 * covered >= np.minimum(trained_extent, sensor)).all() else None


def _nearly_fills_smaller_known_sensor(statistics: ndarray, sensor: Size | None) -> bool:
    """Return whether the events end within the tolerance of a known sensor that is clearly smaller than `sensor`."""
    known = np.array(KNOWN_SENSORS)
    full_extent = np.array(compute_event_pixel_extent(statistics, "full_"))
    is_near = (known >= compute_event_pixel_extent(statistics)) & (known <= full_extent * EXTENT_TOLERANCE)
    return bool((is_near & (known * EXTENT_TOLERANCE < (sensor or 0))).all(1).any())


@dataclass(frozen=True)
class SensorGeometryResolver:
    """Resolves the geometry of a group of files from their event statistics."""

    framing: Framing  # its `sensor`, `roi` and `transpose` are the user's options
    provenance: TrainingProvenance
    source: DatasetProvenance | None = None  # the training dataset that the files belong to, by path or by kind
    registry_geometry: SensorGeometry | None = None
    suffixes: frozenset[str] = frozenset()  # of the files
    per_file: bool = False  # for inference, which needs stronger evidence of a sensor that is not a known one

    @property
    def needs_event_statistics(self) -> bool:
        """Whether the sensor size may have to be inferred from the events."""
        return not (self.framing.sensor or self.source or self.registry_geometry)

    @property
    def uses_test_split(self) -> bool:
        """Whether test files count as evidence.

        A new model's frames must not depend on test data, and a trained model's must not depend on the split.
        """
        return bool(self.provenance.sources)

    def resolve_geometry_rules(self, statistics: ndarray) -> tuple[SensorGeometryRules, Message | None]:
        """Return the rules for the files that `statistics` describes, and an error message if they are ambiguous."""
        source = self.source or self._find_source_by_digest(statistics)
        if source:
            return self._restore_training_geometry_rules(source, statistics), None
        registered = self.registry_geometry
        if self.framing.sensor or (registered and registered.binding):
            geometry = self._apply_geometry_options(
                registered or self._resolve_geometry_for_sensor_size(self.framing.sensor)
            )
            return SensorGeometryRules(geometry, geometry), None
        sizes = {size for source in self.provenance.sources for size in (*source.stated, source.geometry.sensor)}
        sizes |= {*list_stated_sensor_sizes(statistics), registered.sensor if registered else None}
        overrides = tuple(
            (size, self._apply_geometry_options(self._resolve_geometry_for_sensor_size(size)))
            for size in sorted(filter(None, sizes))
        )
        geometry, ambiguity = (
            (registered, None)
            if registered
            else self._infer_geometry_from_event_extent(select_files_without_sensor_size(statistics))
        )
        stated_geometry = self._apply_geometry_options(SensorGeometry(source="file"))
        return SensorGeometryRules(self._apply_geometry_options(geometry), stated_geometry, overrides), ambiguity

    def _restore_training_geometry_rules(self, source: DatasetProvenance, statistics: ndarray) -> SensorGeometryRules:
        changes: dict[str, object] = {"source": "encoder"}
        if source.geometry.sensor is None and source.geometry.source == "extent":  # the model file omits the size
            changes = {"sensor": compute_event_pixel_extent(select_files_without_sensor_size(statistics))}
        elif source.extent and not (source.stated or source.anchors) and self._has_only_newly_stated_formats():
            changes["binding"] = bool(source.geometry.sensor)
        geometry = self._apply_geometry_options(source.geometry.model_copy(update=changes))
        if geometry.binding or geometry.one_camera:
            return SensorGeometryRules(geometry, geometry)
        overrides = tuple((size, geometry) for size in {*source.stated, geometry.sensor} if size)
        return SensorGeometryRules(geometry, self._apply_geometry_options(SensorGeometry(source="file")), overrides)

    def _has_only_newly_stated_formats(self) -> bool:
        return bool(self.suffixes) and self.suffixes <= _NEWLY_STATED_SUFFIXES

    def _apply_geometry_options(self, geometry: SensorGeometry) -> SensorGeometry:
        changes: dict[str, object] = {}
        if self.framing.sensor:
            changes |= {"sensor": self.framing.sensor, "source": "option", "binding": True}
        if self.framing.roi:
            changes["roi"] = None if self.framing.roi == WHOLE_SENSOR else self.framing.roi
        if self.framing.transpose is not None:
            changes["transpose"] = self.framing.transpose
        return geometry.model_copy(update=changes)

    def _find_source_by_digest(self, statistics: ndarray) -> DatasetProvenance | None:
        """Return the training dataset that at least half of the files were moved, copied or converted from."""
        digests = statistics["digest"][statistics["events"] > 0]
        sources = self.provenance.sources
        return next((source for source in sources if source.compute_matching_digest_fraction(digests) >= 0.5), None)

    def _copy_camera_geometry(self, source: DatasetProvenance) -> SensorGeometry:
        """Return the geometry of `source` for new files. Another format may have another orientation."""
        has_other_format = source.endings and self.suffixes - set(source.endings)
        orientation = {"transpose": False, "rotate": False} if has_other_format else {}
        return source.geometry.model_copy(update={"source": "encoder", **orientation})

    def _resolve_geometry_for_sensor_size(self, size: Size | None) -> SensorGeometry:
        """Return the geometry of files whose sensor is known to be `size`."""
        if self.registry_geometry and size == self.registry_geometry.sensor:
            return self.registry_geometry
        for source in self.provenance.sources if size and not self.registry_geometry else ():
            sensor = source.geometry.sensor
            is_close = (
                sensor and (np.array(size) >= sensor).all() and (size <= _compute_max_camera_extent(source)).all()
            )
            if size in source.stated or is_close:
                return self._copy_camera_geometry(source)
        return SensorGeometry(sensor=size, source="file")

    def _infer_geometry_from_event_extent(self, statistics: ndarray) -> tuple[SensorGeometry, Message | None]:
        """Return the geometry of files that state no size, and an error message if it is ambiguous."""
        if not len(statistics):
            return SensorGeometry(), None
        extent = compute_event_pixel_extent(statistics)
        sources = sorted(
            self.provenance.sources, key=lambda source: np.abs(_compute_max_camera_extent(source) - extent).sum()
        )
        known_sensor = match_known_sensor(extent) if sources else None
        undecided_sizes = []
        for source in sources:
            is_same = _is_same_camera(source, statistics)
            if is_same and self.per_file and _nearly_fills_smaller_known_sensor(statistics, source.geometry.sensor):
                is_same = None
            if is_same:
                return self._copy_camera_geometry(source).model_copy(update={"binding": False}), None
            # A stream with such events is taken to be from this camera, so files must not be framed otherwise.
            fits_camera = not known_sensor and np.less_equal(extent, source.geometry.sensor or 0).all()
            if is_same is None or (self.per_file and fits_camera):
                undecided_sizes.append(source.geometry.sensor_size_text)
        geometry = SensorGeometry(sensor=known_sensor or extent)
        if undecided_sizes:
            return geometry, Message(
                f"its files state no sensor, and their events reach only {geometry.sensor_size_text} of the "
                f"{undecided_sizes[0]} that the encoder was trained on. If they are from that camera, pass ",
                Parameter("sensor", undecided_sizes[0]),
                "; otherwise pass the size of their sensor",
            )
        if sources and not known_sensor and self._is_pixel_extent_from_one_file(statistics):
            return geometry, Message(
                "its files are not from the encoder's camera and state no sensor. Their events reach "
                f"{geometry.sensor_size_text} without showing its edges; give its size with ",
                Parameter("sensor"),
            )
        return geometry, None

    def _is_pixel_extent_from_one_file(self, statistics: ndarray) -> bool:
        """Return whether one file alone sets the extent on an axis, so that subsets would get different sensors."""
        sensors = [source.geometry.sensor for source in self.provenance.sources if source.geometry.sensor]
        extent = compute_event_pixel_extent(statistics)
        for axis, (name, border_name) in enumerate((("width", "last_column_count"), ("height", "last_row_count"))):
            side = extent[axis]
            matches_training = any(
                sensor[axis] / EXTENT_TOLERANCE <= side <= sensor[axis] * EXTENT_TOLERANCE for sensor in sensors
            )
            widest = statistics[statistics[name] == side]
            if len(statistics) >= 3:
                lacks_edge = len(widest) < 2
            else:
                lacks_edge = self.per_file and widest[border_name].sum() < MIN_EDGE_EVENTS
            if lacks_edge and not matches_training:
                return True
        return False


def require_region_on_sensor(geometry: SensorGeometry, prefix: str = "") -> None:
    """Raise if most of the region of interest lies outside the sensor. `prefix` begins the message."""
    if not (geometry.roi and geometry.sensor):
        return
    origin, size = np.reshape(geometry.roi, (2, 2))
    if 2 * np.clip(geometry.sensor - origin, 0, size).prod() < size.prod():
        raise EventSSLError(
            f"{prefix}most of ",
            Parameter("roi", ",".join(map(str, geometry.roi))),
            f" lies outside the {geometry.sensor_size_text} sensor; it is x, y, width and height in sensor pixels",
        )


def resolve_live_geometry(framing: Framing, provenance: TrainingProvenance) -> SensorGeometry:
    """Return the geometry that a file from a camera of size `framing.sensor` gets, without reading events."""
    return SensorGeometryResolver(framing, provenance).resolve_geometry_rules(np.empty(0, STATISTICS_DTYPE))[0].unstated
