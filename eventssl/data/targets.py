"""The tasks, and the labels that are not one class: lists of classes, values, points and boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from numpy import ndarray

TaskName = Literal["classification", "multilabel", "regression", "keypoints", "detection", "anomaly"]
SPATIAL_TASKS = ("keypoints", "detection")  # their targets are coordinates in sensor pixels
CLASS_LABEL_TASKS = ("classification", "anomaly")  # a recording has one class, or none
VALUE_NAME = "value"  # of the one item of a regression or anomaly target
# The number of values of an item: none for a class that is present; a value; x and y; x, y, width and height; 0 or 1.
ITEM_WIDTHS: dict[TaskName, int] = {"multilabel": 0, "regression": 1, "keypoints": 2, "detection": 4, "anomaly": 1}


@dataclass(frozen=True, eq=False, slots=True)
class Target:
    """The N named items of one recording. N is 0 if no class is present, or if an instant has no box."""

    names: Sequence[str]  # of each item's class or point
    values: ndarray  # float64 [N, ITEM_WIDTHS[task]]
    origin: str = ""  # the label file and the noun for its rows, as in "labels.csv, line"
    row_numbers: Sequence[int] | ndarray = (0,)  # of each item; without items, that of the row

    def format_location(self, item_index: int = 0) -> str:
        return f"{self.origin} {self.row_numbers[item_index]}"
