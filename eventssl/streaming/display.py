"""A window that shows the latest events, with the latest prediction over them."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from ..console import escape_control_characters
from ..errors import EventSSLError, Parameter
from ..events.stream import Size
from ..results import Timed
from .overlay import PredictionOverlay

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_IMAGE_SIDE = 640  # a larger sensor is binned
_MIN_FRAME_INTERVAL_S = 1 / 25
_MAX_DRAWING_FRACTION = 1 / 3  # of the time. The rest is left for classification
_OFF, _NO_EVENT, _ON = range(3)
_COLORS = np.array([(64, 126, 201), (24, 28, 36), (255, 255, 255)], np.uint8)  # for those three values
_OVERLAY_COLOR = "#ffd23f"


def open_window_figure() -> "Figure":
    """Return a figure in a new window. Raise if there is no display or no GUI toolkit."""
    from matplotlib import pyplot

    try:
        figure = pyplot.figure("eventssl live")
        if figure.canvas.required_interactive_framework:
            figure.show()
            return figure
        pyplot.close(figure)
        cause = f"matplotlib's backend is {pyplot.get_backend()}"
    except Exception as error:  # Each GUI toolkit raises a type of its own.
        cause = str(error)
    raise EventSSLError(
        Parameter("show"), f" needs a display and a GUI toolkit, such as tkinter or PySide6, and found none ({cause})"
    )


class LiveDisplay:
    """Draws into `figure` the events since its last frame, and the last row's caption, `box`, points and boxes."""

    def __init__(self, figure: "Figure", sensor: Size, format_prediction: Callable[[Timed], str]) -> None:
        from matplotlib.patches import Rectangle

        self.is_open = True  # until the user closes the window
        self._figure = figure
        self._format_prediction = format_prediction
        self._sensor = sensor
        self._bin_side = -(-max(sensor) // _MAX_IMAGE_SIDE)
        width, height = (-(-side // self._bin_side) for side in sensor)
        self._pixels = np.full((height, width), _NO_EVENT, np.uint8)
        self._next_frame_s = 0.0
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        extent = 0, width * self._bin_side, height * self._bin_side, 0  # so that coordinates are sensor pixels
        self._image = axes.imshow(_COLORS[self._pixels], extent=extent, interpolation="nearest")
        self._box = Rectangle((0, 0), 0, 0, fill=False, edgecolor=_OVERLAY_COLOR, linewidth=2, visible=False)
        axes.add_patch(self._box)
        self._overlay = PredictionOverlay(axes, _OVERLAY_COLOR)
        text_style: dict[str, Any] = {"color": _OVERLAY_COLOR, "backgroundcolor": "black", "size": 18, "va": "top"}
        self._caption = axes.text(0.02, 0.97, "", transform=axes.transAxes, parse_math=False, **text_style)
        figure.canvas.mpl_connect("close_event", lambda _: setattr(self, "is_open", False))

    def add_events(self, events: ndarray) -> None:
        """Add a structured array with the fields x, y and p to the next frame."""
        x = events["x"]
        y = events["y"]
        is_inside = (x >= 0) & (x < self._sensor[0]) & (y >= 0) & (y < self._sensor[1])
        values = np.where(events["p"][is_inside], _ON, _OFF)
        self._pixels[y[is_inside] // self._bin_side, x[is_inside] // self._bin_side] = values

    def set_prediction(self, row: Timed) -> None:
        caption = "idle" if row["idle"] else "skipped" if "problem" in row else self._format_prediction(row)
        self._caption.set_text(escape_control_characters(caption))
        self._overlay.set_prediction(row)
        box: Any = row.get("box")
        self._box.set_visible(box is not None)
        if box is not None:
            self._box.set_bounds(*box)

    def draw_frame_if_due(self) -> None:
        start_s = time.monotonic()
        if start_s < self._next_frame_s:
            return
        self._image.set_data(_COLORS[self._pixels])
        self._pixels.fill(_NO_EVENT)
        self._figure.canvas.draw_idle()
        self._figure.canvas.flush_events()
        drawing_s = time.monotonic() - start_s
        self._next_frame_s = start_s + max(_MIN_FRAME_INTERVAL_S, drawing_s / _MAX_DRAWING_FRACTION)

    def close_window(self) -> None:
        from matplotlib import pyplot

        pyplot.close(self._figure)
