"""Draws a row's keypoints and detected boxes over the live window's events."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..console import escape_control_characters

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes


class PredictionOverlay:
    """Draws into `axes`, whose coordinates are sensor pixels with 0 at the edge of the first pixel."""

    def __init__(self, axes: "Axes", color: str) -> None:
        self._axes = axes
        self._color = color
        self._artists: list[Artist] = []

    def set_prediction(self, row: Mapping[str, Any]) -> None:
        """Replace what is drawn with the row's `points` and `boxes`, if it has any."""
        from matplotlib.patches import Rectangle

        for artist in self._artists:
            artist.remove()
        self._artists = []
        style: dict[str, Any] = {"color": self._color, "clip_on": True}
        for point in row.get("points") or ():
            position = point["x"] + 0.5, point["y"] + 0.5
            self._artists += self._axes.plot(
                *position, "+", markersize=16, markeredgewidth=2, scalex=False, scaley=False, **style
            )
        for box in row.get("boxes") or ():
            outline = Rectangle((box["x"], box["y"]), box["w"], box["h"], fill=False, linewidth=2, **style)
            caption = f"{escape_control_characters(box['label'])} {box['score']:.0%}"
            self._artists.append(self._axes.add_artist(outline))
            self._artists.append(self._axes.text(box["x"], box["y"], caption, va="bottom", parse_math=False, **style))
