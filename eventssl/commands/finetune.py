"""`finetune` and `train`: a task's head on a pre-trained encoder, or on one with random weights."""

import copy
from typing import Unpack, cast

from torch import nn

from ..config.inputs import (
    build_untrained_model,
    create_experiment_tracker,
    discover_validated_dataset,
    get_backbone_name,
)
from ..config.options import CommandOptions, StrPath
from ..config.recipe import Recipe
from ..config.resolve import resolve_config
from ..data.discovery.discover import DataInput
from ..data.prepared_dataset import PreparedDataset
from ..errors import EventSSLError
from ..models.encoder import Encoder
from ..models.model import Model
from ..report import sections
from ..report.task_sections import build_task_sections
from ..results import ClassifierResult
from ..runs.description import RunDescription, describe_pretraining_run
from ..runs.directory import RunDirectory
from ..runs.manifest import build_run_manifest
from ..runs.model_file import load_or_copy_model
from ..runs.tables import write_prepared_dataset_listings
from ..runs.trained_clips import exclude_trained_test_recordings
from ..tasks.label_subset import sample_label_subset
from ..tasks.problem import FittedModelWithPredictions, SupervisedTaskWithData
from ..tasks.registry import TASK_TYPES
from ..tasks.stress_sample import SHORT_STRESS_SECONDS, StressBudget
from ..tasks.supervised_run import (
    SupervisedRunOptions,
    build_run_manifest_inputs,
    build_task_with_data,
    create_untrained_baseline,
    fit_and_save_model,
    select_task_fitter,
)
from ..training.device import select_device
from .datasets import prepare_labelled_dataset
from .decorator import wrap_api_errors_and_result
from .outputs import write_report
from .stress import measure_robustness


def _write_supervised_report(
    run: RunDirectory, result: ClassifierResult, problem: SupervisedTaskWithData, outcome: FittedModelWithPredictions
) -> ClassifierResult:
    label_errors = result.get("suspects", [])
    if label_errors:
        run.write_csv_table("suspects.csv", [list(label_errors[0]), *(list(error.values()) for error in label_errors)])
    report_sections = sections.build_per_class_sections(result) if "confusion" in result else []
    if "no_score" not in result:
        split = problem.select_split(outcome.eval_indices)
        report_sections += build_task_sections(problem.task, split, outcome.predictions)
    report_sections += sections.build_label_error_sections(label_errors)
    if outcome.training:
        report_sections.append(sections.build_training_curves_section(outcome.training.history))
        report_sections.append(sections.build_augmented_views_section(outcome.training.clips, outcome.training.views))
    return write_report(run, result, report_sections)


def _add_stress_test(result: ClassifierResult, model: Model, problem: SupervisedTaskWithData) -> None:
    """Add the short stress test of a trained classifier to `result`."""
    budget = StressBudget(problem.recipe.analysis.stress_clips, SHORT_STRESS_SECONDS)
    try:
        result["stress"] = measure_robustness(model, problem.dataset, problem.test_indices, budget, problem.recipe.seed)
    except EventSSLError as error:  # It reads the files again, and they may have been moved during training.
        result["warnings"] = [*result.get("warnings", ()), f"The stress test was skipped: {error.with_flags}"]


def run_supervised_training(
    run: RunDirectory,
    model: Model,
    reference_model: Model,
    data: DataInput,
    recipe: Recipe,
    request: SupervisedRunOptions,
    pretraining: RunDescription | None = None,
    with_diagnostics: bool = True,
) -> ClassifierResult:
    """Train `model`, which is modified, and write its run. The result is empty in all but the main process.

    `reference_model` determines the split and picks the labels. It is `model` itself, or the pre-trained model for
    which `model` is a baseline. `pretraining` describes the run that trained `model`.
    `with_diagnostics` adds the baselines on frozen encoders and a classifier's short stress test.
    """
    device = select_device(recipe.device)
    discovered = discover_validated_dataset(data, recipe)
    task_type = TASK_TYPES[discovered.task]
    recipe = task_type.adapt_recipe(recipe, discovered)
    if request.is_pretrained and not task_type.has_loss:
        request = request._replace(is_linear=True)

    def prepare_dataset(recipe: Recipe) -> PreparedDataset:
        prepared = prepare_labelled_dataset(discovered, recipe, model, reference_model)
        return exclude_trained_test_recordings(prepared, run, reference_model.provenance.training_data_provenance)

    dataset = prepare_dataset(recipe)
    model.set_head(None)
    model.set_framing(recipe.framing)
    model.to(device)
    reference_model.to(device)
    pick_encoder = reference_model if request.pick == "typical" else None
    subset = sample_label_subset(dataset, recipe, request.budget, pick_encoder)
    manifest = build_run_manifest(run, recipe, [data], **build_run_manifest_inputs(model, dataset, subset, request))
    cues, recipe, dataset = task_type.adapt_to_training_data(
        model, reference_model, recipe, dataset, subset.train, prepare_dataset
    )
    model.set_framing(recipe.framing)
    task = task_type.from_dataset(dataset, recipe, subset.train)
    problem = build_task_with_data(task, model, dataset, recipe, subset, request, cues)
    with run.open_run_for_writing(manifest | {"pretraining": pretraining}):
        write_prepared_dataset_listings(
            run, [dataset], {*subset.train_and_val_indices.tolist(), *problem.test_indices.tolist()}
        )
        needs_baselines = request.is_pretrained and (with_diagnostics or request.is_linear)
        frozen_model = copy.deepcopy(model) if needs_baselines else None
        finished = fit_and_save_model(model, problem, request, run)
        if not finished:
            return cast(ClassifierResult, {})
        result, outcome = finished
        if frozen_model and "no_score" not in result:
            baselines = select_task_fitter(task).score_encoder_baselines(
                frozen_model, problem, result.get("steps", 0), request.is_linear
            )
            result["baselines"] = baselines | result["baselines"]
        if with_diagnostics and outcome.model.is_classifier and "no_score" not in result:
            _add_stress_test(result, outcome.model, problem)
        return _write_supervised_report(run, result, problem, outcome)


@wrap_api_errors_and_result
def finetune(
    encoder: StrPath | Model,
    data: DataInput,
    out: StrPath | None = None,
    *,
    linear: bool | None = None,
    labels: str | int | None = None,
    pick: str | None = None,
    resume: bool = False,
    **options: Unpack[CommandOptions],
) -> ClassifierResult:
    """Train an encoder and a new head on a task. The labels decide the task, unless the option `task` names it.

    Args:
        encoder: a run, an exported file or an `Encoder`.
        data: a dataset with labels.
        out: a new run directory.
        linear: train only the head. By default, all layers are trained, or those that a resumed run trained.
        labels: the number of labelled recordings to use, such as 100 or "10%". The others count as unlabelled.
        pick: how those are chosen: "random", evenly over the classes, or "typical", without reading the labels.
        resume: continue the run in `out`.
        **options: those of the command.

    Example:
        finetune("runs/encoder", "recordings", "runs/classifier", labels=100)
    """
    run = RunDirectory("finetune", out, resume, create_experiment_tracker(options))
    model = load_or_copy_model(encoder)
    recipe = resolve_config(options, "supervised", run, model, data)
    request = SupervisedRunOptions.from_arguments(run, labels, pick, linear, is_pretrained=True)
    return run_supervised_training(run, model, model, data, recipe, request, describe_pretraining_run(encoder))


@wrap_api_errors_and_result
def train(
    data: DataInput,
    out: StrPath | None = None,
    *,
    encoder: str | nn.Module | None = None,
    like: StrPath | Model | None = None,
    labels: str | int | None = None,
    resume: bool = False,
    **options: Unpack[CommandOptions],
) -> ClassifierResult:
    """Train a network on a task from random weights.

    Args:
        data: a dataset with labels.
        out: a new run directory.
        encoder: a network's name, or your own module.
        like: an encoder whose network, framing and recipe to take, without its weights.
        labels: the number of labelled recordings to use, such as 100 or "10%".
        resume: continue the run in `out`.
        **options: those of the command.

    Example:
        train("recordings", "runs/scratch", like="runs/encoder", labels=100)
    """
    if isinstance(encoder, Encoder):
        raise EventSSLError(
            "to train an Encoder's network from random weights, pass it as `like`; to keep its weights, use `finetune`"
        )
    run = RunDirectory("train", out, resume, create_experiment_tracker(options))
    template = None if like is None else load_or_copy_model(like)
    recipe = resolve_config(options, "supervised", run, template, data, network=get_backbone_name(encoder))
    model = create_untrained_baseline(template, recipe.seed) if template else build_untrained_model(recipe, encoder)
    request = SupervisedRunOptions.from_arguments(run, labels, pick=None, linear=False, is_pretrained=False)
    return run_supervised_training(run, model, template or model, data, recipe, request)
