"""Sections of the `knn` report: accuracy by k, the feature map, the neighbour gallery and near-duplicates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from ..console import format_count_with_noun
from ..data.arrays import sample_fixed_indices
from ..data.prepared_dataset import PreparedDataset
from ..evaluation.knn import NeighbourSearchResult
from . import charts
from .formatting import AnyResult, ReportTable, collect_model_and_baseline_scores
from .images import render_frame_png
from .page import MAX_TABLE_ROWS, CaptionedImage, ReportSection, TitledImageRow
from .projection import project_to_2d

_MAX_MAP_POINTS = 1000
_MAX_GALLERY_ROWS = 10
_MAX_GALLERY_ERRORS = 6  # of those rows
_MAX_GALLERY_NEIGHBOURS = 7


def build_k_sweep_section(result: AnyResult) -> ReportSection:
    """Plot the kNN accuracy of the model and of each baseline by the number of neighbours."""
    series = {
        name: ([int(k) for k in scores["by_k"]], list(scores["by_k"].values()))
        for name, scores in collect_model_and_baseline_scores(result).items()
    }
    text = f"The headline uses k = {result['k']}, selected without the scored recordings."
    return ReportSection(
        "Number of neighbours", text, [charts.plot_lines(series, "k", "top-1", log_x=True, as_percent=True)]
    )


def build_tsne_plot_section(
    features: ndarray, labels: ndarray | None = None, classes: Sequence[str] = (), unit: str = "recording"
) -> ReportSection:
    """Plot the t-SNE of a sample of `features` [N, D], coloured by `labels` [N]. `unit` is the noun for one row."""
    indices = sample_fixed_indices(len(features), _MAX_MAP_POINTS)
    point_labels = np.zeros_like(indices) if labels is None else labels[indices]
    plot = charts.plot_scatter(project_to_2d(features[indices]), point_labels, classes)
    points = format_count_with_noun(len(indices), unit)
    text = f"t-SNE of {points}. Nearby points have similar features; large distances mean little."
    return ReportSection("Map of the features", text, [plot])


def build_neighbour_gallery_section(
    prepared: PreparedDataset, neighbours: NeighbourSearchResult, votes: ndarray | None = None, unit: str = "recording"
) -> ReportSection:
    """Show random queries beside their neighbours. Given `votes` [Q, classes], start with the most confident errors."""
    labels = prepared.labels
    order = np.random.default_rng(0).permutation(len(neighbours.query_indices))
    text = f"Each row is a {unit} and then its nearest neighbours, summed over time, with their cosine similarity."
    if votes is not None:
        is_error = votes.argmax(1) != labels[neighbours.query_indices]
        by_confidence = np.argsort(-votes.max(1), kind="stable")
        order = np.concatenate([by_confidence[is_error[by_confidence]][:_MAX_GALLERY_ERRORS], order[~is_error[order]]])
        text += " The most confident errors come first. Red marks a neighbour of another class."

    strips = []
    for row in order[:_MAX_GALLERY_ROWS]:
        query_index = neighbours.query_indices[row]
        title = prepared.recordings[query_index].name
        if votes is not None:
            outcome = "misclassified" if is_error[row] else "correctly classified"
            title += f": {outcome} as {prepared.classes[votes[row].argmax()]}, by {votes[row].max():.0%} of the vote"
        tiles = [_build_recording_tile(prepared, query_index, "(query)")]
        shown_indices = neighbours.neighbour_indices[row, :_MAX_GALLERY_NEIGHBOURS]
        for index, similarity in zip(shown_indices, neighbours.similarities[row], strict=False):
            is_mismatch = labels[index] != labels[query_index]
            tiles.append(_build_recording_tile(prepared, index, f"({similarity:.2f})", is_mismatch))
        strips.append(TitledImageRow(title, tiles))
    return ReportSection("Nearest neighbours", text, strips=strips)


def _build_recording_tile(
    prepared: PreparedDataset, recording_index: int, caption: str, is_mismatch: bool = False
) -> CaptionedImage:
    """Show the recording's middle clip, summed over time."""
    clip_indices = np.flatnonzero(prepared.clips.table["recording"] == recording_index)
    frames = prepared.clips.load_frames(clip_indices[[len(clip_indices) // 2]])[0]
    recording = prepared.recordings[recording_index]
    return CaptionedImage(
        render_frame_png(frames.sum(0)), f"{recording.label or ''} {caption}", recording.name, is_mismatch
    )


def build_duplicates_section(pairs: Sequence[dict[str, Any]], unit: str) -> ReportSection:
    """List the first of a result's `near_duplicates`."""
    rows = [[pair["a"], pair["b"], f"{pair['cosine']:.4f}"] for pair in pairs[:MAX_TABLE_ROWS]]
    text = f"{len(pairs):,} pairs have almost the same features."
    if len(pairs) > MAX_TABLE_ROWS:
        text += " The rest are in report.json."
    return ReportSection(
        "Near-duplicates", text, table=ReportTable([unit, "near-duplicate", "cosine"], rows) if rows else None
    )
