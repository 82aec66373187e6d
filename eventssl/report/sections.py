"""Sections of the HTML reports: training, per-class scores, label errors, label efficiency and activity."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from ..augment.views import ViewMaker
from ..console import format_count_with_noun
from ..data.clips.store import ClipStore
from ..evaluation.metrics import compute_wilson_interval
from ..results import Suspect
from . import charts
from .formatting import (
    AnyResult,
    ReportTable,
    collect_model_and_baseline_scores,
    format_interval_column_title,
    format_percent_with_confidence_interval,
    format_time_range,
)
from .images import render_frame_png
from .page import MAX_TABLE_ROWS, CaptionedImage, ReportSection, TitledImageRow
from .task_summaries import get_main_metric

_EXAMPLE_CLIP_COUNT = 4
_EXAMPLE_VIEW_COUNT = 4
_CURVE_TITLES = {
    "val_knn": "kNN accuracy on validation data",
    "val_top1": "accuracy on validation data",
    "loss": "loss",
    "rank": "effective rank of a batch's features",
    "spread": "feature spread",
}


def build_training_curves_section(history: Sequence[dict[str, float]]) -> ReportSection:
    """Plot the logged metrics by epoch. A row of `history` holds `epoch` and any subset of the metrics."""

    def get_metric_series_by_epoch(name: str) -> tuple[list[float], list[float]]:
        rows = [row for row in history if name in row]
        return [row["epoch"] for row in rows], [row[name] for row in rows]

    names = dict.fromkeys(name for row in history for name in row)
    task_titles = {
        name: f"{name.removeprefix('val_')} on validation data"
        for name in names
        if name.startswith("val_") and name not in _CURVE_TITLES
    }
    plots = [
        charts.plot_lines(
            {name: get_metric_series_by_epoch(name)},
            "epoch",
            title,
            as_percent="accuracy" in title,
            from_zero=name in ("rank", "spread"),
        )
        for name, title in (task_titles | _CURVE_TITLES).items()
        if name in names
    ]
    loss_terms = {
        name.removeprefix("loss/"): get_metric_series_by_epoch(name) for name in names if name.startswith("loss/")
    }
    if loss_terms:
        plots.append(charts.plot_lines(loss_terms, "epoch", "terms of the loss"))
    rates = {
        f"layer {name.removeprefix('rate/')}": get_metric_series_by_epoch(name)
        for name in names
        if name.startswith("rate/")
    }
    if rates:
        plots.append(charts.plot_lines(rates, "epoch", "firing rates", as_percent=True))
    text = "A low loss does not show that the features are good. A rank near 1 or a spread near 0 is a collapse."
    if any(name.startswith("val_") for name in names):
        text = f"The validation score shows whether training helps. {text}"
    return ReportSection("Training", text, plots)


def build_retrieval_sections(result: AnyResult) -> list[ReportSection]:
    """Return a section that plots the retrieval of the model and its baselines, or none if the result has none."""
    if "retrieval" not in result:
        return []
    values = {name: 100 * scores["retrieval"] for name, scores in collect_model_and_baseline_scores(result).items()}
    text = "If pre-training helped, this model is above both baselines."
    return [ReportSection("Retrieval", text, [charts.plot_bars(values, "views that find their pair, %", x_max=100)])]


def build_augmented_views_section(
    clips: ClipStore, views: ViewMaker, names: Sequence[str] | None = None
) -> ReportSection:
    """Show a few clips beside random views of them: the first clips if they have `names`, else evenly spaced ones."""
    if names:
        clip_indices = np.arange(len(names))
    else:
        clip_indices = np.unique(np.linspace(0, len(clips) - 1, _EXAMPLE_CLIP_COUNT).astype(int))
        names = [f"{clips.framing.clip_display_name} {index}" for index in clip_indices]
    steps = clips.framing.steps
    generator = torch.Generator().manual_seed(0)
    frames = clips.load_frames(clip_indices)
    view_batches = [views(clips.load_batch(clip_indices), steps, generator) for _ in range(_EXAMPLE_VIEW_COUNT)]
    strips = []
    for index, name in enumerate(names):
        images = {"all frames": frames[index].sum(0)}
        images |= {f"frame {step + 1}": frames[index, step] for step in (0, steps // 2, steps - 1)}
        images |= {f"view {ordinal}": batch[index].sum(0) for ordinal, batch in enumerate(view_batches, 1)}
        strips.append(
            TitledImageRow(
                name, [CaptionedImage(render_frame_png(image), caption) for caption, image in images.items()]
            )
        )
    text = "ON is red and OFF is blue. Frames should be upright, and each view should still show its subject."
    return ReportSection("Frames and augmented views", text, strips=strips)


def build_per_class_sections(result: AnyResult) -> list[ReportSection]:
    """Return a table of the tested classes, least accurate first, and the confusion matrix."""
    confusion = np.array(result["confusion"])
    classes = result.get("classes") or result["data"]["classes"]
    idle_counts = np.array(result.get("idle_by_class", [0] * len(classes)))
    class_sizes = confusion.sum(1) + idle_counts
    errors = confusion - np.diag(confusion.diagonal())
    accuracies = confusion.diagonal() / np.maximum(class_sizes, 1)
    rows = []
    for index in np.argsort(accuracies, kind="stable"):
        if not class_sizes[index]:
            continue
        interval = compute_wilson_interval(accuracies[index], class_sizes[index])
        top_error = ""
        if idle_counts[index] > errors[index].max():
            top_error = f"none: idle ({format_count_with_noun(idle_counts[index], 'time')})"
        elif errors[index].any():
            top_error = f"{classes[errors[index].argmax()]} ({format_count_with_noun(errors[index].max(), 'time')})"
        accuracy = format_percent_with_confidence_interval(accuracies[index], interval)
        rows.append([classes[index], f"{class_sizes[index]:,}", accuracy, top_error])
    table = ReportTable(["class", "tested", format_interval_column_title("accuracy"), "most confused with"], rows)
    return [
        ReportSection("Classes", "The least accurate come first.", table=table),
        ReportSection(
            "Confusion matrix",
            "Shading is the fraction of each true class.",
            [charts.plot_confusion_matrix(confusion, classes)],
            is_wide=len(classes) > charts.MAX_ANNOTATED_CLASSES,
        ),
    ]


def build_label_error_sections(label_errors: Sequence[Suspect]) -> list[ReportSection]:
    """Return a section that lists the first label errors, or no section if there are none."""
    if not label_errors:
        return []
    rows = [
        [error["file"], format_time_range(error), error["label"], f"{error['support']:.0%}", error["suggested"]]
        for error in label_errors[:MAX_TABLE_ROWS]
    ]
    text = (
        "Their nearest neighbours have another label. The least supported come first; suspects.csv has the whole list."
    )
    table = ReportTable(["file", "seconds", "label", "neighbours' vote for it", "their label"], rows)
    return [ReportSection("Probable label errors", text, table=table)]


def build_label_efficiency_sections(comparison: AnyResult) -> list[ReportSection]:
    """Return a section that plots the score by label count, or no section if no row has a label count."""
    curves: dict[tuple[str, ...], list[AnyResult]] = defaultdict(list)
    for row in comparison["rows"]:
        if row["labels"]:
            curves[row["kind"], row["group"], row["split"]["fingerprint"]].append(row)
    if not curves:
        return []
    kinds = [kind for kind, *_ in curves]
    series = {}
    for ordinal, (kind, rows) in enumerate(zip(kinds, curves.values(), strict=True), 1):
        name = kind if kinds.count(kind) == 1 else f"{kind} {ordinal} ({Path(rows[0]['runs'][0]).name})"
        series[name] = (
            [row["labels"] for row in rows],
            [row["score"] for row in rows],
            [row["spread"] or 0 for row in rows],
        )
    metric = get_main_metric(comparison["rows"][0])
    as_percent = metric.format_spec.endswith("%")
    plot = charts.plot_lines(series, "labelled recordings", metric.title, log_x=True, as_percent=as_percent)
    return [ReportSection("Label efficiency", "Bars are one standard deviation over seeds.", [plot])]


def build_analysis_sections(result: AnyResult) -> list[ReportSection]:
    """Return the activity by layer and, for a classifier, its accuracy under weight noise."""
    rates = {f"layer {name}": 100 * rate for name, rate in result["firing_rates"].items()}
    operations = {layer["name"]: (layer["acs"] + layer["macs"]) / 1e6 for layer in result["layers"]}
    bars_by_label = {"firing rate, %": rates, "million operations per clip": operations}
    plots = [charts.plot_bars(values, label) for label, values in bars_by_label.items() if values]
    sections = [
        ReportSection("Activity", "A layer that receives spikes computes only where its input is not zero.", plots)
    ]
    if rows := result.get("noise"):
        series = ([row["deviation"] for row in rows], [row["top1"] for row in rows], [row["spread"] for row in rows])
        plot = charts.plot_lines({"": series}, "standard deviation of the noise", "top-1", as_percent=True)
        text = "A flat minimum keeps its accuracy when the weights are perturbed."
        sections.append(ReportSection("Weight noise", text, [plot]))
    return sections
