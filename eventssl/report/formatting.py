"""The types and the text formats that summaries and report sections share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

AnyResult = Mapping[str, Any]  # one of the types in `eventssl.results`, possibly read from a file
BASELINE_NAMES = {
    "linear_probe": "the frozen encoder",
    "untrained": "the untrained encoder",
    "raw_frames": "raw frames",
    "centroid": "the events' centroid",
    "event_clusters": "clusters of events",
    "majority": "the majority class",
    "median": "the training median",
    "frequency": "the class frequencies",
}


class ReportTable(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


class ResultSummary(NamedTuple):
    headline: str
    table: ReportTable | None = None
    notes: Sequence[str] = ()
    extra_tables: Sequence[ReportTable] = ()  # shown after `table`; the first column's name is each one's title

    @property
    def tables(self) -> list[ReportTable]:
        return [self.table, *self.extra_tables] if self.table else list(self.extra_tables)


def format_percent_with_confidence_interval(fraction: float, interval: Sequence[float]) -> str:
    """Format a fraction and its confidence interval as percentages, such as `91.2% (89.0-93.1)`."""
    return f"{fraction:.1%} ({100 * interval[0]:.1f}-{100 * interval[1]:.1f})"


def format_headline_interval(interval: Sequence[float]) -> str:
    """Format the confidence interval of a fraction for a sentence."""
    return f"95% confidence interval {100 * interval[0]:.1f}-{interval[1]:.1%}"


def format_interval_column_title(metric_title: str) -> str:
    """Return the title of a column of `format_percent_with_confidence_interval`."""
    return f"{metric_title} (95% CI)"


def is_difference_significant(first: AnyResult, second: AnyResult, metric: str) -> bool:
    """Return whether Newcombe's 95% interval of the difference in the fraction `metric` excludes 0."""
    lower, higher = sorted([first, second], key=lambda scores: scores[metric])
    margin = math.hypot(higher[metric] - higher[f"{metric}_ci95"][0], lower[f"{metric}_ci95"][1] - lower[metric])
    return higher[metric] - lower[metric] > margin


def format_time_range(row: AnyResult) -> str:
    """Format the `start_s` and `end_s` of a result's row, such as `0.500-0.600`."""
    return f"{row['start_s']:.3f}-{row['end_s']:.3f}"


def get_clip_or_window_noun(data_summary: AnyResult, default: str = "clip") -> str:
    """Return the noun for one clip of a dataset: "window" if its recordings are cut into windows, else `default`."""
    return "window" if data_summary.get("windows") else default


def collect_model_and_baseline_scores(result: AnyResult) -> dict[str, AnyResult]:
    """Return the model's scores and then each baseline's, by the name that a table or a legend shows."""
    baselines = {BASELINE_NAMES[name].removeprefix("the "): scores for name, scores in result["baselines"].items()}
    return {"this model": result, **baselines}
