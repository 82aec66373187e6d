"""The scores of `evaluate`: a task's metrics, and for a classifier its idle, unknown, event and stress scores."""

from typing import Any, NamedTuple

from numpy import ndarray

from ..config.inputs import prepare_dataset_for_model
from ..config.options import CommandOptions
from ..config.recipe import Recipe
from ..data.dataset import Dataset
from ..data.discovery.discover import DataInput
from ..data.prepared_dataset import PreparedDataset
from ..data.splits.unseen import UnseenSelection
from ..errors import EventSSLError
from ..models.model import Model
from ..report.page import ReportSection
from ..report.sections import build_per_class_sections
from ..report.task_sections import build_task_sections
from ..results import EvaluationScores, Prediction, SegmentScores
from ..tasks.base import Task
from ..tasks.evaluation import LabelledPredictions, score_known_classes, score_novel_classes
from ..tasks.event_evaluation import list_event_spans, score_predicted_events
from ..tasks.labelled_split import LabelledSplit
from ..tasks.prediction import iterate_prediction_csv_rows
from ..tasks.registry import get_model_task
from ..tasks.segments import STRIDES_PER_WINDOW
from ..tasks.stress_sample import FULL_STRESS_BUDGET
from ..tasks.truncated_windows import drop_truncated_clips
from .predict import predict_prepared_dataset, resolve_prediction_config
from .stress import create_prediction_scorer, measure_robustness


class ScoringRequest(NamedTuple):
    """The arguments of `evaluate`, and what it resolved from them."""

    data: DataInput
    options: CommandOptions
    stress: bool
    recipe: Recipe
    idle_fraction: float
    selection: UnseenSelection


class ScoredDataset(NamedTuple):
    scores: Any  # the keys of `EvaluationScores`
    scored_indices: ndarray  # of the recordings that the scores count
    listed_indices: ndarray  # of those in `prediction_table`
    prediction_table: list[list[object]]
    sections: list[ReportSection]


def _score_events(model: Model, dataset: Dataset, request: ScoringRequest) -> SegmentScores | None:
    """Score the segments that `predict` finds in the unseen time around the labelled spans, if those are events."""
    data = request.data
    options = request.options
    selection = request.selection
    recipe, _ = resolve_prediction_config(model, data, options, needs_labels=True)
    sample_us = 0 if recipe.data.gaps == "background" else recipe.framing.window_us
    spans = list_event_spans(selection.recordings, model.classes, sample_us)
    if not spans or recipe.data.max_windows or not (recipe.framing.window_ms or model.provenance.activity):
        return None
    recipe, idle_fraction = resolve_prediction_config(
        model, data, options, strides_per_window=STRIDES_PER_WINDOW, needs_labels=True
    )
    intervals = dataset.with_recordings(selection.list_continuous_intervals(spans))
    prepared = prepare_dataset_for_model(model, intervals, recipe, split=False, per_file=True, log=lambda _: None)
    files = {span.source for span in spans}
    true_spans = [r for r in dataset.annotations.labelled_spans if r.source in files and r.label in model.classes]
    predictions = predict_prepared_dataset(model, prepared, idle_fraction, has_window_limit=False)
    return score_predicted_events(predictions, true_spans, selection.statistics)


def _build_labelled_prediction_table(
    task: Task[Any], predictions: list[Prediction], label_cells: list[dict[str, Any]]
) -> list[list[object]]:
    """Return the table of `predict`, with each prediction's `label_cells` added to its rows."""
    header, *rows = iterate_prediction_csv_rows(task, predictions)
    row_labels = [
        cells
        for prediction, cells in zip(predictions, label_cells, strict=True)
        for window in prediction.get("windows") or [prediction]
        for _ in task.flatten_prediction(window)
    ]
    return [[*header, *label_cells[0]], *([*row, *cells.values()] for row, cells in zip(rows, row_labels, strict=True))]


def score_classifier(model: Model, dataset: PreparedDataset, request: ScoringRequest) -> ScoredDataset:
    """Score the rows that `predict` gives. The labels may be of classes that the model does not have."""
    recipe = request.recipe
    rows = predict_prepared_dataset(model, dataset, request.idle_fraction, bool(recipe.data.max_windows))
    predictions = LabelledPredictions.from_dataset(dataset, rows)
    if not predictions.rows:
        raise _build_unreadable_dataset_error(dataset)
    scorer = create_prediction_scorer(model)
    window_us = recipe.framing.window_us
    known, novel = predictions.partition_by_class(model.classes)
    scores: EvaluationScores = {"no_score": f"None of the labels of {dataset.dataset.name} is a class of the model."}
    if known.rows:
        scores = score_known_classes(scorer, known, window_us)
    if novel.rows:
        scores["novel"] = score_novel_classes(scorer, novel, window_us)
    if event_scores := _score_events(model, dataset.dataset, request):
        scores["events"] = event_scores
    if request.stress:
        scores["stress"] = measure_robustness(
            model, dataset, known.recording_indices, FULL_STRESS_BUDGET, recipe.seed, request.idle_fraction
        )
    return ScoredDataset(
        scores,
        (known if known.rows else novel).recording_indices,
        predictions.recording_indices,
        _build_labelled_prediction_table(
            get_model_task(model), predictions.rows, [{"true_label": label} for label in predictions.labels]
        ),
        build_per_class_sections({**scores, "classes": model.classes}) if known.rows else [],
    )


def score_task(model: Model, dataset: PreparedDataset, request: ScoringRequest) -> ScoredDataset:
    """Score any model as `finetune` scores its test split."""
    task = get_model_task(model)
    if task.idle_rule == "incomplete":
        dataset = drop_truncated_clips(dataset)
    indices = dataset.get_recording_indices("test")
    if not len(indices):
        raise _build_unreadable_dataset_error(dataset)
    split = LabelledSplit(dataset, indices, task.load_targets(dataset)[indices])
    outputs = task.predict_recordings(model, split.clips)
    rows: list[Prediction] = []
    for index, output, geometry in zip(indices, outputs, split.geometries, strict=True):
        recording = dataset.recordings[index]
        start_s, end_s = (dataset.event_ranges[index, 1:] / 1e6).tolist()
        location = {"file": str(recording.source), "start_s": start_s, "end_s": end_s, "box": None}
        rows.append(location | task.decode_outputs(output[None], geometry))
    scores = task.score_test_split(outputs, split)
    sections = [] if "no_score" in scores else build_task_sections(task, split, outputs)
    table = _build_labelled_prediction_table(task, rows, list(map(task.flatten_target, split.targets)))
    return ScoredDataset(scores, indices, indices, table, sections)


def _build_unreadable_dataset_error(dataset: PreparedDataset) -> EventSSLError:
    return EventSSLError(f"{dataset.dataset.name} has no labelled recording that can be read")
