"""Draws points and boxes over a clip's events: labels in green, and predictions in magenta."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray
from PIL import Image, ImageDraw

from ..data.targets import TaskName
from .images import render_frame_image

_LABEL_COLOUR = "#00a020"
_PREDICTION_COLOUR = "#e000e0"
_POINT_RADIUS_PX = 5
_LINE_WIDTH_PX = 2
_TEXT_HEIGHT_PX = 12
_MAX_CAPTION_LENGTH = 40


class Overlay(NamedTuple):
    """Points or boxes in fractions of the frame. A NaN point and a box without area are not drawn."""

    points: ndarray | None = None  # [K, 2]: x and y
    boxes: ndarray | None = None  # [M, 4]: x, y, width and height
    captions: Sequence[str] = ()  # of each point or box, or none


def build_overlay(task: TaskName, frame_target: ndarray, names: Sequence[str]) -> Overlay:
    """Convert one row of `PreparedDataset.frame_targets`. `names` are the dataset's `target_names`."""
    if task == "keypoints":
        return Overlay(points=frame_target, captions=names if len(names) > 1 else ())
    if task == "detection":
        boxes = frame_target[frame_target[:, 4] >= 0]
        return Overlay(boxes=boxes[:, :4], captions=[names[int(class_index)] for class_index in boxes[:, 4]])
    return Overlay()


def _compute_outlines_px(overlay: Overlay, image_size: tuple[int, int]) -> ndarray:
    """Return the left, top, right and bottom [N, 4] of each point's circle or of each box."""
    if overlay.points is not None:
        centres = overlay.points * image_size
        return np.hstack([centres - _POINT_RADIUS_PX, centres + _POINT_RADIUS_PX])
    boxes = np.empty((0, 4)) if overlay.boxes is None else overlay.boxes
    return np.hstack([boxes[:, :2] * image_size, (boxes[:, :2] + boxes[:, 2:]) * image_size])


def _draw_items(image: Image.Image, overlay: Overlay, colour: str, has_captions_below: bool) -> None:
    draw = ImageDraw.Draw(image)
    draw_outline = draw.rectangle if overlay.points is None else draw.ellipse
    for index, (left, top, right, bottom) in enumerate(_compute_outlines_px(overlay, image.size).tolist()):
        if not (left < right and top < bottom):  # also true of NaN
            continue
        draw_outline((left, top, right, bottom), outline=colour, width=_LINE_WIDTH_PX)
        if overlay.captions:
            text_top = np.clip(
                bottom if has_captions_below else top - _TEXT_HEIGHT_PX, 0, image.height - _TEXT_HEIGHT_PX
            )
            caption = ascii(overlay.captions[index][:_MAX_CAPTION_LENGTH])[1:-1]  # the default font has only ASCII
            draw.text((max(left, 0), float(text_top)), caption, colour)


def draw_overlay(
    counts: ndarray, labels: Overlay | None, predictions: Overlay | None = None, min_width: int = 240
) -> Image.Image:
    """Return the sum of the frames `counts` [T, 2, H, W], enlarged to `min_width` pixels or more, with the overlays."""
    image = render_frame_image(torch.as_tensor(counts).sum(0))
    scale = -(-min_width // image.width)
    image = image.resize((scale * image.width, scale * image.height), Image.Resampling.NEAREST)
    _draw_items(image, labels or Overlay(), _LABEL_COLOUR, has_captions_below=False)
    _draw_items(image, predictions or Overlay(), _PREDICTION_COLOUR, has_captions_below=True)
    return image
