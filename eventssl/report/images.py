"""Render event counts as PNG images: ON is red and OFF is blue."""

import io
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy import ndarray
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor

from .page import TitledImageRow

_POLARITY_RGB = np.array([[20, 90, 220], [225, 50, 30]])  # OFF, ON
_MAX_OPACITY = 0.85
_MAX_TILE_SIDE_PX = 128
_TEXT_HEIGHT_PX = 16
_MARGIN_PX = 4
_SHEET_COLOUR = "#e8ebf0"


def encode_png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "png")
    return buffer.getvalue()


def _convert_counts_to_pixel_intensity(counts: Tensor) -> ndarray:
    """Map `counts` to the range 0 to 1. The scale is a quantile, so that a hot pixel does not dim the others."""
    roots = counts.sqrt().numpy()
    scale = np.quantile(roots[roots > 0], 0.95) if roots.any() else 1
    return np.minimum(1, roots / scale)


def _to_rgb(intensity: ndarray) -> ndarray:
    """Blend the polarities' `intensity` [2, ...] onto white, as uint8 [..., 3]."""
    absorption = np.einsum("p...,pc->...c", intensity, (255 - _POLARITY_RGB) * _MAX_OPACITY)
    return (255 - absorption).clip(0, 255).astype(np.uint8)


def render_sprite_sheet(counts: Tensor) -> bytes:
    """Render `counts` [T, 2, H, W] as their sum and then each frame, side by side, with 4 levels per polarity."""
    intensity = np.concatenate(
        [_convert_counts_to_pixel_intensity(counts.sum(0)), *_convert_counts_to_pixel_intensity(counts)], -1
    )
    off_levels, on_levels = np.rint(3 * intensity).astype(np.uint8)
    image = Image.fromarray(4 * off_levels + on_levels)
    image.putpalette(_to_rgb(np.indices((4, 4)) / 3).tobytes())
    return encode_png(image)


def render_frame_image(counts: Tensor) -> Image.Image:
    """Render `counts` [2, H, W] at their own size."""
    return Image.fromarray(_to_rgb(_convert_counts_to_pixel_intensity(counts)))


def render_frame_png(counts: Tensor) -> bytes:
    """Render `counts` [2, H, W], reduced if a side exceeds `_MAX_TILE_SIDE_PX`."""
    image = render_frame_image(counts)
    image.thumbnail((_MAX_TILE_SIDE_PX, _MAX_TILE_SIDE_PX))
    return encode_png(image.quantize(64))


def _render_strip(strip: TitledImageRow) -> Image.Image:
    """Render the title of `strip` above its captioned tiles. Unless they are large, they are scaled to one size."""
    images = [Image.open(io.BytesIO(tile.png)).convert("RGB") for tile in strip.tiles]
    tile_size = _MAX_TILE_SIDE_PX, _MAX_TILE_SIDE_PX
    if strip.is_large:
        tile_size = max(image.width for image in images), max(image.height for image in images)
    column_width = tile_size[0] + _MARGIN_PX
    size = column_width * len(images) + _MARGIN_PX, tile_size[1] + 2 * _TEXT_HEIGHT_PX + 6
    row = Image.new("RGB", size, _SHEET_COLOUR)
    draw = ImageDraw.Draw(row)
    draw.text((_MARGIN_PX, 3), ascii(strip.title)[1:-1], "black")
    top = _TEXT_HEIGHT_PX + 2
    for column, (tile, image) in enumerate(zip(strip.tiles, images, strict=True)):
        left = _MARGIN_PX + column * column_width
        scaled = ImageOps.contain(image, tile_size, Image.Resampling.NEAREST)
        row.paste(scaled, (left, top))
        draw.text((left, top + scaled.height + 1), tile.caption, "#525c6b")
    return row


def render_contact_sheet(strips: Sequence[TitledImageRow]) -> bytes:
    """Render `strips` as one PNG, with a titled row of captioned tiles for each."""
    rows = list(map(_render_strip, strips))
    sheet = Image.new("RGB", (max(row.width for row in rows), sum(row.height for row in rows)), _SHEET_COLOUR)
    for row, top in zip(rows, accumulate((row.height for row in rows), initial=0), strict=False):
        sheet.paste(row, (0, top))
    return encode_png(sheet)
