"""The results of `inspect`, `simulate`, `download` and `cache`."""

from typing import Any

from typing_extensions import TypedDict

from .common import CommandOutput, CommonReportKeys, InspectedData


class DatasetInspection(TypedDict):
    data: InspectedData  # the decisions about it
    files: int  # that hold recordings
    recordings: int  # in all; a span or a labelled instant counts as one
    has_instants: bool  # whether the recordings are labelled instants, as for keypoints and boxes
    classes: dict[str, int]  # recordings in each or, for detection, boxes
    split: dict[str, int]  # recordings in each split
    sensor: tuple[int, int] | None  # width and height
    window_ms: float | None  # the window length, or None if recordings are taken whole
    extent: list[int]  # the width and height that the events reach
    events: int  # in all
    on_events: int  # those that are ON
    duration_s: dict[str, float]  # the `min`, `median` and `max` over the files
    events_per_s: dict[str, float]  # the `min`, `median` and `max` over the files
    passed_over: list[dict[str, str]]  # each `file`, with the `reason`
    problems: list[str]  # a message for each file or label that cannot be used


class InspectResult(CommonReportKeys, DatasetInspection):
    picture: str  # the path of `frames.png`


class SimulateResult(CommandOutput):
    recordings: int  # that were written
    events: int  # in all of them
    problems: list[str]  # a message for each file that was skipped
    settings: dict[str, Any]  # of the sensor and the motion


class ModelDescription(TypedDict):
    file: str  # that holds the model
    bytes: int  # of that file
    network: str  # its name
    parameters: int | None  # their number; None for a network of your own
    dim: int | None  # of the features; None for a network of your own
    task: str | None  # of its head; None for an encoder
    classes: list[str]  # in the order of its outputs
    sensor: tuple[int, int] | None  # the width and height that it was trained on
    roi: tuple[int, int, int, int] | None  # the region of that sensor: x, y, width and height
    window_ms: float | None  # its window length, or None if it takes whole clips
    clip_ms: float | None  # the length of a typical training clip
    steps: int  # frames in its input
    size: tuple[int, int]  # a frame's width and height
    method: str  # of its last training stage
    recipe: str  # the shipped recipe that the last stage started from
    training_files: list[int]  # the number of files in each dataset that it was trained on, the latest first


class ModelInspectResult(TypedDict):
    command: str  # that produced the result
    model: ModelDescription  # what its file says


class DownloadResult(CommandOutput):
    dataset: str  # its name
    archives: list[str]  # that were downloaded


class CacheResult(TypedDict):
    command: str
    folder: str
    cleared: bool
    caches: list[dict[str, Any]]
