"""Charts as SVG documents. Labels stay text: none is parsed as mathematics, and the browser's fonts render them."""

import functools
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec

import numpy as np
from numpy import ndarray

from ..console import escape_control_characters

P = ParamSpec("P")
# (x, y), or (x, y, the half-length of each error bar)
Series = tuple[Sequence[float], Sequence[float]] | tuple[Sequence[float], Sequence[float], Sequence[float]]

MAX_ANNOTATED_CLASSES = 15  # A larger confusion matrix has small cells without counts.
_MAX_LABEL_LENGTH = 40
_MIN_AXIS_SPAN = 0.2  # 20 percentage points, or 20% of the largest magnitude
_AXES_FRACTION = 0.77  # of a figure's side, with matplotlib's default margins
_RC_PARAMS: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
}


def _wrap_plot_as_svg_renderer(draw: Callable[Concatenate[Any, P], None]) -> Callable[P, bytes]:
    """Decorate `draw(axes, ...)`, so that it is called without `axes` and returns the figure as SVG."""

    @functools.wraps(draw)
    def render_svg(*args: P.args, **kwargs: P.kwargs) -> bytes:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        buffer = io.BytesIO()
        # Matplotlib warns of glyphs that its font lacks, but only the browser has to render them.
        with rc_context(_RC_PARAMS), warnings.catch_warnings(action="ignore"):
            figure = Figure((4.6, 2.6))
            draw(figure.subplots(), *args, **kwargs)
            figure.savefig(buffer, format="svg", bbox_inches="tight", dpi=150)
        return buffer.getvalue()

    return render_svg


def _truncate_label(label: str) -> str:
    label = escape_control_characters(label).replace("\n", " ")
    return label if len(label) <= _MAX_LABEL_LENGTH else label[: _MAX_LABEL_LENGTH - 1] + "…"


def _add_legend(axes: Any, handles: Sequence[Any], names: Sequence[str]) -> None:
    column_count = 3 if max(map(len, names)) < 22 else 1
    legend = axes.legend(
        handles, ["-"] * len(names), frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=column_count
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(_truncate_label(name))  # `legend()` would hide a name that starts with an underscore.


def widen_axis_range(lower: float, upper: float, is_fraction: bool) -> tuple[float, float]:
    """Return limits that contain `lower` and `upper`, and are too far apart to magnify a negligible change."""
    span = _MIN_AXIS_SPAN * (1 if is_fraction else max(abs(lower), abs(upper)))
    if upper - lower >= span:
        return lower, upper
    start = (lower + upper - span) / 2
    if is_fraction:
        start = min(max(start, min(lower, 0)), max(upper, 1) - span)
    return start, start + span


@_wrap_plot_as_svg_renderer
def plot_lines(
    axes: Any,
    series: Mapping[str, Series],
    x_label: str,
    title: str,
    log_x: bool = False,
    as_percent: bool = False,
    from_zero: bool = False,
) -> None:
    """Plot a line for each named series.

    Args:
        log_x: use a logarithmic x axis, with a tick at every x value.
        as_percent: show the y values, which are fractions, as percentages.
        from_zero: start the y axis at 0.
    """
    handles = [
        axes.errorbar(*values, marker="o" if len(values[0]) < 30 else "", ms=3, lw=1.4, capsize=2)
        for values in series.values()
    ]
    axes.set_xlabel(x_label)
    axes.set_title(title, loc="left", fontweight="bold", fontsize=9)
    axes.grid(alpha=0.25)
    if log_x:
        ticks = sorted({x for values in series.values() for x in values[0]})
        axes.set_xscale("log")
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        axes.minorticks_off()
    lower, upper = axes.get_ylim()
    axes.set_ylim(*widen_axis_range(lower, upper, as_percent))
    if from_zero:
        axes.set_ylim(bottom=0)
    if as_percent:
        axes.yaxis.set_major_formatter(lambda fraction, _: f"{100 * fraction:.4g}%")
    if len(series) > 1:
        _add_legend(axes, handles, list(series))


@_wrap_plot_as_svg_renderer
def plot_bars(axes: Any, values: Mapping[str, float], x_label: str, x_max: float | None = None) -> None:
    """Plot a horizontal bar for each named value, from top to bottom."""
    axes.figure.set_figheight(0.8 + 0.22 * len(values))
    axes.barh(list(values), list(values.values()))
    axes.invert_yaxis()
    axes.set_xlim(right=x_max)
    axes.set_xlabel(x_label)


@_wrap_plot_as_svg_renderer
def plot_confusion_matrix(axes: Any, counts: ndarray, classes: Sequence[str]) -> None:
    """Plot `counts` [true class, predicted class]. The figure grows with the classes, so each row stays readable."""
    is_annotated = len(classes) <= MAX_ANNOTATED_CLASSES
    cell_inches = 0.36 if is_annotated else 0.15
    figure_inches = max(2.2, len(classes) * cell_inches) / _AXES_FRACTION
    axes.figure.set_size_inches(figure_inches, figure_inches)
    fractions = counts / np.maximum(1, counts.sum(1, keepdims=True))
    axes.imshow(np.sqrt(fractions), cmap="Blues", vmin=0, vmax=1, interpolation="none")
    names = [_truncate_label(name) for name in classes]
    axes.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 3 else 0, fontsize=8)
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set(xlabel="predicted", ylabel="true")
    if is_annotated:
        for row, column in np.argwhere(counts):
            colour = "white" if fractions[row, column] > 0.4 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", fontsize=8, color=colour)


@_wrap_plot_as_svg_renderer
def plot_scatter(axes: Any, points: ndarray, labels: ndarray, classes: Sequence[str]) -> None:
    """Plot `points` [N, 2], coloured by `labels` [N]. If there are `classes`, name each one at its median."""
    from matplotlib import colormaps

    axes.figure.set_size_inches(6, 4.6)
    axes.axis("off")
    colormap = colormaps["tab10" if len(classes) <= 10 else "tab20"]
    font_size = 9 if len(classes) <= 20 else 5
    for label in np.unique(labels):
        class_points = points[labels == label]
        colour = colormap(label % colormap.N)
        axes.scatter(*class_points.T, s=9, lw=0, alpha=0.75, color=colour, rasterized=True)
        if classes:
            box = {"fc": "white", "ec": colour, "alpha": 0.85, "boxstyle": "round,pad=0.2"}
            name = _truncate_label(classes[label])
            axes.text(*np.median(class_points, 0), name, ha="center", fontsize=font_size, bbox=box)


@_wrap_plot_as_svg_renderer
def plot_predicted_against_true(axes: Any, true_values: ndarray, predicted_values: ndarray) -> None:
    axes.figure.set_size_inches(3.6, 3.6)
    axes.scatter(true_values, predicted_values, s=9, lw=0, alpha=0.6, rasterized=True)
    axes.axline((true_values[0], true_values[0]), slope=1, color="grey", lw=0.8)
    axes.set(xlabel="true", ylabel="predicted")
