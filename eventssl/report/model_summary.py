"""The summary of `inspect MODEL`."""

from ..console import format_count_with_noun
from .formatting import AnyResult, ReportTable, ResultSummary

_MAX_LISTED_CLASSES = 100


def _format_window(model: AnyResult) -> str:
    if model["window_ms"]:
        return f"{model['window_ms']:g} ms"
    typical_length = f", typically of {model['clip_ms']:,.0f} ms" if model["clip_ms"] else ""
    return f"none: whole clips{typical_length}"


def _format_sensor(model: AnyResult) -> str:
    sensor = "x".join(map(str, model["sensor"])) if model["sensor"] else "any"
    return f"{sensor}, region {','.join(map(str, model['roi']))}" if model["roi"] else sensor


def _format_classes(classes: list[str]) -> str:
    omitted = f" and {len(classes) - _MAX_LISTED_CLASSES:,} more" if len(classes) > _MAX_LISTED_CLASSES else ""
    return ", ".join(classes[:_MAX_LISTED_CLASSES]) + omitted or "none"


def _format_training(model: AnyResult) -> str:
    if not model["training_files"]:
        return "not trained by eventssl"
    datasets = " and ".join(format_count_with_noun(count, "file") for count in model["training_files"])
    return f"last stage {model['method']}, from the recipe {model['recipe']}; on data of {datasets}"


def _format_size(model: AnyResult) -> str:
    file_size = f"{model['bytes'] / 1e6:,.2f} MB"
    if model["parameters"] is None:
        return file_size
    return f"{model['parameters']:,} parameters, {model['dim']:,} features, {file_size}"


def summarize_model(result: AnyResult) -> ResultSummary:
    model = result["model"]
    kind = f"a model for {model['task']}" if model["task"] else "an encoder without a head"
    rows = [
        ["network", model["network"]],
        ["sensor", _format_sensor(model)],
        ["window", _format_window(model)],
        ["input", f"{format_count_with_noun(model['steps'], 'frame')} of {model['size'][0]}x{model['size'][1]}"],
        ["classes", _format_classes(model["classes"])],
        ["training", _format_training(model)],
        ["size", _format_size(model)],
    ]
    return ResultSummary(f"{model['file']} is {kind}.", ReportTable(["", ""], rows))
