"""The settings that define how events are cut into clips and counted into frames."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from ..events.stream import MAX_SIDE, SideLength, ValidatedSize, parse_size_or_region
from ..settings import Settings

_MAX_CELL_COUNT = 1 << 27
MAX_OPEN_WINDOWS = 200
GEOMETRY_OPTIONS = {"roi", "sensor", "transpose"}
WHOLE_SENSOR = 0, 0, MAX_SIDE, MAX_SIDE  # as `roi`, it overrides the region that an encoder was trained with
Coordinate = Annotated[int, Field(ge=0)]
# x, y, width and height, in sensor pixels
Region = Annotated[tuple[Coordinate, Coordinate, SideLength, SideLength], BeforeValidator(parse_size_or_region)]


class Framing(Settings):
    """How recordings are cut into clips, and the shape of a clip's frames."""

    # T, the number of frames in a clip. Setting it resets `encoder.stack` to 1, unless you also set that
    steps: int = Field(10, ge=1, le=256)
    size: ValidatedSize = (48, 48)  # a frame's width and height, in pixels
    by: Literal["time", "count"] = "time"  # whether frames have equal durations or equal event counts
    # the number of cached time bins in a frame. A temporal crop takes a whole number of bins per frame
    bins_per_step: int = Field(4, ge=1)
    window_ms: float | None = Field(None, ge=0.01, le=3.6e6)  # cut recordings into windows of this length
    # a window is idle if it has less than this fraction of the typical event count
    idle_fraction: float = Field(0.05, ge=0, le=1)
    # locate each clip's subject against the sensor's background, and crop the frames to it
    find_subject: bool = False
    # the minimum side of that crop, as a fraction of the sensor's. With 1, frames show the whole sensor
    min_crop: float = Field(0, ge=0, le=1)
    max_clip_s: float = Field(30, gt=0)  # a longer recording requires `window_ms`
    roi: Region | None = None  # the region of interest: x, y, width and height. If unset, it is resolved from the data
    sensor: ValidatedSize | None = None  # the sensor's width and height. If unset, it is resolved from the data
    transpose: bool | None = None  # swap x and y. If unset, it is resolved from the data

    @model_validator(mode="after")
    def _check_clip_cell_count(self) -> "Framing":
        if self.clip_cell_count > _MAX_CELL_COUNT:
            raise ValueError(
                f"a clip of {self.clip_cell_count:,} cells exceeds the limit of {_MAX_CELL_COUNT:,}; "
                "lower size or steps"
            )
        return self

    @property
    def window_us(self) -> int:
        """The window length, or 0 if recordings are not cut into windows."""
        return round((self.window_ms or 0) * 1000)

    @property
    def stride_us(self) -> int:
        """The time between the starts of consecutive windows."""
        return self.window_us

    @property
    def max_overlapping_windows(self) -> int:
        """The maximum number of windows that contain the same event."""
        return -(-self.window_us // self.stride_us) if self.window_us else 1

    def get_window_starts(self, start_us: int, stop_us: int) -> range:
        """Return the start times of the windows that cover [start_us, stop_us), up to the first to reach its end."""
        overlap_us = max(0, self.window_us - self.stride_us)
        return range(start_us, min(stop_us, max(stop_us - overlap_us, start_us + 1)), self.stride_us)

    @property
    def crops_to_subject(self) -> bool:
        """Whether frames may show less than the whole sensor."""
        return self.find_subject and self.min_crop < 1

    @property
    def clip_display_name(self) -> str:
        """The word for a clip in messages."""
        return "window" if self.window_ms else "clip"

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """The shape [bins, 2, H, W] of one cached clip."""
        return self.steps * self.bins_per_step, 2, self.size[1], self.size[0]

    @property
    def clip_cell_count(self) -> int:
        """The number of elements in `shape`."""
        return self.steps * self.bins_per_step * 2 * self.size[0] * self.size[1]

    @property
    def count_field_bit_width(self) -> int:
        """The width of the count field of a cache entry, which is the int32 `cell_index << count_bits | count - 1`."""
        return 31 - (self.clip_cell_count - 1).bit_length()


class SlidingFraming(Framing):
    """Windows that may overlap. They are only for inference, since they would leak events across splits."""

    stride_ms: float = Field(ge=0.01, le=3.6e6)

    @model_validator(mode="after")
    def _check_window_overlap_limit(self) -> "SlidingFraming":
        if self.max_overlapping_windows > MAX_OPEN_WINDOWS:
            raise ValueError(f"the stride must be at least 1/{MAX_OPEN_WINDOWS} of the window, {self.window_ms:g} ms")
        return self

    @property
    def stride_us(self) -> int:
        return round(self.stride_ms * 1000)
