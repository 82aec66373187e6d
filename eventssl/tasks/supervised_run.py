"""The steps of a run of any task, before and after the fit: its problem, its identity, its result and its model."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from ..config.recipe import Recipe
from ..data.clips.store import ClipStore
from ..data.prepared_dataset import PreparedDataset
from ..data.settings import Cue
from ..evaluation.protocol import build_result_provenance, count_shared_files, explain_missing_test_score
from ..files import compute_digest
from ..models.model import Model
from ..results import ClassifierResult, TrainingSummary
from ..runs.directory import MODEL_FILE_NAME, RunDirectory
from ..runs.lineage import (
    compute_custom_backbone_digest,
    compute_seed_independent_run_digest,
    compute_weights_digest,
    list_initial_model_digest_inputs,
    record_training_provenance,
)
from ..runs.model_file import save_model
from ..runs.trained_clips import load_trained_ranges
from .base import Task
from .classifier_fitting import ClassifierFitter
from .fitting import TaskFitter
from .label_subset import LabelSubset, PickStrategy, validate_label_selection_strategy
from .problem import FittedModelWithPredictions, SupervisedTaskWithData


class SupervisedRunOptions(NamedTuple):
    """What a caller asks of a supervised run, besides the recipe."""

    is_pretrained: bool  # False if the model has random weights
    is_linear: bool  # train only the head
    budget: str | None  # of labels: a count or a percentage, or None for all
    pick: PickStrategy

    @classmethod
    def from_arguments(
        cls, run: RunDirectory, labels: str | int | None, pick: str | None, linear: bool | None, *, is_pretrained: bool
    ) -> "SupervisedRunOptions":
        """Validate a command's arguments. If the run is resumed, those that are None take its saved values."""
        saved_inputs = run.saved_manifest["inputs"] if run.saved_manifest else {}
        budget = saved_inputs.get("labels") if labels is None else str(labels)
        return cls(
            is_pretrained,
            bool(saved_inputs.get("linear") if linear is None else linear),
            budget,
            validate_label_selection_strategy(pick or saved_inputs.get("pick"), budget),
        )


def create_untrained_baseline(model: Model, seed: int) -> Model:
    """Return the same network with random weights, which frames and splits data as `model` does."""
    baseline = model.create_untrained_copy(seed)
    baseline.provenance = replace(
        baseline.provenance, sources=model.provenance.sources, reserve=model.provenance.reserve
    )
    return baseline


def build_run_manifest_inputs(
    model: Model, dataset: PreparedDataset, subset: LabelSubset, request: SupervisedRunOptions
) -> dict[str, Any]:
    """Return the `inputs` of the run's manifest, which a resumed run must match."""
    indices = subset.train_and_val_indices
    return {
        "encoder": compute_weights_digest(model) if request.is_pretrained else None,
        "linear": request.is_linear,
        "labels": request.budget,
        "pick": request.pick,
        "training_data": f"{len(indices)} recordings ({dataset.compute_recordings_fingerprint(indices)})",
        "validation_data": f"{len(subset.val)} recordings ({dataset.compute_recordings_fingerprint(subset.val)})",
        "own_network": compute_custom_backbone_digest(model),
    }


def select_task_fitter(task: Task[Any]) -> TaskFitter:
    return ClassifierFitter() if task.name == "classification" else TaskFitter()


def build_task_with_data(
    task: Task[Any],
    model: Model,
    dataset: PreparedDataset,
    recipe: Recipe,
    subset: LabelSubset,
    request: SupervisedRunOptions,
    cues: list[Cue],
) -> SupervisedTaskWithData:
    """Choose the test recordings and, if the model is pre-trained, the clips to pseudo-label."""
    if request.is_pretrained:
        unlabelled_clips = select_task_fitter(task).select_unlabelled_clips(dataset, recipe, subset, model)
    else:
        unlabelled_clips = dataset.clips.sample_clips(0)
    return SupervisedTaskWithData(
        task=task,
        dataset=dataset,
        recipe=recipe,
        subset=subset,
        has_label_budget=request.budget is not None,
        test_indices=subset.val[:0] if explain_missing_test_score(dataset) else dataset.get_recording_indices("test"),
        unlabelled_clips=unlabelled_clips,
        required_cues=cues,
    )


def _compute_comparable_runs_digest(
    model: Model, problem: SupervisedTaskWithData, request: SupervisedRunOptions
) -> str:
    """Return a digest that is equal for runs that differ only in their seed or label budget."""
    dataset = problem.dataset
    return compute_seed_independent_run_digest(
        problem.recipe,
        *([] if request.is_linear else ["supervised"]),
        start=list_initial_model_digest_inputs(model, request.is_pretrained),
        linear=request.is_linear,
        pool=dataset.compute_recordings_fingerprint(dataset.get_recording_indices("train", "val")),
        pick=request.pick,
        spread=problem.recipe.supervised.spread,
    )


def _compute_test_scores(problem: SupervisedTaskWithData, outcome: FittedModelWithPredictions) -> dict[str, Any]:
    if reason := explain_missing_test_score(problem.dataset):
        return {"no_score": reason}
    scores = problem.task.score_test_split(outcome.predictions, problem.select_split(outcome.eval_indices))
    if outcome.baselines:
        scores["baselines"] = outcome.baselines | scores["baselines"]
    return scores


def _record_model_provenance(
    problem: SupervisedTaskWithData, outcome: FittedModelWithPredictions, run: RunDirectory, method: str, lineage: str
) -> None:
    labelled_clips = problem.dataset.clips.select_recordings(problem.subset.train_and_val_indices)
    labels = problem.dataset.labels[problem.subset.train_and_val_indices]
    class_clips = [labelled_clips.select_recordings(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    seen_clips = labelled_clips
    if outcome.uses_unlabelled_clips:
        seen_clips = ClipStore.from_stores([labelled_clips, problem.unlabelled_clips])
    record_training_provenance(
        outcome.model, problem.recipe.name, [problem.dataset], seen_clips, class_clips, method, lineage
    )
    provenance = outcome.model.provenance
    seen_ranges = np.unique(np.concatenate([provenance.seen.numpy(), load_trained_ranges(run)]), axis=0)
    outcome.model.provenance = replace(provenance, seen=torch.from_numpy(seen_ranges))  # with earlier attempts' clips


def fit_and_save_model(
    model: Model, problem: SupervisedTaskWithData, request: SupervisedRunOptions, run: RunDirectory
) -> tuple[ClassifierResult, FittedModelWithPredictions] | None:
    """Fit `model`, which is modified, score it, and save it in the run, which must be open for writing.

    Returns:
        The result and the outcome in the main process, and None in the others.
    """
    group = _compute_comparable_runs_digest(model, problem, request)
    fitter = select_task_fitter(problem.task)
    if request.is_linear:
        outcome = fitter.fit_head(model, problem, run)
    else:
        outcome = fitter.fit_all_layers(model, problem, run, request.is_pretrained)
    if outcome is None:
        return None
    scores = _compute_test_scores(problem, outcome)
    result: Any = {
        **run.build_report_header(),
        "task": problem.task.name,
        **scores,
        **(outcome.training.summary if outcome.training else TrainingSummary()),
        **build_result_provenance(problem.dataset, model, outcome.folds),
        "linear": request.is_linear,
        "labels": len(problem.subset.train_and_val_indices),
        "validation_labels": len(problem.subset.val),
        "pick": request.pick,
        "relies_on": [*problem.required_cues],
        **fitter.finish_model(problem, outcome),
        "seed": problem.recipe.seed,
        "group": group,
    }
    if "warnings" in scores and outcome.training:
        result["warnings"] = [*scores["warnings"], *outcome.training.summary["warnings"]]
    method = model.provenance.method if request.is_linear else "supervised"
    _record_model_provenance(problem, outcome, run, method, compute_digest(group, request.budget))
    save_model(outcome.model, run.path / MODEL_FILE_NAME)
    return result | count_shared_files(problem.dataset, outcome.model, problem.test_indices), outcome
