"""The `knn` command: score an encoder's features, and compare them with the untrained encoder and raw frames."""

from functools import partial
from typing import Unpack, cast

from ..config.inputs import discover_validated_dataset
from ..config.options import CommandOptions, StrPath
from ..config.recipe import Recipe
from ..config.resolve import resolve_config
from ..console import is_main_process
from ..data.discovery.discover import DataInput
from ..data.prepared_dataset import PreparedDataset
from ..data.settings import Cue
from ..errors import EventSSLError, Parameter
from ..evaluation.baseline_scores import evaluate_knn_baselines
from ..evaluation.features import extract_features
from ..evaluation.knn import evaluate_knn
from ..evaluation.metrics import compute_confusion_matrix
from ..evaluation.protocol import build_recording_labels_and_groups, build_result_provenance, create_evaluation_folds
from ..evaluation.retrieval import evaluate_retrieval, find_near_duplicates, find_neighbours_of_sampled_queries
from ..models.model import Model
from ..report.neighbour_sections import (
    build_duplicates_section,
    build_k_sweep_section,
    build_neighbour_gallery_section,
    build_tsne_plot_section,
)
from ..report.page import ReportSection
from ..report.sections import build_per_class_sections
from ..results import KnnResult, KnnScores, ScoreProvenance
from ..runs.description import describe_pretraining_run
from ..runs.directory import RunDirectory
from ..runs.lineage import compute_seed_independent_run_digest, compute_weights_digest, list_initial_model_digest_inputs
from ..runs.manifest import build_run_manifest
from ..runs.model_file import load_or_copy_model
from ..runs.tables import write_prepared_dataset_listings
from ..tasks.cue_adaptation import adapt_model_to_cues, adapt_to_required_cues
from ..training.device import select_device
from .datasets import prepare_evaluation_dataset, prepare_unlabelled_dataset
from .decorator import wrap_api_errors_and_result
from .outputs import write_report

_Evaluation = tuple[KnnScores, ScoreProvenance, list[ReportSection]]


@wrap_api_errors_and_result
def knn(
    encoder: StrPath | Model, data: DataInput, out: StrPath | None = None, **options: Unpack[CommandOptions]
) -> KnnResult:
    """Score an encoder's features by nearest neighbours. Without labels, score how often one view retrieves another.

    Args:
        encoder: a run, an exported file or an `Encoder`.
        data: a dataset.
        out: a new directory for the report.
        **options: the command's options, as keywords.

    Example:
        print(knn("runs/encoder", "recordings")["top1"])
    """
    if not is_main_process():
        return cast(KnnResult, {})
    run = RunDirectory("knn", out)
    model = load_or_copy_model(encoder)
    recipe = resolve_config(options, "supervised", run, model, data)
    model.to(select_device(recipe.device))
    dataset = discover_validated_dataset(data, recipe).without_targets()
    cues: list[Cue] = []
    if len(dataset.classes) > 1:
        prepare_dataset = partial(prepare_evaluation_dataset, dataset, model=model)
        prepared = prepare_dataset(recipe)
        train_indices = prepared.get_recording_indices("train")
        cues, recipe, prepared = adapt_to_required_cues(model, recipe, prepared, train_indices, prepare_dataset)
        adapt_model_to_cues(model, cues, recipe, prepared)
        scores, provenance, report_sections = _evaluate_knn_with_labels(model, prepared, recipe)
    else:
        prepared = prepare_unlabelled_dataset(dataset, recipe, model)
        scores, provenance, report_sections = _evaluate_unlabelled_retrieval(model, prepared, recipe.seed)
    bank_fingerprint = prepared.compute_recordings_fingerprint(prepared.get_recording_indices("train", "val"))
    group = compute_seed_independent_run_digest(
        recipe, "knn", encoder=list_initial_model_digest_inputs(model), bank=bank_fingerprint
    )
    inputs = {"encoder": model.provenance.lineage, "weights": compute_weights_digest(model)}
    manifest = build_run_manifest(run, recipe, [data], **inputs) | {"pretraining": describe_pretraining_run(encoder)}
    with run.open_run_for_writing(manifest):
        write_prepared_dataset_listings(run, [prepared])
        result: KnnResult = {**run.build_report_header(), **scores, **provenance, "relies_on": [*cues], "group": group}
        return write_report(run, result, report_sections)


def _evaluate_knn_with_labels(model: Model, prepared: PreparedDataset, recipe: Recipe) -> _Evaluation:
    folds = create_evaluation_folds(prepared, model)
    label_set = build_recording_labels_and_groups(prepared)
    features = extract_features(model, prepared.clips)
    knn_scores, neighbours, votes = evaluate_knn(features, label_set, folds, recipe.knn)
    query_labels = label_set.get_eval_labels(folds)
    train_indices, _ = folds[0]
    train_clips = prepared.clips.select_recordings(train_indices)
    baselines = evaluate_knn_baselines(model, train_clips, prepared.clips, label_set, folds, recipe.knn, recipe.seed)
    confusion = compute_confusion_matrix(votes, query_labels)
    scores: KnnScores = {**knn_scores, "baselines": baselines, "labels": len(train_indices), "confusion": confusion}
    provenance = build_result_provenance(prepared, model, folds)
    report_sections = [
        build_k_sweep_section(scores),
        *build_per_class_sections({**scores, **provenance}),
        build_tsne_plot_section(features[neighbours.query_indices], query_labels, prepared.classes),
        build_neighbour_gallery_section(prepared, neighbours, votes),
    ]
    return scores, provenance, report_sections


def _evaluate_unlabelled_retrieval(model: Model, prepared: PreparedDataset, seed: int) -> _Evaluation:
    """Treat each window as a recording, since a few long recordings would give too little to compare."""
    prepared = prepared.with_clips_as_recordings()
    if len(prepared.clips) < 2:
        raise EventSSLError(
            f"knn needs at least 2 recordings, got {len(prepared.clips)}; cut a long one with ", Parameter("window_ms")
        )
    features = extract_features(model, prepared.clips)
    neighbours = find_neighbours_of_sampled_queries(features)
    duplicates = find_near_duplicates(neighbours, prepared.recordings)
    scores: KnnScores = {**evaluate_retrieval(model, prepared.clips, seed), "near_duplicates": duplicates}
    folds = [(neighbours.query_indices, neighbours.query_indices)]
    unit = "window" if prepared.clips.framing.window_ms else "recording"
    report_sections = [
        build_neighbour_gallery_section(prepared, neighbours, unit=unit),
        build_tsne_plot_section(features, unit=unit),
        build_duplicates_section(duplicates, unit),
    ]
    return scores, build_result_provenance(prepared, model, folds, "unlabelled"), report_sections
