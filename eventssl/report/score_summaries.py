"""Summaries of results that report accuracy: of one run beside its baselines, and of several runs."""

from collections.abc import Sequence
from pathlib import Path

from ..console import format_count_with_noun, format_name_list
from .evaluation_summaries import add_stress_summary, list_file_overlap_notes, list_untested_class_notes
from .formatting import (
    BASELINE_NAMES,
    AnyResult,
    ReportTable,
    ResultSummary,
    collect_model_and_baseline_scores,
    format_headline_interval,
    format_interval_column_title,
    format_percent_with_confidence_interval,
    get_clip_or_window_noun,
    is_difference_significant,
)
from .task_summaries import (
    format_metric_value,
    get_main_metric,
    get_row_rank_key,
    is_classification_result,
    summarize_task_scores,
)

_SKIPPED_STRESS_NOTE = "A stress test would take more than a few seconds here; `eventssl evaluate --stress` runs one."


def summarize_single_run_scores(result: AnyResult, protocol_name: str, advice: Sequence[str] = ()) -> ResultSummary:
    """Summarise one run by its retrieval score or its accuracy, or say why it has neither.

    Args:
        protocol_name: how the accuracy was measured, such as "kNN".
        advice: further notes, which are shown only beside an accuracy.
    """
    data = result["data"]
    notes = build_run_notes(result)
    if "retrieval" in result:
        headline = (
            f"On {data['name']}, with no labels, one view of a {get_clip_or_window_noun(data, 'recording')} "
            f"retrieves another {result['retrieval']:.1%} of the time among {result['tested']:,} "
            f"({format_headline_interval(result['retrieval_ci95'])}): "
            f"{_format_baseline_comparison(result, 'retrieval')}."
        )
        return ResultSummary(headline, _build_score_table(result, {"retrieval": "retrieval"}), notes)
    if "no_score" in result:
        subject = f"a classifier ({protocol_name}) on {result['labels']:,} labels"
        if not is_classification_result(result):
            subject = f"a model for {result['task']} on {format_count_with_noun(result['labels'], 'sample')}"
        headline = f"Trained {subject} of {data['name']}, with no test score."
        return ResultSummary(headline, None, [result["no_score"], *notes])
    if not is_classification_result(result):
        notes = [*list_file_overlap_notes(result), *notes, *advice]
        return summarize_task_scores(result, notes, protocol_name)

    label_budget = f" with {result['labels']:,} labels" if "labels" in result else ""
    unit = "spans or recordings" if data.get("windows") else "recordings"
    headline = (
        f"Accuracy ({protocol_name}{label_budget}) is {result['top1']:.1%} on {result['tested']:,} "
        f"{result['split']['name']} {unit} of {data['name']} ({format_headline_interval(result['top1_ci95'])}): "
        f"{_format_baseline_comparison(result, 'top1')}."
    )
    metric_titles = {"top1": "top-1", "top5": "top-5", "balanced": "class-balanced"}
    if len(data["classes"]) <= 5:
        del metric_titles["top5"]
    notes = [*list_file_overlap_notes(result), *notes, *advice]
    summary = ResultSummary(headline, _build_score_table(result, metric_titles), notes)
    return add_stress_summary(summary, result, _SKIPPED_STRESS_NOTE)


def build_run_notes(result: AnyResult) -> list[str]:
    notes = [*result["data"]["notes"], *result.get("warnings", ()), *list_untested_class_notes(result)]
    if "steps" in result:
        budget = f"{result['steps']:,} steps ({result['epochs']:.1f} epochs, {result['minutes']:.1f} min)"
        notes.insert(0, f"Trained for {budget} on {result['device']}, with {result['kernels']} kernels.")
    if result.get("relies_on"):
        *first_cues, last_cue = result["relies_on"]
        cues = f"{', '.join(first_cues)} and {last_cue}" if first_cues else last_cue
        reliance = f"relies on the subject's {cues} to tell the classes apart"
        if not is_classification_result(result):
            reliance = f"may rely on the subject's {cues}"
        notes.append(f"It {reliance}, so new recordings must match in that. `--invariant-to` overrides this.")
    if result.get("spread_over"):
        unlabelled_clips = format_count_with_noun(
            result["spread_over"], f"unlabelled {get_clip_or_window_noun(result['data'])}"
        )
        notes.append(f"Pseudo-labelling used {unlabelled_clips}.")
    if result.get("suspects"):
        notes.append(
            f"Found {format_count_with_noun(len(result['suspects']), 'probable label error')}; see suspects.csv."
        )
    if result.get("calibrated") is False:
        notes.append("There were no labels to calibrate on, so its probabilities may be overconfident.")
    if result.get("added"):
        notes.insert(1, f"Added to the paper's method: {', '.join(result['added'])}.")
    for name, scores in result.get("baselines", {}).items():
        if "readout" in scores:
            notes.append(f"The best readout of {BASELINE_NAMES[name]}: {scores['readout']}.")
        if "steps" in scores:
            notes.append(f"The head on {BASELINE_NAMES[name]} was trained for {scores['steps']:,} steps.")
    return notes


def find_strongest_baseline(result: AnyResult, metric: str) -> tuple[str, AnyResult]:
    """Return the name and the scores of the baseline with the highest `metric`."""
    return max(result["baselines"].items(), key=lambda item: item[1][metric])


def _format_baseline_comparison(result: AnyResult, metric: str) -> str:
    """Describe how the model's `metric` compares with that of the strongest baseline."""
    name, baseline = find_strongest_baseline(result, metric)
    gap_points = 100 * (result[metric] - baseline[metric])
    qualifier = ", the strongest baseline" if len(result["baselines"]) > 1 else ""
    if not gap_points:
        return f"level with {BASELINE_NAMES[name]}{qualifier}"
    direction = "above" if gap_points > 0 else "below"
    text = f"{abs(gap_points):.1f} points {direction} {BASELINE_NAMES[name]} ({baseline[metric]:.1%}{qualifier})"
    if not is_difference_significant(result, baseline, metric):
        text += ", which is not significant"
    return text


def _build_score_table(result: AnyResult, metric_titles: dict[str, str]) -> ReportTable:
    rows = [
        [
            name,
            *(
                format_percent_with_confidence_interval(scores[metric], scores[f"{metric}_ci95"])
                for metric in metric_titles
            ),
        ]
        for name, scores in collect_model_and_baseline_scores(result).items()
    ]
    return ReportTable(["", *map(format_interval_column_title, metric_titles.values())], rows)


def summarize_comparison(result: AnyResult) -> ResultSummary:
    rows = result["rows"]
    run_names = [Path(row["runs"][0]).name for row in rows]
    if len(set(run_names)) < len(run_names):
        run_names = [row["runs"][0] for row in rows]
    columns = ["kind", get_main_metric(rows[0]).title, "best baseline", "labels", "encoder", "data", "run"]
    cells = [_format_comparison_row(row, name, result["same_split"]) for row, name in zip(rows, run_names, strict=True)]
    if any(row.get("differences") for row in rows):
        columns.append("differs in")
        cells = [[*row_cells, _format_differences(row)] for row_cells, row in zip(cells, rows, strict=True)]
    notes = ["± is the standard deviation over runs that differ only in their seed."]
    if result.get("repeated_runs"):
        notes.append(f"Left out, because each repeats a seed of its row: {format_name_list(result['repeated_runs'])}.")
    return ResultSummary(_format_comparison_headline(result), ReportTable(columns, cells), notes)


def _format_differences(row: AnyResult) -> str:
    return format_name_list([f"{name}={value}" for name, value in row["differences"].items()])


def _format_comparison_row(row: AnyResult, run_name: str, is_same_split: bool) -> list[str]:
    split_suffix = "" if is_same_split else f" ({row['split']['name']} {row['split']['fingerprint'][:4]})"
    runs_suffix = f" and {len(row['runs']) - 1} more" if len(row["runs"]) > 1 else ""
    return [
        row["kind"],
        _format_mean_and_std(row),
        format_metric_value(row.get("control"), get_main_metric(row)),
        f"{row['labels']:,}" if row["labels"] else "",
        row["encoder"],
        row["data"] + split_suffix,
        run_name + runs_suffix,
    ]


def _format_comparison_headline(result: AnyResult) -> str:
    """Compare pre-training with training from scratch if both used as many labels. Otherwise name the best row."""
    if not result["same_split"]:
        return "These runs were scored on different splits, so their scores cannot be compared directly."
    rows = result["rows"]
    scratch = next((row for row in rows if row["kind"] == "from scratch"), None)
    for row in rows:
        if scratch and row["labels"] == scratch["labels"] and row["kind"] in ("linear", "fine-tuned"):
            return (
                f"With {scratch['labels']:,} labels of {scratch['data']}, pre-training gives {_format_score(row)} "
                f"({row['kind']}) and training from scratch {_format_score(scratch)}."
            )
    best = min(rows, key=get_row_rank_key)
    return f"The best is {best['kind']} ({best['encoder']}), at {_format_score(best)} on {best['data']}."


def _format_score(row: AnyResult) -> str:
    return format_metric_value(row["score"], get_main_metric(row))


def _format_mean_and_std(row: AnyResult) -> str:
    std = format_metric_value(row["spread"], get_main_metric(row)).removesuffix("%")
    return f"{_format_score(row)} ± {std}" if std else _format_score(row)


def summarize_seed_runs(result: AnyResult) -> ResultSummary:
    seeds = format_count_with_noun(len(result["runs"]), "seed")
    location_note = f"The encoders are in {format_name_list(result['runs'])}."
    if not result["rows"]:
        return ResultSummary(f"Pre-trained from {seeds}, with no validation labels.", None, [location_note])
    comparison = summarize_comparison(result)
    row = result["rows"][0]
    baselines = " and ".join(f"{top1:.1%} for {BASELINE_NAMES[name]}" for name, top1 in result["controls"].items())
    headline = f"Over {seeds}, validation kNN is {_format_mean_and_std(row)} on {row['data']}, against {baselines}."
    notes = [*comparison.notes, location_note, "`eventssl knn` scores each on test data."]
    return ResultSummary(headline, comparison.table, notes)
