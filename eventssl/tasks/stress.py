"""The stress test: a classifier's scores on perturbed copies of labelled clips, and on noise alone."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..data.event_ranges import Interval
from ..data.excerpts import EventExcerpt, ExcerptFramer, ExcerptSource, resolve_excerpt_sources
from ..data.perturbations import PERTURBATIONS, SPEED_FACTOR, generate_background_noise, perturb_events
from ..data.prepared_dataset import PreparedDataset
from ..evaluation.prediction_scores import PredictionScorer
from ..events.read import RecordingSource, close_containers
from ..events.stream import Size
from ..models.model import Model
from ..results import ClassPrediction, StressScores
from .stress_sample import StressBudget, sample_stress_clips

_NOISE_ONLY = "noise_only"
_CLIPS_PER_BATCH = 32  # with all of their perturbed copies; it bounds the memory of the frames
ClipPredictor = Callable[[PreparedDataset], list[ClassPrediction]]  # it returns a row for each clip of a dataset


class _SampledClip(NamedTuple):
    """Its intervals count from the file's first event, and lie within the recording."""

    context: Interval  # `SPEED_FACTOR` windows that include the clip if the recording is that long, or else the clip
    interval: Interval
    recording_index: int


def _locate_clip(dataset: PreparedDataset, clip_index: int) -> _SampledClip:
    recording_index, start_us, stop_us = dataset.clips.table[["recording", "start_us", "stop_us"]][clip_index].tolist()
    _, recording_start_us, recording_stop_us = dataset.event_ranges[recording_index].tolist()
    interval = start_us, min(stop_us, recording_stop_us)
    context_us = SPEED_FACTOR * dataset.clips.framing.window_us
    context_start_us = min(start_us, recording_stop_us - context_us)
    has_context = context_us and context_start_us >= recording_start_us
    context = (context_start_us, context_start_us + context_us) if has_context else interval
    return _SampledClip(context, interval, recording_index)


def _iterate_perturbed_excerpts(
    context: EventExcerpt, clip: _SampledClip, size: Size, window_us: int, rng: np.random.Generator
) -> Iterator[tuple[str, EventExcerpt]]:
    """Yield each perturbation of `clip` that can be made from the events of its `context`, and then noise alone."""
    excerpt = context.select_interval(*(time_us - clip.context[0] for time_us in clip.interval))
    for perturbation in PERTURBATIONS:
        needs_context = perturbation == "fast" and window_us
        if needs_context and context.duration_us < SPEED_FACTOR * window_us:
            continue
        events, duration_us = context if needs_context else excerpt
        yield perturbation, EventExcerpt(*perturb_events(events, perturbation, size, duration_us, rng))
    yield _NOISE_ONLY, EventExcerpt(generate_background_noise(size, excerpt.duration_us, rng), excerpt.duration_us)


def _read_sampled_clips(
    model: Model, dataset: PreparedDataset, clip_indices: ndarray
) -> Iterator[tuple[_SampledClip, ExcerptSource, EventExcerpt]]:
    """Yield each clip with its source and the events of its context. Each source is read once."""
    clips = [_locate_clip(dataset, index) for index in clip_indices.tolist()]
    recording_indices = sorted({clip.recording_index for clip in clips})
    sources = resolve_excerpt_sources(dataset, recording_indices, model.provenance.training_data_provenance)
    clips_by_source: dict[RecordingSource, list[_SampledClip]] = defaultdict(list)
    for clip in sorted(clips):
        clips_by_source[sources[clip.recording_index].source].append(clip)
    with ExitStack() as stack:
        stack.callback(close_containers)
        for source_clips in clips_by_source.values():
            source = sources[source_clips[0].recording_index]
            contexts = source.read_excerpts([clip.context for clip in source_clips])
            yield from ((clip, source, context) for clip, context in zip(source_clips, contexts, strict=True))


def run_stress_test(
    model: Model,
    predict_clips: ClipPredictor,
    scorer: PredictionScorer,
    dataset: PreparedDataset,
    recording_indices: ndarray,
    budget: StressBudget,
    seed: int,
) -> StressScores:
    """Score `model` on each perturbation of a random sample of clips.

    Args:
        model: the classifier.
        predict_clips: applies it, with its rules for `idle` and `unknown`.
        scorer: has its classes. Clips of its background class have no subject, so they are not sampled.
        dataset: the data, as it was framed for `model`.
        recording_indices: the recordings to sample from. Their labels are classes of `model`.
        budget: limits the sample.
        seed: of the sample and the perturbations.
    """
    label_names = np.array([recording.label for recording in dataset.recordings], object)
    recording_indices = recording_indices[label_names[recording_indices] != scorer.background_class]
    clip_indices = sample_stress_clips(model, dataset, recording_indices, budget, seed)
    rng = np.random.default_rng(seed)
    framer = ExcerptFramer(dataset)
    conditions: list[str] = []
    row_recording_indices: list[int] = []
    rows: list[ClassPrediction] = []
    for count, (clip, source, context) in enumerate(_read_sampled_clips(model, dataset, clip_indices), 1):
        size = source.region[2:]
        for name, excerpt in _iterate_perturbed_excerpts(context, clip, size, dataset.clips.framing.window_us, rng):
            framer.add_excerpt(excerpt, source, clip.recording_index)
            conditions.append(name)
            row_recording_indices.append(clip.recording_index)
        if count % _CLIPS_PER_BATCH == 0 or count == len(clip_indices):
            rows += predict_clips(framer.flush_dataset())

    scores: StressScores = {"clips": len(clip_indices), "perturbations": {}}
    for condition in (*PERTURBATIONS, _NOISE_ONLY):
        positions = [position for position, name in enumerate(conditions) if name == condition]
        condition_rows = [rows[position] for position in positions]
        cluster_indices = np.array(row_recording_indices, np.int64)[positions]
        if condition != _NOISE_ONLY:
            labels = np.array([scorer.classes.index(name) for name in label_names[cluster_indices]])
            rates = scorer.compute_prediction_rates(condition_rows, labels, cluster_indices) if positions else None
            scores["perturbations"][condition] = rates
        elif positions:
            scores["noise_only"] = scorer.compute_acceptance_rate(condition_rows, np.array(positions))
    return scores
