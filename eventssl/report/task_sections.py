"""The sections of a report that show a task's predictions. A classifier's are built from its result alone."""

from collections.abc import Callable
from typing import Any

from numpy import ndarray

from ..tasks.base import Task
from ..tasks.labelled_split import LabelledSplit
from .clip_level_sections import build_anomaly_sections, build_multilabel_sections, build_regression_sections
from .localization_sections import build_detection_sections, build_keypoint_sections
from .page import ReportSection

TASK_SECTION_BUILDERS: dict[str, Callable[[Any, LabelledSplit, ndarray], list[ReportSection]]] = {
    "keypoints": build_keypoint_sections,
    "detection": build_detection_sections,
    "multilabel": build_multilabel_sections,
    "regression": build_regression_sections,
    "anomaly": build_anomaly_sections,
}


def build_task_sections(task: Task[Any], split: LabelledSplit, outputs: ndarray) -> list[ReportSection]:
    """`outputs` is the result of `task.predict_recordings` for the split's clips."""
    builder = TASK_SECTION_BUILDERS.get(task.name)
    return builder(task, split, outputs) if builder else []
