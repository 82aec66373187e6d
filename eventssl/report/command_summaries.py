"""Summaries of the results that have no accuracy to compare with a baseline, one function for each."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial

from ..console import format_count_with_noun, format_name_list
from ..data.plan import format_file_counts
from .formatting import AnyResult, ReportTable, ResultSummary, format_time_range, get_clip_or_window_noun
from .task_summaries import get_result_task_type, is_classification_result

_MAX_SKIP_REASONS = 10
_MAX_NAMED_COUNTS = 12
_PICK_REASON_DESCRIPTIONS = {
    "typical": "typical ones",
    "unsure": "that the classifier is unsure of",
    "test": "drawn at random, to test on",
}


def summarize_analysis(result: AnyResult) -> ResultSummary:
    operation_count = result["acs"] + result["macs"]
    dense_fraction = operation_count / max(result["dense_macs"], 1)
    headline = (
        f"A {get_clip_or_window_noun(result['data'])} of {result['data']['name']} takes {operation_count / 1e6:,.1f} M "
        f"operations ({dense_fraction:.0%} of the dense count) and an estimated {result['energy_uj']:,.1f} µJ."
    )
    rows = [[f"firing rate of layer {name}", f"{rate:.1%}"] for name, rate in result["firing_rates"].items()]
    if hessian := result.get("hessian"):
        rows.append(["top Hessian eigenvalues", ", ".join(f"{value:.4g}" for value in hessian["eigenvalues"])])
        rows.append(["Hessian trace", f"{hessian['trace']:.4g} ± {hessian['trace_error']:.4g}"])
    rows += [[f"top-1 with weight noise {row['deviation']:g}", f"{row['top1']:.1%}"] for row in result.get("noise", ())]
    notes = [
        f"Measured on {result['tested']:,} recordings ({result['split']['name']}).",
        f"Energy assumes {result['assumptions']}.",
    ]
    return ResultSummary(headline, ReportTable(["measure", "value"], rows), notes)


def summarize_inspection(result: AnyResult) -> ResultSummary:
    data = result["data"]
    unit = "labelled instant" if result.get("has_instants") else "recording"
    headline = (
        f"{data['name']}: {format_file_counts(data['files'])}; "
        f"{format_count_with_noun(result['recordings'], unit)}; "
        f"sensor {data['sensor']}."
    )
    statistics = {
        "window": f"{result['window_ms']:g} ms" if result.get("window_ms") else "none: recordings are taken whole",
        "classes": _format_named_counts(result["classes"]),
        f"{unit}s": _format_named_counts(result["split"]),
        "events": f"{result['events']:,}, {result['on_events'] / result['events']:.0%} ON",
        "seconds per file (min / median / max)": " / ".join(f"{value:.4g}" for value in result["duration_s"].values()),
        "events per second": " / ".join(f"{value:,.0f}" for value in result["events_per_s"].values()),
        "picture": result["picture"],
    }
    rows = [[decision["subject"], decision["value"], decision["source"]] for decision in data["decisions"]]
    rows += [[name, value, ""] for name, value in statistics.items()]
    notes = [*data["notes"], *_build_skipped_file_notes(result["passed_over"]), *result["problems"]]
    return ResultSummary(headline, ReportTable(["", "", "from"], rows), notes)


def _format_named_counts(counts: dict[str, int]) -> str:
    text = ", ".join(f"{name} {count:,}" for name, count in list(counts.items())[:_MAX_NAMED_COUNTS])
    if len(counts) > _MAX_NAMED_COUNTS:
        text += f" and {len(counts) - _MAX_NAMED_COUNTS} more"
    return text or "none"


def _build_skipped_file_notes(skipped_files: list[dict[str, str]]) -> list[str]:
    files_by_reason = defaultdict(list)
    for entry in skipped_files:
        files_by_reason[entry["reason"]].append(entry["file"])
    listed = list(files_by_reason.items())[:_MAX_SKIP_REASONS]
    notes = [f"Passed over {format_name_list(files)}: {reason}." for reason, files in listed]
    if len(files_by_reason) > _MAX_SKIP_REASONS:
        notes.append("files.csv has the others that are passed over.")
    return notes


def summarize_predictions(result: AnyResult) -> ResultSummary:
    """The table is omitted if the predictions were written to a file."""
    if "segments" in result:
        return _summarize_segments(result)
    recordings = result["predictions"]
    predictions = [prediction for recording in recordings for prediction in recording.get("windows", [recording])]
    if any("windows" in recording for recording in recordings):
        file_count = len({recording["file"] for recording in recordings})
        subject = (
            f"{format_count_with_noun(len(predictions), 'window')} of {format_count_with_noun(file_count, 'file')}"
        )
    else:
        subject = format_count_with_noun(len(recordings), "recording")
    idle_count = sum(prediction["idle"] for prediction in predictions)
    headline = f"Predicted {result.get('task', 'classes')} for {subject}" + (
        f": {idle_count:,} idle." if idle_count else "."
    )
    columns = ["recording", "seconds", "prediction"]
    format_cells: Callable[[AnyResult], list[str]] = partial(
        _format_task_prediction_cells, get_result_task_type(result).format_prediction
    )
    if is_classification_result(result):
        unknown_count = sum(prediction["unknown"] for prediction in predictions)
        headline = f"Classified {subject}: {idle_count:,} idle, {unknown_count:,} unknown (out-of-distribution)."
        columns[2:] = ["class", "probability"]
        format_cells = _format_class_prediction_cells
    if result["out"]:
        return ResultSummary(headline)
    rows = [
        [
            recording["name"],
            format_time_range(prediction) if "start_s" in prediction else "all",
            *format_cells(prediction),
        ]
        for recording in recordings
        for prediction in (*recording.get("windows", ()), recording)
    ]
    return ResultSummary(headline, ReportTable(columns, rows))


def _summarize_segments(result: AnyResult) -> ResultSummary:
    file_count = len({recording["file"] for recording in result["predictions"]})
    segments = result["segments"]
    headline = (
        f"Found {format_count_with_noun(len(segments), 'segment')} in {format_count_with_noun(file_count, 'file')}."
    )
    if result["out"] or not segments:
        return ResultSummary(headline)
    rows = [[row["file"], format_time_range(row), row["label"], f"{row['probability']:.1%}"] for row in segments]
    return ResultSummary(headline, ReportTable(["file", "seconds", "class", "probability"], rows))


def _format_task_prediction_cells(format_prediction: Callable[[AnyResult], str], prediction: AnyResult) -> list[str]:
    return [
        "(idle)" if prediction["idle"] else "(skipped)" if "problem" in prediction else format_prediction(prediction)
    ]


def _format_class_prediction_cells(prediction: AnyResult) -> list[str]:
    if not prediction["label"]:
        return ["(idle)" if prediction["idle"] else "(skipped)", ""]
    label = f"(unknown) {prediction['label']}" if prediction["unknown"] else prediction["label"]
    return [label, f"{prediction['probability']:.1%}"]


def summarize_embedding(result: AnyResult) -> ResultSummary:
    subject = format_count_with_noun(result["recordings"], "recording")
    notes = []
    if "windows" in result:
        subject = f"{format_count_with_noun(result['windows'], 'window')} of {subject}"
    elif result["data"]["windows"]:
        notes.append("Each row is the mean of a recording's windows; --windows gives a row for each.")
    return ResultSummary(f"Embedded {subject} in {result['dim']} dimensions.", None, notes)


def summarize_exploration(result: AnyResult) -> ResultSummary:
    data = result["data"]
    unit = get_clip_or_window_noun(data)
    clips = format_count_with_noun(result["clips"], unit)
    headline = f"{data['name']} has {clips} and {format_count_with_noun(result['labels'], 'label')}."
    notes = []
    if result["picks"]:
        headline += f" {len(result['picks']):,} are picked, to be labelled on the page."
        counts = Counter(pick["reason"] for pick in result["picks"])
        groups = [f"{counts[reason]} {text}" for reason, text in _PICK_REASON_DESCRIPTIONS.items() if counts[reason]]
        notes.append(f"The picks: {'; '.join(groups)}.")
    if result["shown"] < result["clips"]:
        notes.append(f"The map shows a sample of {format_count_with_noun(result['shown'], unit)}.")
    if result["suspects"]:
        notes.append(f"Found {format_count_with_noun(len(result['suspects']), 'probable label error')}.")
    return ResultSummary(headline, None, [*notes, *data["notes"]])


def summarize_caches(result: AnyResult) -> ResultSummary:
    caches = result["caches"]
    total_megabytes = sum(cache["bytes"] for cache in caches) / 1e6
    prefix = "Removed " if result["cleared"] else ""
    headline = (
        f"{prefix}{format_count_with_noun(len(caches), 'cache')}, {total_megabytes:,.1f} MB, in {result['folder']}."
    )
    rows = [[cache["name"], f"{cache['recordings']:,}", f"{cache['bytes'] / 1e6:,.1f}"] for cache in caches]
    return ResultSummary(headline, ReportTable(["data", "recordings", "MB"], rows) if rows else None)


def summarize_simulation(result: AnyResult) -> ResultSummary:
    recordings = format_count_with_noun(result["recordings"], "recording")
    notes = [f"Skipped: {problem}" for problem in result["problems"]]
    return ResultSummary(f"Simulated {recordings}, with {result['events']:,} events.", notes=notes)


def summarize_download(result: AnyResult) -> ResultSummary:
    return ResultSummary(f"{result['dataset']} is downloaded, checked and unpacked.")


def summarize_export(result: AnyResult) -> ResultSummary:
    return ResultSummary(
        f"Exported as {result['format']}. Read back, it agrees with the original on {result['agreement']:.1%} of "
        f"{result['checked_on']}, and its outputs differ by {result['relative_error']:.1%}."
    )
