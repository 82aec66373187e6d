"""Aggregate the results of runs that differ only in their seed into the rows of a comparison."""

from collections import Counter
from collections.abc import Sequence
from statistics import mean, stdev
from typing import Any

from ..results import ComparedRow, RunComparison
from ..runs.description import read_run_description
from .formatting import AnyResult
from .summary import get_evaluation_protocol_name
from .task_summaries import get_main_metric, get_result_task_type, get_row_rank_key, is_classification_result


def aggregate_results_over_seeds(results: Sequence[AnyResult]) -> RunComparison:
    """Return one row for each group of seeds, sorted by dataset, label count and score, best first.

    Each result's `out` is its run's directory. Of the runs of a group that have the same seed, only the first counts.
    """
    groups: dict[tuple[object, ...], list[AnyResult]] = {}
    settings_by_group: dict[tuple[object, ...], dict[str, Any]] = {}
    counted_seeds: set[tuple[object, ...]] = set()
    repeated_runs = []
    for result in results:
        key = result["command"], result["group"], result.get("labels"), result["split"]["fingerprint"]
        description = read_run_description(result["out"]) or {"settings": {}, "seeds": []}
        seeds = {(key, repr(seed)) for seed in description["seeds"]}
        if seeds & counted_seeds:
            repeated_runs.append(result["out"])
        else:
            groups.setdefault(key, []).append(result)
        counted_seeds |= seeds
        settings_by_group[key] = description["settings"] | settings_by_group.get(key, {})
    differences = _select_differing_settings(list(settings_by_group.values()))
    rows = sorted(
        map(_build_seed_averaged_comparison_row, groups.values(), differences),
        key=lambda row: (row["data"], row["labels"] or 0, get_row_rank_key(row)),
    )
    _add_groups_to_indistinguishable_rows(rows)
    is_same_split = len({row["split"]["fingerprint"] for row in rows}) <= 1
    return {"rows": rows, "same_split": is_same_split, "repeated_runs": repeated_runs}


def _select_differing_settings(row_settings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Keep the settings that have several values among the rows to which they apply."""
    values_by_name: dict[str, set[str]] = {}
    for settings in row_settings:
        for name, value in settings.items():
            values_by_name.setdefault(name, set()).add(repr(float(value) if isinstance(value, int) else value))
    return [{name: value for name, value in row.items() if len(values_by_name[name]) > 1} for row in row_settings]


def _add_groups_to_indistinguishable_rows(rows: list[ComparedRow]) -> None:
    """Rows may differ in an input that no manifest describes, such as the pre-training of an exported encoder."""
    keys = [repr([row["kind"], row["encoder"], row["labels"], row["split"], row["differences"]]) for row in rows]
    key_counts = Counter(keys)
    for row, key in zip(rows, keys, strict=True):
        if key_counts[key] > 1:
            row["differences"]["group"] = row["group"]


def average_baseline_scores(results: Sequence[AnyResult]) -> dict[str, float]:
    """Return the mean score of each baseline that every result has."""
    baselines = [result.get("baselines", {}) for result in results]
    names = [name for name in baselines[0] if all(name in scores for scores in baselines)] if baselines else []
    return {name: mean(scores[name][get_main_metric(results[0]).key] for scores in baselines) for name in names}


def _build_seed_averaged_comparison_row(results: Sequence[AnyResult], differences: dict[str, Any]) -> ComparedRow:
    first = results[0]
    metric = get_main_metric(first)
    scores = [result[metric.key] for result in results]
    baselines = average_baseline_scores(results)
    # A classifier's `train` and `evaluate` runs, and the fine-tuning runs of a sweep, have none of these.
    controls = [score for name, score in baselines.items() if name not in ("linear_probe", "majority")]
    row: ComparedRow = {
        "kind": get_evaluation_protocol_name(first),
        "encoder": _format_encoder_summary(first["encoder"]),
        "group": first["group"],
        "data": first["data"]["name"],
        "split": first["split"],
        "labels": first.get("labels"),
        "task": get_result_task_type(first).name,
        "metric": metric.key,
        "score": mean(scores),
        "spread": stdev(scores) if len(results) > 1 else None,
        "control": (max if metric.is_higher_better else min)(controls, default=None),
        "runs": [result["out"] for result in results],
        "differences": differences,
    }
    return {**row, "top1": row["score"]} if is_classification_result(first) else row


def _format_encoder_summary(encoder: AnyResult) -> str:
    neuron = [] if encoder.get("neuron") in (None, "lif") else [encoder["neuron"]]
    return ", ".join([encoder["name"], *neuron, encoder["method"]])
