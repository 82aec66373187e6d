"""The `analyze` command: a model's firing rates, operations and energy, and the sharpness of a classifier's minimum."""

from typing import Unpack, cast

from ..config.inputs import discover_validated_dataset
from ..config.options import CommandOptions, StrPath
from ..config.resolve import resolve_config
from ..console import is_main_process
from ..data.discovery.discover import DataInput
from ..errors import EventSSLError
from ..evaluation.analysis import measure_model_activity_and_sharpness
from ..models.model import Model
from ..report import sections
from ..results import AnalyzeResult
from ..runs.directory import RunDirectory
from ..runs.manifest import build_run_manifest
from ..runs.model_file import load_or_copy_model
from ..runs.tables import write_prepared_dataset_listings
from ..training.device import select_device
from .datasets import prepare_evaluation_dataset, prepare_unlabelled_dataset
from .decorator import wrap_api_errors_and_result
from .outputs import write_report


@wrap_api_errors_and_result
def analyze(
    encoder: StrPath | Model, data: DataInput, out: StrPath | None = None, **options: Unpack[CommandOptions]
) -> AnalyzeResult:
    """Measure a model's activity on test recordings and, if it has a classifier, its Hessian and robustness.

    Args:
        encoder: a run, an exported file or an `Encoder`.
        data: a dataset.
        out: a new directory for the report.
        **options: the command's options, as keywords.

    Example:
        print(analyze("runs/classifier", "recordings")["energy_uj"])
    """
    if not is_main_process():
        return cast(AnalyzeResult, {})
    run = RunDirectory("analyze", out)
    model = load_or_copy_model(encoder)
    recipe = resolve_config(options, "supervised", run, model, data)
    dataset = discover_validated_dataset(data, recipe)
    model.to(select_device(recipe.device))
    can_classify = model.is_classifier and len(dataset.classes) > 1
    if can_classify:
        if unknown_classes := set(dataset.classes) - set(model.classes):
            raise EventSSLError(f"the classifier does not know the class {min(unknown_classes)!r} of {dataset.name}")
        prepared = prepare_evaluation_dataset(dataset, recipe, model)
    else:
        prepared = prepare_unlabelled_dataset(dataset, recipe, model)
    measurements = measure_model_activity_and_sharpness(
        model, prepared, recipe.analysis, recipe.seed, with_sharpness=can_classify
    )
    result = cast(AnalyzeResult, {**run.build_report_header(), **measurements})
    with run.open_run_for_writing(build_run_manifest(run, recipe, [data], encoder=model.provenance.lineage)):
        write_prepared_dataset_listings(run, [prepared])
        return write_report(run, result, sections.build_analysis_sections(result))
