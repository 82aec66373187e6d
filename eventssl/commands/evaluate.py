"""`evaluate`: score a finished model on labelled data that it was not trained on."""

from dataclasses import replace
from typing import Unpack, cast

from ..config.inputs import discover_validated_dataset, prepare_dataset_for_model
from ..config.options import CommandOptions, StrPath
from ..config.recipe import Recipe
from ..console import is_main_process
from ..data.background import fit_background_gaps
from ..data.dataset import Dataset
from ..data.discovery.discover import DataInput
from ..data.prepared_dataset import PreparedDataset
from ..data.splits.unseen import UnseenSelection, select_unseen_recordings
from ..errors import EventSSLError, Parameter
from ..evaluation.protocol import build_result_provenance, count_shared_files
from ..files import compute_digest
from ..models.model import Model
from ..results import EvaluateResult, EvaluationScores
from ..runs.description import describe_pretraining_run
from ..runs.directory import RunDirectory
from ..runs.lineage import compute_seed_independent_run_digest, compute_weights_digest, list_initial_model_digest_inputs
from ..runs.manifest import build_run_manifest
from ..runs.model_file import load_or_copy_model
from ..runs.tables import write_prepared_dataset_listings
from ..tasks.registry import get_model_task
from ..training.device import select_device
from .decorator import wrap_api_errors_and_result
from .outputs import write_report
from .predict import resolve_prediction_config
from .scoring import ScoringRequest, score_classifier, score_task


def _prepare_unseen_dataset(model: Model, dataset: Dataset, recipe: Recipe) -> tuple[PreparedDataset, UnseenSelection]:
    """Frame the labelled recordings that `model` was not trained on. They form the test split of the result."""
    if not any(recording.is_labelled for recording in dataset.recordings):
        raise EventSSLError(
            f"{dataset.name} has no labels; evaluate needs class directories, a labels.csv or ",
            Parameter("label_file"),
            ". `eventssl predict` takes recordings without labels",
        )
    provenance = model.provenance.training_data_provenance
    dataset = fit_background_gaps(dataset, recipe.data, recipe.framing, provenance)
    selection = select_unseen_recordings(dataset, provenance, recipe.data, recipe.framing)
    selected = dataset.with_recordings(selection.recordings)
    prepared = prepare_dataset_for_model(model, selected, recipe, split=False, per_file=True, labelled_only=True)
    recordings = [recording._replace(split="test") for recording in prepared.recordings]
    return replace(prepared, dataset=dataset, recordings=recordings, notes=selection.notes + prepared.notes), selection


@wrap_api_errors_and_result
def evaluate(
    model: StrPath | Model,
    data: DataInput,
    out: StrPath | None = None,
    *,
    stress: bool = False,
    **options: Unpack[CommandOptions],
) -> EvaluateResult:
    """Score a finished model on the labelled recordings that it was not trained on. Nothing is trained.

    Args:
        model: a run of `finetune` or `train`, its exported file or an `Encoder`.
        data: a dataset with labels. For a classifier, they may be of only some of its classes, or of others.
        out: a new directory for the report.
        stress: also score a classifier after changes of position, size, speed and noise.
        **options: those of the command.

    Example:
        print(evaluate("runs/classifier", "new-recordings", stress=True)["top1"])
    """
    if not is_main_process():
        return cast(EvaluateResult, {})
    run = RunDirectory("evaluate", out)
    pretraining = describe_pretraining_run(model)
    model = load_or_copy_model(model)
    task = get_model_task(model)
    if stress and not model.is_classifier:
        raise EventSSLError(Parameter("stress"), f" needs a classifier, and the model's task is {task.name}")
    head_weights = (tensor.cpu().numpy() for tensor in model.require_head().state_dict().values())
    weights_digest = compute_digest(compute_weights_digest(model), *head_weights)
    recipe, idle_fraction = resolve_prediction_config(model, data, options, needs_labels=True)
    if recipe.data.task not in (None, task.name) and "data.task" in recipe.explicit:
        raise EventSSLError(Parameter("task", recipe.data.task), f" does not fit the model, whose task is {task.name}")
    normal_classes = model.provenance.latest_training_dataset.settings.normal_classes
    label_settings = {"task": task.name, "normal_classes": recipe.data.normal_classes or normal_classes}
    recipe = recipe.model_copy(update={"data": recipe.data.model_copy(update=label_settings)})
    model.to(select_device(recipe.device))
    dataset, selection = _prepare_unseen_dataset(model, discover_validated_dataset(data, recipe), recipe)
    score_dataset = score_classifier if model.is_classifier else score_task
    scored = score_dataset(model, dataset, ScoringRequest(data, options, stress, recipe, idle_fraction, selection))
    indices = scored.scored_indices
    result: EvaluateResult = {
        **run.build_report_header(),
        **cast(EvaluationScores, scored.scores),
        **build_result_provenance(dataset, model, [(indices[:0], indices)], selection.split_name),
        **count_shared_files(dataset, model, indices),
        "task": task.name,
        "classes": model.classes,
        "group": compute_seed_independent_run_digest(recipe, model=list_initial_model_digest_inputs(model)),
    }
    tested_classes = {dataset.recordings[index].label for index in indices}
    if model.is_classifier and (untested_classes := [name for name in model.classes if name not in tested_classes]):
        result["split"]["untested_classes"] = untested_classes  # The data may lack some of the model's classes.
    manifest = build_run_manifest(run, recipe, [data], encoder=model.provenance.lineage, weights=weights_digest)
    with run.open_run_for_writing(manifest | {"pretraining": pretraining}):
        write_prepared_dataset_listings(run, [dataset], set(scored.listed_indices.tolist()))
        run.write_csv_table("predictions.csv", scored.prediction_table)
        return write_report(run, result, scored.sections)
