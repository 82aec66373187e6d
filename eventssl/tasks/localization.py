"""What keypoints and detection share: the framing, the training defaults and the head's construction."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy import ndarray

from ..augment.settings import ViewSettings
from ..config.recipe import Recipe, flatten_settings_section
from ..data.dataset import Dataset
from ..data.instants import adapt_framing_to_labels, estimate_canvas_size
from ..errors import EventSSLError
from ..events.stream import Size
from ..models.encoder import Encoder
from ..models.heatmap import HeatmapHead
from .base import PredictionT, Task

HeadT = TypeVar("HeadT", bound=HeatmapHead)
_SIDE_MULTIPLE_PX = 8
_MIN_SIDE_PX = 32
_MIN_SINGLE_STEP_STACK = 4  # An encoder that stacks this many frames sees motion within one step.
_VALIDATION_COUNT = 4  # Each one runs on all validation instants, and a time budget includes it.


def choose_frame_size(canvas_size: Size, pixel_count: int) -> Size:
    """Return about `pixel_count` pixels in the shape of `canvas_size`, or its own size if that is smaller."""
    scale = min(1, math.sqrt(pixel_count / math.prod(canvas_size)))
    width, height = (round(scale * side / _SIDE_MULTIPLE_PX) * _SIDE_MULTIPLE_PX for side in canvas_size)
    return max(width, _MIN_SIDE_PX), max(height, _MIN_SIDE_PX)


def match_names(names: Sequence[str], model_names: Sequence[str], noun: str) -> ndarray:
    """Return the index of each of `names` in `model_names`, or -1. Raise if they have none in common."""
    index_by_name = {name: index for index, name in enumerate(model_names)}
    if not index_by_name.keys() & names:
        raise EventSSLError(
            f"the labels' {noun} ({', '.join(names[:10])}) include none of the model's ({', '.join(model_names[:10])})"
        )
    return np.array([index_by_name.get(name, -1) for name in names])


class LocalizationTask(Task[PredictionT]):
    """A task whose labels are positions at an instant. Each instant has one clip, of the whole sensor, ending there."""

    frame_pixel_count: ClassVar[int]
    default_batch_size: ClassVar[int]
    default_views: ClassVar[ViewSettings]

    @classmethod
    def adapt_recipe(cls, recipe: Recipe, dataset: Dataset) -> Recipe:
        framing = adapt_framing_to_labels(recipe.framing, dataset)
        defaults = {
            "framing.size": choose_frame_size(
                estimate_canvas_size(dataset, recipe.data, framing), cls.frame_pixel_count
            ),
            "framing.bins_per_step": 1,
            "framing.idle_fraction": 0,
            "supervised.batch_size": cls.default_batch_size,
            "supervised.validations": _VALIDATION_COUNT,
            **flatten_settings_section("supervised.views", cls.default_views),
        }
        encoder = recipe.encoder
        if encoder.stack >= _MIN_SINGLE_STEP_STACK and encoder.neuron.kind in ("lif", "if"):
            defaults["framing.steps"] = encoder.stack
        return recipe.model_copy(update={"framing": framing}).with_defaults(defaults)

    @staticmethod
    def build_heatmap_head(head_type: type[HeadT], encoder: Encoder, **settings: Any) -> HeadT:
        """Return an untrained head. Raise if its cells would not tile the frame, which would displace its outputs."""
        has_history = encoder.framing.steps > encoder.settings.stack
        head_settings = head_type.settings_type.model_validate({"has_history": has_history, **settings})
        head = head_type(encoder, head_settings)  # type: ignore[call-arg, arg-type]
        width, height = encoder.framing.size
        if width % head.cell_side_px or height % head.cell_side_px:
            raise EventSSLError(
                f"framing.size must be a multiple of {head.cell_side_px} for {head.task_name}, got {width}x{height}"
            )
        return head.to(encoder.device)
