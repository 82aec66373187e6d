"""The summary of `evaluate`, and the tables and notes that `finetune` and `train` share with it."""

from ..console import format_count_with_noun, format_name_list
from .formatting import (
    AnyResult,
    ReportTable,
    ResultSummary,
    format_headline_interval,
    format_interval_column_title,
    format_percent_with_confidence_interval,
    get_clip_or_window_noun,
)
from .task_summaries import is_classification_result, summarize_task_scores

_PERTURBATION_TITLES = {
    "none": "unchanged",
    "shift": "moved by a quarter of the sensor",
    "half_size": "half the size",
    "slow": "three times slower",
    "fast": "three times faster",
    "noise": "one more noise event a pixel a second",
    "hot_pixels": "five hot pixels",
}
_RATE_TITLES = {
    "mean_probability": "mean probability",
    "idle": "idle",
    "unknown": "unknown",
    "wrong_accepted": "wrong, yet accepted",
}


def _format_with_interval(scores: AnyResult, metric: str) -> str:
    return format_percent_with_confidence_interval(scores[metric], scores[f"{metric}_ci95"])


def _build_rates_table(title: str, rates_by_name: dict[str, AnyResult | None]) -> ReportTable:
    """Return a row for each `PredictionRates`, or for each None, which was not measured."""
    columns = [title, "tested", format_interval_column_title("top-1"), *_RATE_TITLES.values()]
    rows = []
    for name, rates in rates_by_name.items():
        cells = ["0", "not measured", *[""] * len(_RATE_TITLES)]
        if rates:
            cells = [f"{rates['tested']:,}", _format_with_interval(rates, "top1")]
            cells += [f"{rates[key]:.1%}" for key in _RATE_TITLES]
        rows.append([name, *cells])
    return ReportTable(columns, rows)


def add_stress_summary(summary: ResultSummary, result: AnyResult, empty_sample_note: str) -> ResultSummary:
    """Add the table and the notes of the result's stress test, if it has one."""
    if "stress" not in result:
        return summary
    stress = result["stress"]
    if not stress["clips"]:
        return summary._replace(notes=[*summary.notes, empty_sample_note])
    noun = get_clip_or_window_noun(result["data"])
    rates = {_PERTURBATION_TITLES[name]: scores for name, scores in stress["perturbations"].items()}
    notes = [f"Of {noun}s of noise alone, {_format_with_interval(stress['noise_only'], 'accepted')} are accepted."]
    if stress["perturbations"]["fast"] is None:
        notes.append('"Three times faster" is not measured: it needs labelled spans of at least three windows.')
    elif not result["data"]["windows"]:
        notes.append("Each clip is divided into the same number of frames, so its speed hardly affects them.")
    table = _build_rates_table(f"stress test, by {noun}", rates)
    return summary._replace(notes=[*notes, *summary.notes], extra_tables=[*summary.extra_tables, table])


def list_file_overlap_notes(result: AnyResult) -> list[str]:
    """Return a note if scored spans share files with the training data, and one if they share files with each other."""
    notes = []
    if result.get("shared_files"):
        notes.append(
            f"{result['shared_files']:,} of the {format_count_with_noun(result['tested_files'], 'tested file')} also "
            "gave training data, so new recordings may score lower. `eventssl evaluate` on such recordings shows it."
        )
    has_intervals = "top1_ci95" in result and result["split"]["name"] != "cross-validation"
    if has_intervals and 0 < result.get("tested_files", 0) < result.get("tested", 0):
        notes.append(
            f"Intervals treat the {result['tested']:,} spans as independent, but they come from "
            f"{format_count_with_noun(result['tested_files'], 'file')}, so they may be too narrow."
        )
    return notes


def list_untested_class_notes(result: AnyResult) -> list[str]:
    """Return a note if some classes have no scored recording."""
    untested_classes = result.get("split", {}).get("untested_classes")
    if not untested_classes:
        return []
    return [
        f"The score says nothing about {format_name_list(untested_classes)}: the {result['split']['name']} "
        "recordings have no such label. Label more recordings of each, from other files or groups."
    ]


def _describe_novel_classes(novel: AnyResult, unit: str) -> str:
    names = format_name_list([repr(name) for name in novel["classes"]])
    text = (
        f"The model has no class {names}. It accepts {_format_with_interval(novel, 'accepted')} of "
        f"{format_count_with_noun(novel['tested'], f'such {unit}')}"
    )
    if windows := novel.get("windows"):
        text += f", and {_format_with_interval(windows, 'accepted')} of their {windows['tested']:,} windows"
    return f"{text}."


def _add_event_summary(summary: ResultSummary, events: AnyResult) -> ResultSummary:
    columns = ["events", "labelled", "predicted", "precision", "recall", "F1", "onset error"]
    onset_error = "" if events["onset_error_s"] is None else f"{1000 * events['onset_error_s']:,.0f} ms"
    counts = [f"{events[key]:,}" for key in ("true_events", "predicted_events")]
    row = [
        "at an overlap of 0.5",
        *counts,
        *(f"{events[key]:.2f}" for key in ("precision", "recall", "f1")),
        onset_error,
    ]
    note = "Event-level precision assumes that every event in the scored files is labelled."
    return summary._replace(notes=[*summary.notes, note], extra_tables=[ReportTable(columns, [row])])


def summarize_evaluation(result: AnyResult) -> ResultSummary:
    data = result["data"]
    if not is_classification_result(result):
        if "no_score" in result:
            return ResultSummary(result["no_score"], None, data["notes"])
        notes = [*list_file_overlap_notes(result), *result.get("warnings", ()), *data["notes"]]
        return summarize_task_scores(result, notes)
    tested_count = result.get("tested") or result["novel"]["tested"]
    unit = "span" if tested_count > result["tested_files"] or result["shared_files"] else "recording"
    novel_notes = [_describe_novel_classes(result["novel"], unit)] if "novel" in result else []
    notes = [*list_untested_class_notes(result), *list_file_overlap_notes(result), *data["notes"]]
    if "no_score" in result:
        classes = format_name_list([repr(name) for name in result["classes"]])
        summary = ResultSummary(novel_notes[0], None, [result["no_score"], f"Its classes are {classes}.", *notes])
    else:
        tested = format_count_with_noun(tested_count, f"{result['split']['name']} {unit}")
        interval = format_headline_interval(result["top1_ci95"])
        headline = f"Accuracy is {result['top1']:.1%} on {tested} of {data['name']} ({interval})"
        rates: dict[str, AnyResult | None] = {f"{unit}s": result}
        if windows := result.get("windows"):
            headline += f", and {windows['top1']:.1%} on their {windows['tested']:,} single windows"
            rates["windows"] = windows
            notes.insert(
                0, f"`top1` is by {unit}. The interval by window allows for their correlation within a {unit}."
            )
        baseline_note = (
            f"Class-balanced accuracy is {_format_with_interval(result, 'balanced')}. "
            f"Always predicting the majority class would give a top-1 of {result['baselines']['majority']['top1']:.1%}."
        )
        summary = ResultSummary(f"{headline}.", _build_rates_table("", rates), [*novel_notes, baseline_note, *notes])
    if "events" in result:
        summary = _add_event_summary(summary, result["events"])
    empty_sample_note = "The stress test needs clips of the model's classes with fewer than 16 million events."
    return add_stress_summary(summary, result, empty_sample_note)
