"""The report's sections for regression, multi-label classification and anomaly detection."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from ..tasks.anomaly import AnomalyTask
from ..tasks.labelled_split import LabelledSplit
from ..tasks.multilabel import MultilabelTask
from ..tasks.regression import RegressionTask
from . import charts
from .images import render_frame_png
from .page import CaptionedImage, ReportSection, TitledImageRow

_WORST_CASE_COUNT = 8
_MAX_PLOTTED_POINTS = 2000


def _build_worst_case_row(
    title: str, split: LabelledSplit, errors: ndarray, describe: Callable[[int], str]
) -> TitledImageRow:
    """Draw the middle clip of the recordings with the largest `errors` [N]. NaN excludes a recording."""
    positions = np.argsort(-errors, kind="stable")[: min(_WORST_CASE_COUNT, np.count_nonzero(~np.isnan(errors)))]
    tiles = []
    for position in positions.tolist():
        clip_indices = np.flatnonzero(split.clips.table["recording"] == position)
        frames = split.clips.load_frames(clip_indices[[len(clip_indices) // 2]])[0]
        name = split.dataset.recordings[split.recording_indices[position]].name
        tiles.append(CaptionedImage(render_frame_png(frames.sum(0)), describe(position), name))
    return TitledImageRow(title, tiles)


def _build_worst_cases_section(*rows: TitledImageRow) -> ReportSection:
    return ReportSection("Worst cases", "Point at a clip for its name.", strips=rows)


def build_regression_sections(task: RegressionTask, split: LabelledSplit, outputs: ndarray) -> list[ReportSection]:
    targets = split.targets[:, 0]
    values = outputs[:, 0]
    step = -(-len(split) // _MAX_PLOTTED_POINTS)
    plot = charts.plot_predicted_against_true(targets[::step], values[::step])
    row = _build_worst_case_row(
        "predicted (true)", split, np.abs(values - targets), lambda i: f"{values[i]:.4g} ({targets[i]:.4g})"
    )
    return [ReportSection("Predictions", "A correct one lies on the line.", [plot]), _build_worst_cases_section(row)]


def build_multilabel_sections(task: MultilabelTask, split: LabelledSplit, outputs: ndarray) -> list[ReportSection]:
    def describe_prediction(position: int) -> str:
        predicted = ", ".join(np.compress(outputs[position] > 0, task.classes)) or "none"
        return f"{predicted} ({', '.join(np.compress(split.targets[position], task.classes)) or 'none'})"

    losses = np.logaddexp(0, (1 - 2 * split.targets) * outputs).sum(1)
    return [_build_worst_cases_section(_build_worst_case_row("predicted (true)", split, losses, describe_prediction))]


def build_anomaly_sections(task: AnomalyTask, split: LabelledSplit, outputs: ndarray) -> list[ReportSection]:
    scores = outputs[:, 0]
    errors_by_title = {
        "normal, with the highest scores": np.where(split.targets == 0, scores, np.nan),
        "anomalous, with the lowest scores": np.where(split.targets == 1, -scores, np.nan),
    }
    rows = [
        _build_worst_case_row(title, split, errors, lambda i: f"{scores[i]:.2f}")
        for title, errors in errors_by_title.items()
    ]
    return [_build_worst_cases_section(*rows)]
