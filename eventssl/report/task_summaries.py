"""Summaries of the scores and the predictions of any task, from its metrics and its own text for a prediction."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .formatting import BASELINE_NAMES, AnyResult, ReportTable, ResultSummary, collect_model_and_baseline_scores

if TYPE_CHECKING:
    from ..tasks.base import Metric, Task

_MAX_LISTED_CLASSES = 30


def get_result_task_type(result: AnyResult) -> "type[Task[Any]]":
    """A result or a comparison's row that names no task is of classification."""
    from ..tasks.registry import TASK_TYPES  # It imports torch, which the summary of `cache` must not wait for.

    return TASK_TYPES[result.get("task", "classification")]


def is_classification_result(result: AnyResult) -> bool:
    return result.get("task", "classification") == "classification"


def get_main_metric(result: AnyResult) -> "Metric":
    return get_result_task_type(result).metrics[0]


def get_row_rank_key(row: AnyResult) -> float:
    """Return a number that is lower for a comparison's better row."""
    return -row["score"] if get_main_metric(row).is_higher_better else row["score"]


def format_metric_value(value: float | None, metric: "Metric") -> str:
    return "" if value is None else format(value, metric.format_spec)


def _format_task_headline(result: AnyResult, protocol_name: str = "") -> str:
    """State the main metric, and that of the strongest baseline. `protocol_name` says how the model was trained."""
    metric = get_main_metric(result)
    protocol_name = "frozen encoder" if result.get("linear") else protocol_name  # The head need not be linear.
    protocol = f" ({protocol_name}, with {result['labels']:,} samples)" if protocol_name else ""
    headline = (
        f"The {metric.title}{protocol} is {format_metric_value(result[metric.key], metric)} on {result['tested']:,} "
        f"{result['split']['name']} samples of {result['data']['name']}"
    )
    baselines = {name: scores[metric.key] for name, scores in result["baselines"].items()}
    if not baselines:
        return f"{headline}."
    name = (max if metric.is_higher_better else min)(baselines, key=baselines.__getitem__)
    qualifier = ", the strongest baseline" if len(baselines) > 1 else ""
    return f"{headline}, against {format_metric_value(baselines[name], metric)} for {BASELINE_NAMES[name]}{qualifier}."


def _build_task_score_table(result: AnyResult) -> ReportTable:
    metrics = get_result_task_type(result).metrics
    rows = [
        [name, *(format_metric_value(scores.get(metric.key), metric) for metric in metrics)]
        for name, scores in collect_model_and_baseline_scores(result).items()
    ]
    return ReportTable(["", *(metric.title for metric in metrics)], rows)


def _build_class_tables(result: AnyResult) -> list[ReportTable]:
    """Return a table of the classes with the lowest average precision, or none if the result has no such scores."""
    if not result.get("ap_by_class"):
        return []
    all_scores = collect_model_and_baseline_scores(result)
    columns = {name: scores["ap_by_class"] for name, scores in all_scores.items() if "ap_by_class" in scores}
    classes = sorted(result["ap_by_class"], key=result["ap_by_class"].get)[:_MAX_LISTED_CLASSES]
    rows = [[name, *(f"{column[name]:.3f}" for column in columns.values())] for name in classes]
    return [ReportTable(["average precision, lowest first", *columns], rows)]


def summarize_task_scores(result: AnyResult, notes: Sequence[str], protocol_name: str = "") -> ResultSummary:
    headline = _format_task_headline(result, protocol_name)
    return ResultSummary(headline, _build_task_score_table(result), notes, _build_class_tables(result))
