"""`pretrain`: self-supervised training of an encoder."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack, cast

from torch import nn

from ..augment.views import ViewMaker
from ..config.inputs import create_experiment_tracker, prepare_dataset_for_model
from ..config.options import CommandOptions, StrPath
from ..config.pretraining import PretrainArguments, resolve_pretrain_config
from ..console import is_main_process
from ..data.dataset import resolve_invariances
from ..data.discovery.discover import DataInput
from ..evaluation.features import fit_encoder_whitening
from ..evaluation.label_free import MIN_COLLAPSE_CLIPS, check_feature_collapse, evaluate_sampled_retrieval
from ..evaluation.validation_probe import create_validation_probe
from ..methods.registry import build_objective
from ..methods.view_selection import build_adapted_training_views
from ..models.encoder import use_seed
from ..report.sections import build_augmented_views_section, build_retrieval_sections, build_training_curves_section
from ..results import PretrainResult, SeedsResult, ValidationProbeScores
from ..runs.directory import MODEL_FILE_NAME, RunDirectory
from ..runs.lineage import record_training_provenance
from ..runs.model_file import save_model
from ..runs.tables import write_prepared_dataset_listings
from ..training.loader import BatchLoader
from ..training.pooling import PooledTrainingDatasets, pool_training_datasets
from ..training.summary import list_additions_to_ssl_method, summarize_training
from ..training.validation import EncoderValidationScorer
from .decorator import wrap_api_errors_and_result
from .outputs import write_report
from .seeds import pretrain_with_multiple_seeds


@wrap_api_errors_and_result
def pretrain(
    data: DataInput | Sequence[DataInput] = None,
    out: StrPath | None = None,
    *,
    encoder: StrPath | nn.Module | None = None,
    method: Any = None,
    views: ViewMaker | str | None = None,
    holdout: DataInput | Sequence[DataInput] = None,
    seeds: int | None = None,
    resume: bool = False,
    **options: Unpack[CommandOptions],
) -> PretrainResult | SeedsResult:
    """Pre-train an encoder on the training split of one or more datasets. The loss uses no labels.

    Args:
        data: a dataset, or a list of them to pool. By default, the simulated one.
        out: a new run directory.
        encoder: a network's name or a module to train from scratch; or a run, a file or an `Encoder` to continue from.
        method: a method's name, a subclass of `Objective`, or a module that maps two views' features to a loss.
        views: your own view maker.
        holdout: labelled datasets whose test recordings must not be trained on.
        seeds: the number of runs, in `out/seed0` and so on. The result has their mean and standard deviation.
        resume: continue the run in `out`.
        **options: the command's options.

    Example:
        pretrain("recordings", "runs/encoder", recipe="cpu", minutes=2)
    """
    arguments = PretrainArguments(data, holdout, encoder, method, views)
    if seeds is None:
        return _run_pretraining(
            RunDirectory("pretrain", out, resume, create_experiment_tracker(options)), arguments, options
        )

    def run_pretraining_for_seed(run: RunDirectory, seed_options: CommandOptions) -> PretrainResult:
        method_copy = copy.deepcopy(method) if isinstance(method, nn.Module) else method  # a run trains its weights
        return _run_pretraining(run, arguments._replace(method=method_copy), seed_options)

    return pretrain_with_multiple_seeds(run_pretraining_for_seed, seeds, out, resume, options)


def _run_pretraining(run: RunDirectory, arguments: PretrainArguments, options: CommandOptions) -> PretrainResult:
    """Run one seed. The result is empty in every process but the main one."""
    config = resolve_pretrain_config(run, arguments, options)
    recipe = config.recipe
    model = config.model

    prepare = partial(prepare_dataset_for_model, model, recipe=recipe, frame_test=False)
    pool = pool_training_datasets(
        config.data, config.datasets, config.holdout, recipe.data, recipe.framing, model.seen.numpy(), prepare
    )
    loader = BatchLoader(pool.clips, None, recipe.pretrain.batch_size, recipe.seed)
    probe = create_validation_probe(pool.datasets, recipe.knn)
    validator = EncoderValidationScorer("val_knn", probe.compute_knn_top1_accuracy) if probe else None
    lineage = config.compute_pretrain_lineage_digest(pool.clips)
    manifest = config.build_pretraining_manifest(run, pool.clips)

    invariances = resolve_invariances(recipe.data, *(prepared.dataset for prepared in pool.datasets))
    builtin_views = build_adapted_training_views(model, recipe.pretrain.views, invariances, pool.clips)
    builtin_views = builtin_views.changed(**recipe.get_explicit_settings("pretrain.views"))
    views = config.custom_views or builtin_views
    with use_seed(recipe.seed + 1):
        objective = build_objective(model, views, recipe.method, config.custom_method, recipe.pretrain.predictor_lr)

    with run.open_run_for_writing(manifest):
        from ..training.trainer import train_encoder  # Lightning is slow to import

        write_prepared_dataset_listings(run, pool.datasets)
        model, state = train_encoder(objective, loader, recipe.pretrain, run, config.device, recipe.devices, validator)
        if not is_main_process():
            return cast(PretrainResult, {})
        fit_encoder_whitening(model, pool.clips)
        record_training_provenance(
            model, recipe.name, pool.datasets, pool.clips, pool.dataset_clips, recipe.method.name, lineage
        )
        save_model(model, run.path / MODEL_FILE_NAME)

        _add_window_count_note(pool)
        is_checkable = len(pool.clips) >= MIN_COLLAPSE_CLIPS
        scores = ValidationProbeScores()
        if probe:
            scores = probe.evaluate_model(model, pool.clips, recipe.seed)
        elif is_checkable:
            scores = evaluate_sampled_retrieval(model, pool.clips, state.step * loader.batch_size, recipe.seed)
        result: PretrainResult = {
            **run.build_report_header(),
            "data": pool.datasets[0].to_summary(),
            "group": lineage,
            **scores,
            **summarize_training(state, loader, config.device, builtin_views),
            "added": list_additions_to_ssl_method(objective),
            "seed": recipe.seed,
        }
        if is_checkable:
            is_batch_checkable = loader.batch_size // recipe.devices >= MIN_COLLAPSE_CLIPS
            last_step = state.history[-1] if state.history and is_batch_checkable else {}
            result["collapse"] = check_feature_collapse(model, pool.clips, last_step)
        sections = [
            *build_retrieval_sections(result),
            build_training_curves_section(state.history),
            build_augmented_views_section(pool.clips, views),
        ]
        return write_report(run, result, sections)


def _add_window_count_note(pool: PooledTrainingDatasets) -> None:
    """Relate the number of training windows to the number in the dataset's own note."""
    prepared, *other_datasets = pool.datasets
    used_count = prepared.windows.to_summary()["used"] if prepared.windows else 0
    if not other_datasets and len(pool.clips) < used_count:
        prepared.notes.append(f"Of the {used_count:,} windows that are used, {len(pool.clips):,} are for training.")
