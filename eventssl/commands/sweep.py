"""`sweep`: measure how many labels pre-training saves."""

import copy
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, Unpack

from ..config.inputs import create_experiment_tracker, discover_validated_dataset
from ..config.options import CommandOptions, StrPath
from ..config.recipe import Recipe
from ..config.resolve import resolve_config
from ..console import is_main_process, log_info
from ..data.discovery.discover import DataInput
from ..data.splits.label_budget import parse_label_budget
from ..errors import EventSSLError, Parameter
from ..models.model import Model
from ..report.aggregation import aggregate_results_over_seeds
from ..results import CompareResult
from ..runs.description import RunDescription, describe_pretraining_run
from ..runs.directory import REPORT_FILE_NAME, RunDirectory, read_run_report
from ..runs.lineage import compute_weights_digest
from ..runs.manifest import build_run_manifest
from ..runs.model_file import load_or_copy_model
from ..tasks.label_subset import validate_label_selection_strategy
from ..tasks.registry import TASK_TYPES
from ..tasks.supervised_run import SupervisedRunOptions, create_untrained_baseline
from .datasets import prepare_evaluation_dataset
from .decorator import wrap_api_errors_and_result
from .finetune import run_supervised_training
from .outputs import write_comparison_report
from .seeds import validate_seed_count

_DEFAULTS: dict[str, Any] = {"labels": "100,10%", "seeds": 3, "inputs": {}}  # In the layout of a saved manifest.
_PROTOCOLS = ("linear", "finetune", "scratch")


def _check_sweep_seeds_and_devices(seed_count: int, recipe: Recipe) -> None:
    validate_seed_count(seed_count)
    if recipe.devices > 1:
        raise EventSSLError("sweep requires ", Parameter("devices", 1), f", got {recipe.devices}")
    if not is_main_process():
        raise EventSSLError("sweep runs in one process; start it without torchrun or a multi-task srun")


def _train_sweep_model(
    directory: Path,
    model: Model,
    data: DataInput,
    recipe: Recipe,
    request: SupervisedRunOptions,
    options: CommandOptions,
    pretraining: RunDescription | None,
) -> None:
    """Start or resume one run of the sweep. `model` keeps its weights."""
    command = "finetune" if request.is_pretrained else "train"
    run = RunDirectory(command, directory, resume=True, tracker=create_experiment_tracker(options, is_shared=True))
    initial_model = copy.deepcopy(model) if request.is_pretrained else create_untrained_baseline(model, recipe.seed)
    pretraining = pretraining if request.is_pretrained else None
    run_supervised_training(run, initial_model, model, data, recipe, request, pretraining, with_diagnostics=False)


@wrap_api_errors_and_result
def sweep(
    encoder: StrPath | Model,
    data: DataInput,
    out: StrPath | None = None,
    *,
    labels: str | Sequence[str | int] | None = None,
    seeds: int | None = None,
    pick: str | None = None,
    resume: bool = False,
    **options: Unpack[CommandOptions],
) -> CompareResult:
    """For each label budget and seed: a linear probe, fine-tuning, and training from scratch on the same labels.

    Args:
        encoder: a run, an exported file or an `Encoder`.
        data: a dataset with labels.
        out: a new directory, which gets a subdirectory for each run.
        labels: the budgets, as counts or percentages. By default, "100,10%".
        seeds: how many draws of each budget. By default, 3.
        pick: how labels are chosen: "random" or "typical".
        resume: continue the sweep in `out`.
        **options: those of the command.

    Example:
        sweep("runs/encoder", "recordings", labels=[100, "10%"], seeds=3)
    """
    run = RunDirectory("sweep", out, resume)
    model = load_or_copy_model(encoder)
    recipe = resolve_config(options, "supervised", run, model, data)
    defaults = run.saved_manifest or _DEFAULTS
    labels = labels or defaults["labels"]
    seeds = defaults["seeds"] if seeds is None else seeds
    pick = validate_label_selection_strategy(pick or defaults["inputs"].get("pick"), labels)
    budgets = [str(budget).strip() for budget in (str(labels).split(",") if isinstance(labels, str | int) else labels)]
    _check_sweep_seeds_and_devices(seeds, recipe)
    discovered = discover_validated_dataset(data, recipe)
    recipe = TASK_TYPES[discovered.task].adapt_recipe(recipe, discovered)
    dataset = prepare_evaluation_dataset(discovered, recipe, model)
    pool_labels = dataset.labels[dataset.get_recording_indices("train", "val")]
    budgets_by_count: dict[int, str] = {}  # Budgets such as 100 and 10% may select the same labels.
    for budget in budgets:
        budgets_by_count.setdefault(parse_label_budget(pool_labels, budget), budget)
    manifest = build_run_manifest(
        run,
        recipe,
        [data],
        fixed_budget_section="supervised",
        encoder=compute_weights_digest(model),
        labelled_data=dataset.compute_recordings_fingerprint(dataset.get_recording_indices("train", "val", "test")),
        test_data=dataset.compute_recordings_fingerprint(dataset.get_recording_indices("test")),
        pick=pick,
    )
    pretraining = describe_pretraining_run(encoder)
    reports = []
    groups: dict[str, str] = {}  # The runs of one protocol form one group, so that they are averaged over seeds.
    seed_range = range(recipe.seed, recipe.seed + seeds)
    with run.open_run_for_writing(manifest | {"labels": budgets, "seeds": seeds}):
        for budget, seed, protocol in product(budgets_by_count.values(), seed_range, _PROTOCOLS):
            directory = run.path / f"{protocol}-{budget.replace('%', 'pct')}-seed{seed}"
            if not (directory / REPORT_FILE_NAME).exists():
                log_info(f"Sweep: {protocol} with {budget} labels, seed {seed}.")
                request = SupervisedRunOptions(protocol != "scratch", protocol == "linear", budget, pick)
                _train_sweep_model(
                    directory, model, data, recipe.model_copy(update={"seed": seed}), request, options, pretraining
                )
            report = read_run_report(directory)
            reports.append(report | {"out": str(directory), "group": groups.setdefault(protocol, report["group"])})
        result: CompareResult = {**run.build_report_header(), **aggregate_results_over_seeds(reports)}
        return write_comparison_report(run, result)
