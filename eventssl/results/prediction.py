"""The result of `predict`, and the rows of `Stream` and `live`."""

from typing import NotRequired

from typing_extensions import TypedDict

from .common import DataSummary
from .tasks import TaskPredictionKeys


class ClassPrediction(TypedDict, total=False):
    """Every task's rows have `idle`. The other keys are a classifier's."""

    idle: bool  # nothing stands out from the sensor's background, so there is no prediction
    unknown: bool  # it is out of distribution
    label: str | None  # the most probable class
    probability: float | None  # of that class
    probabilities: dict[str, float] | None  # of each class


class Timed(ClassPrediction, TaskPredictionKeys, total=False):
    start_s: float  # from the file's first event
    end_s: float  # from the file's first event
    box: list[int] | None  # the subject's x, y, width and height in sensor pixels, if one was found
    problem: str  # why there is no prediction


class Prediction(Timed):
    file: str  # its path
    name: str  # its name in the dataset
    windows: NotRequired[list[Timed]]  # a prediction for each, if it is cut into windows


class SegmentRow(TypedDict):
    file: str  # its path
    label: str  # the event's class
    start_s: float  # from the file's first event
    end_s: float  # from the file's first event
    probability: float  # of that class, averaged over the event's windows


class PredictResult(TypedDict):
    command: str  # that produced the result
    out: str | None  # the CSV file, if one was asked for
    task: str  # the model's
    classes: list[str]  # the model's
    datasets: list[DataSummary]  # one for each path
    predictions: list[Prediction]  # one for each recording
    segments: NotRequired[list[SegmentRow]]  # one for each event, with `segments`
