"""The tasks, by name."""

from typing import Any

from ..models.model import Model
from .anomaly import AnomalyTask
from .base import Task
from .classification import ClassificationTask
from .detection import DetectionTask
from .keypoints import KeypointTask
from .multilabel import MultilabelTask
from .regression import RegressionTask

_TASKS: tuple[type[Task[Any]], ...] = (
    ClassificationTask,
    MultilabelTask,
    RegressionTask,
    AnomalyTask,
    KeypointTask,
    DetectionTask,
)
TASK_TYPES: dict[str, type[Task[Any]]] = {task_type.name: task_type for task_type in _TASKS}


def get_model_task(model: Model) -> Task[Any]:
    """Return the task that the model's head was built for. Raise if the model has no head."""
    head = model.require_head()
    return TASK_TYPES[head.task_name].from_head(head)
