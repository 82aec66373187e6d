"""The types that all readers share: the settings that they take and the event stream that they return."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy import ndarray
from pydantic import BeforeValidator, Field, field_serializer, field_validator

from ..settings import Settings
from .errors import InvalidFileError

MAX_SIDE = 16384  # the largest sensor width or height, in pixels
CHUNK_EVENTS = 1 << 20  # the number of events that a reader decodes at a time
EVENT_DTYPE = np.dtype([("x", np.int32), ("y", np.int32), ("t", np.int64), ("p", np.int8)])
SideLength = Annotated[int, Field(ge=1, le=MAX_SIDE)]
TimeUnit = Literal["s", "ms", "us", "ns"]
Size = tuple[int, int]  # (width, height) in pixels


def parse_size_or_region(value: Any) -> Any:
    """Split a size ("640x480"), a region ("0,0,64,48") or a square's side (64) into a list for pydantic to validate.

    A value that is neither a string nor an integer is returned unchanged.
    """
    if not isinstance(value, str | int):
        return value
    fields = str(value).lower().replace("x", ",").split(",")
    if isinstance(value, str) and not (len(fields) in (1, 2, 4) and all(field.strip().isdecimal() for field in fields)):
        raise ValueError("give a size as WIDTHxHEIGHT, such as 640x480, or a region as X,Y,WIDTH,HEIGHT")
    return fields * 2 if len(fields) == 1 else fields


ValidatedSize = Annotated[tuple[SideLength, SideLength], BeforeValidator(parse_size_or_region)]


def compute_max_outlier_count(event_count: int) -> int:
    """Return how many of `event_count` events may be dropped as outliers. More than that is an error."""
    return min(event_count // 20, 16 + event_count // 1000)


class EventTransform:
    """A user's function of events. Settings hold the function itself, and serialise only its name."""

    def __init__(self, function: Callable[[ndarray], ndarray]) -> None:
        self.function = function

    def __call__(self, events: ndarray) -> ndarray:
        return self.function(events)

    def __str__(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)


class ReadingSettings(Settings):
    time_unit: TimeUnit | None = None  # the unit of the timestamps in a table of events
    # the column order, where `_` skips a column; or the names of unrecognised columns, as in `p=flag,t=stamp`
    columns: str | None = Field(None, pattern=r"^([xytp_]{4,}|[xytp]=[^,]+(,[xytp]=[^,]+)*)$")
    select: str | None = None  # which camera or recording to read from a file that holds several
    sensor: ValidatedSize | None = None  # the sensor's size, for files whose addresses cannot be decoded without it
    transform: Callable[[ndarray], ndarray] | str | None = None  # an event filter; only its name is stored
    # the time unit of the encoder's training data. It applies only where a file is ambiguous
    usual_time_unit: TimeUnit | None = None
    usual_columns: str | None = None  # the same for the columns

    @field_validator("transform")
    @classmethod
    def _wrap_as_event_transform(cls, transform: Any) -> Any:
        if callable(transform) and not isinstance(transform, EventTransform):
            return EventTransform(transform)
        return transform

    @field_serializer("transform", when_used="json-unless-none")
    def _serialize_transform(self, transform: Any) -> str:
        return str(transform)


class DataInterpretationDecision(NamedTuple):
    """A choice about how to interpret the data, such as the time unit, and the evidence or option that made it."""

    subject: str
    value: str
    source: str


@dataclass
class FileReadDiagnostics:
    """What a reader decided and dropped. It is complete only after the last chunk has been consumed."""

    decisions: list[DataInterpretationDecision] = field(default_factory=list)
    dropped_count: int = 0  # events with a stale or unknown timestamp


class Events(NamedTuple):
    """A chunk of events as four columns of equal length. The origin is the top left pixel."""

    x: ndarray  # int32
    y: ndarray  # int32
    t: ndarray  # int64 microseconds
    p: ndarray  # int8: 1 for ON and 0 for OFF

    @classmethod
    def from_xytp_columns(cls, x: ndarray, y: ndarray, t: ndarray, p: ndarray) -> "Events":
        """Convert columns of any numeric dtype and stride to contiguous columns of the standard dtypes."""
        convert = np.ascontiguousarray
        return cls(convert(x, np.int32), convert(y, np.int32), convert(t, np.int64), convert(p, np.int8))

    @classmethod
    def from_event_chunks(cls, chunks: Iterable["Events"]) -> "Events":
        """Concatenate any number of chunks into new arrays."""
        return cls(*map(np.concatenate, zip(NO_EVENTS, *chunks, strict=True)))

    def select_rows(self, index: ndarray | slice) -> "Events":
        """Index every column with a slice, a boolean mask or an array of indices."""
        return Events(self.x[index], self.y[index], self.t[index], self.p[index])

    def crop_to_region(self, region: tuple[int, int, int, int] | None) -> "Events":
        """Keep the events inside `region` (left, top, width, height), with coordinates relative to its corner."""
        if region is None:
            return self
        left, top, width, height = region
        x = self.x - left
        y = self.y - top
        return self._replace(x=x, y=y).select_rows((x >= 0) & (x < width) & (y >= 0) & (y < height))

    def sort_by_time(self) -> "Events":
        """Return a sorted copy. Events with equal timestamps keep their order."""
        return self.select_rows(np.argsort(self.t, kind="stable"))

    def to_structured_array(self) -> ndarray:
        """Return one array of `EVENT_DTYPE`, which is the form that tonic takes."""
        array = np.empty(len(self.t), EVENT_DTYPE)
        for name, column in self._asdict().items():
            array[name] = column
        return array


NO_EVENTS = Events.from_xytp_columns(*np.empty((4, 0)))


@dataclass
class EventStream:
    """An open recording, whose chunks are decoded as they are consumed."""

    chunks: Iterator[Events]
    sensor_size: Size | None = None  # None unless the file states it
    diagnostics: FileReadDiagnostics = field(default_factory=FileReadDiagnostics)
    from_camera: bool = True  # a camera writes events in time order; a table may be in any order

    def __post_init__(self) -> None:
        if self.sensor_size and not all(0 < side <= MAX_SIDE for side in self.sensor_size):
            width, height = self.sensor_size
            raise InvalidFileError(f"its header gives a {width}x{height} sensor; the limit is {MAX_SIDE} a side")
