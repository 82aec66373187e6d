"""`inspect`: report what a recording or a dataset contains and what its frames look like, or describe a model."""

from pathlib import Path
from typing import Unpack, cast

from ..augment.views import Views
from ..config.inputs import discover_validated_dataset
from ..config.options import CommandOptions, StrPath
from ..config.resolve import resolve_config
from ..console import is_main_process
from ..data.dataset import resolve_invariances
from ..data.discovery.discover import DataInput
from ..data.instants import adapt_framing_to_labels
from ..data.prepare import split_and_validate_dataset
from ..errors import EventSSLError, Parameter
from ..files import write_atomically
from ..report.images import render_contact_sheet
from ..report.inspection import build_preview_sections, find_usable_recordings, summarize_scanned_dataset
from ..results import InspectResult, ModelInspectResult
from ..runs.directory import RunDirectory
from ..runs.manifest import build_run_manifest
from ..runs.model_description import describe_model_file, is_model_path
from ..runs.tables import DatasetFileAndSplitListing, write_file_and_split_listings
from .decorator import wrap_api_errors_and_result
from .outputs import write_report


@wrap_api_errors_and_result
def inspect(
    data: DataInput, out: StrPath | None = None, **options: Unpack[CommandOptions]
) -> InspectResult | ModelInspectResult:
    """Check every file, show each decision about the data and its source, and draw frames and labels into `frames.png`.

    Args:
        data: a dataset, or one recording. Given a run or a model's file, it describes the model and writes nothing.
        out: a new directory for a dataset's report.
        **options: the command's options.

    Example:
        print(inspect("recordings")["problems"])
    """
    if not is_main_process():
        return cast(InspectResult, {})
    if is_model_path(data):
        if out is not None:
            raise EventSSLError(Parameter("out"), f" is for a dataset's report, and {data} is a model")
        return ModelInspectResult(command="inspect", model=describe_model_file(Path(str(data))))
    run = RunDirectory("inspect", out)
    recipe = resolve_config(options, "pretrain")
    dataset = discover_validated_dataset(data, recipe)
    recipe = recipe.model_copy(update={"framing": adapt_framing_to_labels(recipe.framing, dataset)})
    scanned = split_and_validate_dataset(dataset, recipe.data, recipe.framing)
    views = Views(recipe.pretrain.views, resolve_invariances(recipe.data, dataset), recipe.encoder.stack)
    sections = build_preview_sections(scanned, recipe.framing, views)

    picture_path = run.path / "frames.png"
    result: InspectResult = {
        **run.build_report_header(),
        **summarize_scanned_dataset(scanned, recipe.framing),
        "picture": str(picture_path),
    }
    with run.open_run_for_writing(build_run_manifest(run, recipe, [data])):
        used_indices = set(find_usable_recordings(scanned).tolist())
        write_file_and_split_listings(
            run, [DatasetFileAndSplitListing(dataset.name, scanned.plan, scanned.recordings, used_indices)]
        )
        with write_atomically(picture_path) as temporary_path:
            temporary_path.write_bytes(
                render_contact_sheet([strip for section in sections for strip in section.strips])
            )
        return write_report(run, result, sections)
