"""The `explore` command: a page that maps a dataset's clips, and on which the picked clips are labelled."""

from collections import Counter
from typing import Unpack, cast

import numpy as np

from ..config.inputs import discover_validated_dataset
from ..config.options import CommandOptions, StrPath
from ..config.recipe import Recipe
from ..config.resolve import resolve_config
from ..console import is_main_process
from ..data.background import fit_background_gaps
from ..data.catalogue import ClipCatalogue
from ..data.clips.store import ClipStore
from ..data.dataset import Dataset
from ..data.discovery.discover import DataInput
from ..data.label_sheet import LabelTableTemplate
from ..data.prepare import frame_recordings
from ..data.prepared_dataset import PreparedDataset
from ..data.provenance import TrainingProvenance
from ..data.recording import Recording
from ..data.settings import NO_LABEL_FILE
from ..data.splits.assign import assign_splits
from ..errors import EventSSLError, Parameter
from ..evaluation.exploration import ClipEmbeddings
from ..models.model import Model
from ..report.explorer import EmbeddingMapClips, ExplorerPage, choose_preview_size_and_frame_count
from ..results import ExploreResult
from ..runs.directory import RunDirectory
from ..runs.manifest import build_run_manifest
from ..runs.model_file import load_or_copy_model
from ..runs.tables import DatasetFileAndSplitListing, write_file_and_split_listings
from ..training.device import select_device
from .decorator import wrap_api_errors_and_result
from .outputs import write_report

_MAX_PICKS = 1000
_MAX_EXISTING_LABELS = 100_000  # The page embeds them all, so that the table that it saves is complete.


@wrap_api_errors_and_result
def explore(
    encoder: StrPath | Model,
    data: DataInput,
    out: StrPath | None = None,
    *,
    pick: int = 0,
    **options: Unpack[CommandOptions],
) -> ExploreResult:
    """Map and cluster a dataset's clips, list its probable label errors, and select clips to label.

    Args:
        encoder: a run, an exported file or an `Encoder`. A classifier also picks the clips that it is least sure of.
        data: a directory or a recording, with few labels or none.
        out: a new directory, for `report.html` and `picks.csv`.
        pick: the number of clips to select.
        **options: the command's options, as keywords.

    Example:
        explore("runs/encoder", "recordings", "runs/look", pick=100)
    """
    if not is_main_process():
        return cast(ExploreResult, {})
    run = RunDirectory("explore", out)
    model = load_or_copy_model(encoder)
    recipe = resolve_config(options, "supervised", run, model, data)
    model.to(select_device(recipe.device))
    provenance = model.provenance.training_data_provenance
    dataset = discover_validated_dataset(data, recipe).without_targets()
    dataset = fit_background_gaps(dataset, recipe.data, recipe.framing, provenance)
    label_count = sum(recording.label is not None for recording in dataset.recordings)
    if not (isinstance(pick, int) and 0 <= pick <= _MAX_PICKS):
        raise EventSSLError(
            Parameter("pick"), f" must be a number from 0 to {_MAX_PICKS:,}, got {pick!r}; label in several rounds"
        )
    labelling_error = _check_dataset_allows_labelling(dataset, label_count, recipe)
    if pick and labelling_error:
        raise labelling_error
    splits = assign_splits(dataset.manifest, dataset.annotations, provenance, recipe.data, recipe.framing)
    catalogue = ClipCatalogue.from_dataset(dataset, splits, recipe.data, recipe.framing, provenance)
    if len(catalogue.clips) < 2:
        raise EventSSLError(
            f"{dataset.name} has fewer than 2 clips to explore; cut long recordings with ", Parameter("window_ms")
        )
    if not labelling_error and recipe.data.label_file is None:
        labelling_error = _check_for_missing_label_file(catalogue, provenance)
    if pick and labelling_error:
        raise labelling_error

    prepared = catalogue.prepared
    embeddings = ClipEmbeddings.from_model(catalogue, model, recipe.seed)
    picks = embeddings.select_clips_to_label(pick)
    label_errors, error_indices = embeddings.list_label_errors()
    picked_recordings = [embeddings.get_sample_as_recording(index) for index in picks]
    page = ExplorerPage(
        dataset=dataset,
        embeddings=embeddings,
        map_clips=EmbeddingMapClips.from_embeddings(embeddings, list(picks), error_indices),
        pick_indices=list(picks),
        picked_clips=_build_labelling_preview_clips(prepared, picked_recordings, recipe, provenance) if picks else None,
        classes=list(dict.fromkeys([*dataset.classes, *(model.classes if model.is_classifier else ())])),
        allows_labelling=labelling_error is None,
    )
    result: ExploreResult = {
        **run.build_report_header(),
        "data": {
            **prepared.to_summary(),
            "classes": dataset.classes,
            "recordings": dict(Counter(str(recording.split) for recording in splits.recordings)),
            "notes": [*prepared.notes, *splits.notes, *embeddings.build_exploration_notes(pick, len(picks))],
        },
        "clips": len(catalogue.clips),
        "shown": len(page.map_clips.clips),
        "labels": label_count,
        "clusters": (np.bincount(embeddings.cluster_indices) / len(embeddings.cluster_indices)).tolist(),
        "picks": list(picks.values()),
        "suspects": label_errors,
    }
    with run.open_run_for_writing(build_run_manifest(run, recipe, [data], encoder=model.provenance.lineage, pick=pick)):
        all_indices = set(range(len(splits.recordings)))
        write_file_and_split_listings(
            run, [DatasetFileAndSplitListing(dataset.name, prepared.plan, splits.recordings, all_indices)]
        )
        if pick:
            sheet = LabelTableTemplate(dataset, picked_recordings, prepared.statistics)
            run.write_csv_table("picks.csv", [sheet.header, *sheet.rows_to_label, *sheet.existing_annotation_rows])
        return write_report(run, result, [], page.build_page_scripts_and_data(result))


def _check_dataset_allows_labelling(dataset: Dataset, label_count: int, recipe: Recipe) -> EventSSLError | None:
    """Return the reason why the page could not save a complete label table for `dataset`, if there is one."""
    if dataset.manifest.root is None:
        return EventSSLError(
            Parameter("pick"), f" writes a table of files, and {dataset.name} is not a directory of recordings"
        )
    if label_count > _MAX_EXISTING_LABELS:
        return EventSSLError(
            Parameter("pick"),
            f" takes data with at most {_MAX_EXISTING_LABELS:,} labels, which its page must hold; got {label_count:,}",
        )
    if recipe.framing.window_ms and recipe.data.gaps == "background":
        return EventSSLError(
            Parameter("pick"),
            " labels single windows, and with ",
            Parameter("gaps", "background"),
            " the rest of their files would become background. Give ",
            Parameter("gaps", "unlabelled"),
            ", here and when you train on the picks",
        )
    return None


def _check_for_missing_label_file(catalogue: ClipCatalogue, provenance: TrainingProvenance) -> EventSSLError | None:
    """A model finds its label file by the data's path. After the data has moved, the saved table would lose labels."""
    for source in provenance.sources:
        has_label_file = source.settings.label_file not in (None, NO_LABEL_FILE)
        if has_label_file and source.compute_matching_digest_fraction(catalogue.event_ranges[:, 0]):
            return EventSSLError(
                "the encoder was trained on some of these recordings with ",
                Parameter("label_file"),
                ". Give that table again, so that its labels are kept, or give ",
                Parameter("label_file", NO_LABEL_FILE),
            )
    return None


def _build_labelling_preview_clips(
    prepared: PreparedDataset, recordings: list[Recording], recipe: Recipe, provenance: TrainingProvenance
) -> ClipStore:
    """Frame one clip for each picked recording, at a resolution at which a person can label it."""
    framing = choose_preview_size_and_frame_count(recipe.framing, prepared.geometry, len(recordings))
    clips = frame_recordings(prepared.dataset, recordings, recipe.data, framing, provenance)
    return clips.with_empty_clips(np.setdiff1d(np.arange(len(recordings)), clips.table["recording"]))
