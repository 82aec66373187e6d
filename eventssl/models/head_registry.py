"""The heads that a model's file can hold."""

from .clip_heads import AnomalyHead, MultilabelHead, RegressionHead
from .heads import ClassificationHead, Head
from .localization_heads import DetectionHead, KeypointHead

_HEADS: tuple[type[Head], ...] = (
    ClassificationHead,
    MultilabelHead,
    RegressionHead,
    AnomalyHead,
    KeypointHead,
    DetectionHead,
)
HEAD_TYPES = {head_type.task_name: head_type for head_type in _HEADS}
