"""`predict`: a model's prediction for each recording, and for each window of long ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import numpy as np

from ..config.inference import (
    build_sliding_framing,
    prepare_inference_dataset,
    require_new_output_file,
    resolve_inference_config,
)
from ..config.options import CommandOptions, StrPath
from ..config.recipe import Recipe
from ..data.discovery.discover import DataInput, is_path
from ..data.prepared_dataset import PreparedDataset
from ..errors import EventSSLError, Parameter
from ..files import write_text
from ..models.model import Model
from ..results import Prediction, PredictResult
from ..runs.directory import format_csv
from ..runs.model_file import load_or_copy_model
from ..streaming.predictor import ClipPredictor
from ..tasks.prediction import compute_clip_outputs, iterate_prediction_csv_rows, iterate_predictions
from ..tasks.registry import get_model_task
from ..tasks.segments import STRIDES_PER_WINDOW, iterate_segment_csv_rows, iterate_segment_rows
from ..tasks.smoothing import PredictionSmoother
from ..tasks.truncated_windows import compute_truncated_clip_mask
from .decorator import wrap_api_errors_and_result


def resolve_prediction_config(
    model: Model,
    data: DataInput,
    options: CommandOptions,
    stride_ms: float | None = None,
    strides_per_window: int | None = None,
    needs_labels: bool = False,
) -> tuple[Recipe, float]:
    """Return the settings to frame `data` with, and the `idle_fraction` to apply to its clips.

    `strides_per_window` asks for windows even from a model of whole clips, and sets the default of `stride_ms`.
    """
    recipe = resolve_inference_config(model, data, options, needs_labels, keep_all_windows=True)
    idle_fraction = recipe.framing.idle_fraction
    if strides_per_window and stride_ms is None:
        stride_ms = build_sliding_framing(model, recipe.framing, None).stride_ms / strides_per_window
    if recipe.framing.window_ms or stride_ms is not None:
        framing = build_sliding_framing(model, recipe.framing, stride_ms)
        if model.provenance.activity and not options.get("max_windows"):
            # As in a stream, whether a window is idle must not depend on the rest of its file.
            framing = framing.model_copy(update={"idle_fraction": 0})
        recipe = recipe.model_copy(update={"framing": framing})
    return recipe, idle_fraction


def predict_prepared_dataset(
    model: Model, dataset: PreparedDataset, idle_fraction: float, has_window_limit: bool
) -> list[Prediction]:
    """Return the rows of `iterate_predictions` for a dataset that was framed by `resolve_prediction_config`."""
    task = get_model_task(model)
    activity = model.provenance.activity if task.idle_rule == "activity" else None
    is_active = ~dataset.compute_idle_clip_mask(activity, idle_fraction)
    if task.idle_rule == "incomplete":
        is_active &= ~compute_truncated_clip_mask(dataset)
    predictor = ClipPredictor(model)
    outputs = compute_clip_outputs(model, predictor.predict_batch, dataset, is_active)
    empty_outputs = outputs[:0]
    if task.idle_rule == "never":
        framing = dataset.clips.framing
        empty_outputs = predictor.predict_clip(np.zeros((framing.steps, *framing.shape[1:]), np.float32))[None]
    return list(iterate_predictions(task, dataset, outputs, is_active, has_window_limit, empty_outputs))


@wrap_api_errors_and_result
def predict(
    model: StrPath | Model,
    paths: DataInput | Sequence[DataInput],
    out: StrPath | None = None,
    *,
    stride_ms: float | None = None,
    smooth_ms: float | None = None,
    segments: bool = False,
    **options: Unpack[CommandOptions],
) -> PredictResult:
    """Predict for each recording, and for each window of long ones.

    Args:
        model: a run of `finetune` or `train`, its exported file or an `Encoder`.
        paths: recordings or directories, or events in memory.
        out: a new CSV file for the rows.
        stride_ms: the time from one window's start to the next's. By default, the window's length, or a quarter of it
            with `segments`.
        smooth_ms: average each window's prediction over the windows of this much time, as a `Stream` does.
        segments: also merge a classifier's windows into a row for each event, and write those rows to `out`.
        **options: those of the command.

    Example:
        predict("runs/classifier", "new-recordings", "predictions.csv")
    """
    if out:
        require_new_output_file(Path(out), ".csv")
    if segments and options.get("max_windows"):
        raise EventSSLError(Parameter("segments"), " needs every window, so it excludes ", Parameter("max_windows"))
    strides_per_window = STRIDES_PER_WINDOW if segments else 1 if smooth_ms else None
    model = load_or_copy_model(model)
    task = get_model_task(model)
    if segments and not model.is_classifier:
        raise EventSSLError(Parameter("segments"), f" needs a classifier, and the model's task is {task.name}")
    smoother = PredictionSmoother(task, smooth_ms)
    predictions: list[Prediction] = []
    summaries = []
    for data in paths if isinstance(paths, list | tuple) and all(map(is_path, paths)) else [paths]:
        recipe, idle_fraction = resolve_prediction_config(model, data, options, stride_ms, strides_per_window)
        dataset = prepare_inference_dataset(recipe, model, data, options)
        predictions += predict_prepared_dataset(model, dataset, idle_fraction, bool(options.get("max_windows")))
        summaries.append(dataset.to_summary())
    result: PredictResult = {
        "command": "predict",
        "out": str(out) if out else None,
        "task": task.name,
        "classes": model.classes,
        "datasets": summaries,
        "predictions": [smoother.smooth_recording(prediction) for prediction in predictions],
    }
    csv_rows = iterate_prediction_csv_rows(task, result["predictions"])
    if segments:
        result["segments"] = list(iterate_segment_rows(predictions, smooth_ms))
        csv_rows = iterate_segment_csv_rows(result["segments"])
    if out:
        write_text(Path(out), format_csv(csv_rows), exclusive=True)
    return result
