"""The mapping from a camera's pixels to frames. It is a property of a dataset, not of a model."""

from functools import lru_cache
from typing import Any, Literal, NamedTuple

from ..events.stream import Events, Size
from ..settings import Settings
from .framing import Region

SOURCE_DESCRIPTIONS = {  # for each value of `SensorGeometry.source`
    "option": "the option",
    "dataset": "the dataset",
    "file": "the files",
    "extent": "the data's extent",
    "encoder": "the encoder's training data",
}
KNOWN_SENSORS = [  # of commercial cameras
    *((34, 34), (128, 128), (208, 192), (240, 180), (304, 240), (320, 240), (320, 320), (346, 260), (480, 360)),
    *((640, 480), (768, 640), (960, 720), (1280, 720), (1280, 800), (1280, 960)),
]
EXTENT_TOLERANCE = 1.1  # the true sensor may exceed the events' extent by this factor


@lru_cache(1024)
def match_known_sensor(extent: Size) -> Size | None:
    """Return the known sensor that `extent` fills to within 1% on both axes, if there is one."""
    for sensor in KNOWN_SENSORS:
        if all(0 <= side - filled <= side // 100 for side, filled in zip(sensor, extent, strict=True)):
            return sensor
    return None


def match_different_known_sensor(extent: Size, sensor: Size) -> Size | None:
    """Return the known sensor that `extent` fills, if it differs from `sensor` by more than the tolerance."""
    match = match_known_sensor(extent)
    differs = match and any(max(sides) > EXTENT_TOLERANCE * min(sides) for sides in zip(match, sensor, strict=True))
    return match if differs else None


class SensorGeometry(Settings):
    """A sensor size, a region of interest and an orientation. Model files store these fields."""

    sensor: Size | None = None  # None if each recording is a crop that is scaled to fill the frame
    source: Literal["option", "dataset", "file", "encoder", "extent"] = "extent"
    binding: bool = False  # the user gave `sensor`, so it overrides the size that a file states or fills
    one_camera: bool = False  # all files are from one camera, even those that fill a smaller known sensor
    roi: Region | None = None
    transpose: bool = False
    rotate: bool = False  # by 180 degrees

    @property
    def is_reoriented(self) -> bool:
        return self.transpose or self.rotate

    @property
    def canvas_mapping(self) -> tuple[Region | None, bool, bool]:
        """The fields, other than the sensor's size, that `map_to_canvas` depends on."""
        return self.roi, self.transpose, self.rotate

    @property
    def sensor_size_text(self) -> str:
        return f"{self.sensor[0]}x{self.sensor[1]}" if self.sensor else "each recording's own extent"

    def get_canvas_size(self, sensor: Size) -> Size:
        """Return the width and height of the area of `sensor` that a frame shows, after cropping and transposing."""
        width, height = self.roi[2:] if self.roi else sensor
        return (height, width) if self.transpose else (width, height)

    def map_to_canvas(self, events: Events, sensor: Size | None = None) -> Events:
        """Crop `events` to the region of interest, and transpose and rotate them if required.

        Args:
            sensor: the size of the events' sensor, if it is not `self.sensor`.
        """
        events = events.crop_to_region(self.roi)
        if self.transpose:
            events = events._replace(x=events.y, y=events.x)
        if self.rotate and (sensor := sensor or self.sensor):
            width, height = self.get_canvas_size(sensor)
            events = events._replace(x=width - 1 - events.x, y=height - 1 - events.y)
        return events

    def map_box_to_sensor(
        self, box: tuple[int, int, int, int], sensor: Size | None = None
    ) -> tuple[int, int, int, int]:
        """Convert a box (x, y, width, height) on the canvas to sensor pixels. This inverts `map_to_canvas`."""
        if self.rotate and box[2] and (sensor := sensor or self.sensor):
            canvas_width, canvas_height = self.get_canvas_size(sensor)
            box = canvas_width - box[0] - box[2], canvas_height - box[1] - box[3], box[2], box[3]
        x, y, width, height = (box[1], box[0], box[3], box[2]) if self.transpose else box
        left, top = self.roi[:2] if self.roi and width else (0, 0)
        return left + x, top + y, width, height

    def format_sensor_description(self) -> str:
        parts = [self.sensor_size_text, f"from {SOURCE_DESCRIPTIONS[self.source]}"]
        if self.roi:
            parts.append(f"region {','.join(map(str, self.roi))}")
        if self.transpose:
            parts.append("transposed")
        if self.rotate:
            parts.append("rotated by 180 degrees")
        return ", ".join(parts)


class SensorGeometryRules(NamedTuple):
    """The geometry of each file of a dataset, selected by the sensor size that the file's header states."""

    unstated: SensorGeometry = SensorGeometry()  # for files that state no size
    stated: SensorGeometry = SensorGeometry(source="file")
    overrides: tuple[tuple[Size, SensorGeometry], ...] = ()  # they replace `stated` for these sizes

    def get_geometry(self, stated_size: Size | None) -> SensorGeometry:
        return dict(self.overrides).get(stated_size, self.stated) if stated_size else self.unstated

    def resolve_geometry_and_sensor_size(
        self, stated_size: Size | None, extent: Size, fills_extent: bool
    ) -> tuple[SensorGeometry, Size]:
        """Return a file's geometry and sensor size. A size that it states or fills overrides a non-binding one.

        Args:
            stated_size: the size in the file's header, if there is one.
            extent: the width and height that the file's events reach.
            fills_extent: whether the last column and the last row of `extent` both hold several events.
        """
        geometry = self.get_geometry(stated_size)
        if geometry.binding and geometry.sensor:
            return geometry, geometry.sensor
        if stated_size or geometry.sensor is None:
            return geometry, stated_size or extent
        other_sensor = (
            match_different_known_sensor(extent, geometry.sensor) if fills_extent and not geometry.one_camera else None
        )
        if other_sensor:
            return self.get_geometry(other_sensor), other_sensor
        return geometry, (max(geometry.sensor[0], extent[0]), max(geometry.sensor[1], extent[1]))

    @property
    def cache_key(self) -> tuple[Any, ...]:
        """The values that frames depend on. Rules with equal keys give equal frames."""

        def get_geometry_cache_key(geometry: SensorGeometry) -> tuple[Any, ...]:
            return geometry.binding and geometry.sensor, *geometry.canvas_mapping

        default_key = get_geometry_cache_key(self.stated)
        override_keys = sorted((size, get_geometry_cache_key(geometry)) for size, geometry in self.overrides)
        effective_overrides = [(size, key) for size, key in override_keys if key != default_key]
        return self.unstated.model_dump(exclude={"source"}), default_key, effective_overrides
