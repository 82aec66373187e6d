"""`pretrain --seeds`: runs that differ only in their seed, with their mean and standard deviation."""

from collections.abc import Callable
from pathlib import Path

from ..config.inputs import create_experiment_tracker
from ..config.options import CommandOptions, StrPath
from ..config.recipe import parse_overrides, parse_set_option
from ..config.resolve import resolve_config
from ..console import is_main_process, log_info
from ..errors import EventSSLError, Parameter
from ..files import write_json
from ..report.aggregation import aggregate_results_over_seeds, average_baseline_scores
from ..results import PretrainResult, SeedsResult
from ..runs.directory import MANIFEST_FILE_NAME, RunDirectory, has_run_manifest, read_manifest
from .outputs import write_comparison_report

_MAX_SEED_COUNT = 1000


def validate_seed_count(seed_count: int) -> None:
    if not isinstance(seed_count, int) or seed_count > _MAX_SEED_COUNT:
        raise EventSSLError(Parameter("seeds"), f" must be from 1 to {_MAX_SEED_COUNT}, got {seed_count!r}")
    if seed_count < 1:
        raise EventSSLError(Parameter("seeds"), f" must be at least 1, got {seed_count}")


def pretrain_with_multiple_seeds(
    run_pretraining: Callable[[RunDirectory, CommandOptions], PretrainResult],
    seed_count: int,
    out: StrPath | None,
    resume: bool,
    options: CommandOptions,
) -> SeedsResult:
    """Call `run_pretraining` for `seed_count` consecutive seeds, each in `out/seed<seed>`, and compare the results."""
    run = RunDirectory("seeds", out, resume)
    recipe = resolve_config(options, "pretrain")
    validate_seed_count(seed_count)
    if recipe.devices > 1 or not is_main_process():
        raise EventSSLError(
            Parameter("seeds"), " runs on one device; with several, start each run with its own ", Parameter("seed")
        )
    first_seed = run.saved_manifest["first_seed"] if run.saved_manifest else recipe.seed
    if parse_overrides(options, "pretrain").get("seed") is not None and recipe.seed != first_seed:
        raise EventSSLError(f"cannot resume {run.path}: seed was {first_seed} and is now {recipe.seed}")
    assignments = parse_set_option(options.get("set") or {})  # They override the option `seed`.
    results = []
    with run.open_run_for_writing({"first_seed": first_seed, "seeds": seed_count}):
        for seed in range(first_seed, first_seed + seed_count):
            log_info(f"Seed {seed}: run {seed - first_seed + 1} of {seed_count}.")
            directory = run.path / f"seed{seed}"
            _copy_manifest_with_seed(run.path / f"seed{first_seed}", directory, seed)
            seed_run = RunDirectory(
                "pretrain", directory, resume=True, tracker=create_experiment_tracker(options, is_shared=True)
            )
            try:
                results.append(run_pretraining(seed_run, options | {"set": assignments | {"seed": seed}}))
            finally:
                if not (results or directory.exists()):  # the first run rejected its input, so `out` can be used again
                    (run.path / MANIFEST_FILE_NAME).unlink()
        scored_results = [result for result in results if "top1" in result]
        summary: SeedsResult = {
            **run.build_report_header(),
            **aggregate_results_over_seeds(scored_results),
            "runs": [result["out"] for result in results],
            "controls": average_baseline_scores(scored_results),
        }
        return write_comparison_report(run, summary)


def _copy_manifest_with_seed(source: Path, destination: Path, seed: int) -> None:
    """Start a run with the first run's manifest, so that resuming it rejects any other settings or data."""
    if has_run_manifest(source) and not destination.exists():
        manifest = read_manifest(source)
        manifest["recipe"]["seed"] = seed
        write_json(destination / MANIFEST_FILE_NAME, manifest)
