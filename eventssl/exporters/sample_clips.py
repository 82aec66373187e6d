"""Clips that resemble a model's training data, on which its export is verified."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..config.inference import resolve_inference_config
from ..data.clips.cropping import create_event_counter
from ..data.dataset import load_dataset
from ..data.discovery.discover import SIMULATED, DataInput
from ..data.prepare import prepare_dataset
from ..errors import EventSSLError
from ..events.stream import Events
from ..models.model import Model
from ..runs.directory import has_run_manifest, read_manifest
from ..simulation.shapes import SENSOR_SIDE, SHAPE_NAMES, simulate_moving_shape_events

_MIN_CLIP_COUNT = 16
_MAX_CLIP_COUNT = 128
_PIXEL_BUDGET = 4_000_000  # over all steps of all clips, so large frames get fewer clips
_MAX_WINDOWED_FILE_COUNT = 4  # long recordings that are read, for a model that takes windows
_MAX_SIMULATED_EVENT_COUNT = 100_000  # in a clip


def _choose_verification_clip_count(model: Model) -> int:
    width, height = model.framing.size
    return int(np.clip(_PIXEL_BUDGET // (model.framing.steps * width * height), _MIN_CLIP_COUNT, _MAX_CLIP_COUNT))


def _load_verification_clips_from_data(model: Model, data: DataInput) -> tuple[Tensor, str]:
    clip_count = _choose_verification_clip_count(model)
    recipe = resolve_inference_config(
        model, data, {"skip_bad": True, "max_windows": clip_count}, needs_labels=False, keep_all_windows=False
    )
    dataset = load_dataset(data, recipe.data)
    is_windowed = bool(model.framing.window_ms)
    recordings = dataset.annotations.whole_file_recordings if is_windowed else dataset.recordings
    recording_count = _MAX_WINDOWED_FILE_COUNT if is_windowed else clip_count
    indices = np.random.default_rng(0).permutation(len(recordings))[:recording_count]
    subset = dataset.with_recordings([recordings[index] for index in sorted(indices)])
    prepared = prepare_dataset(
        subset, recipe.data, recipe.framing, model.provenance.training_data_provenance, split=False, log=lambda _: None
    )
    clips = prepared.clips.sample_clips(clip_count)
    if not len(clips):
        raise EventSSLError(f"{dataset.name} has no events to verify the export on")
    return clips.load_frames(np.arange(len(clips))), dataset.name


def _simulate_moving_shape_clips(model: Model) -> Tensor:
    """Return clips of moving shapes, each with as many events as a typical training clip had."""
    framing = model.framing.model_copy(update={"bins_per_step": 1})
    activity = model.provenance.activity
    rng = np.random.default_rng(0)
    counter = create_event_counter(framing)
    clips = []
    for index in range(_choose_verification_clip_count(model)):
        events = simulate_moving_shape_events(SHAPE_NAMES[index % len(SHAPE_NAMES)], rng)
        if activity:
            event_count = min(round(activity.events), _MAX_SIMULATED_EVENT_COUNT)
            events = events[np.sort(rng.integers(len(events), size=event_count))]
        columns = Events.from_xytp_columns(*(events[name] for name in "xytp"))
        counter.add_events(columns, (SENSOR_SIDE, SENSOR_SIDE), 0, int(events["t"][-1]), len(events))
        counter.finish_clip()
        clips.append(counter.flush_dense_counts().reshape(framing.shape))
    return torch.from_numpy(np.stack(clips))


def load_export_verification_clips(model: Model, data: DataInput, run_path: Path | None) -> tuple[Tensor, str]:
    """Return counts [B, T, 2, H, W], and the name of their source.

    Args:
        model: its framing is used.
        data: the source, if it is not None.
        run_path: where the model was loaded from. If that is a run whose data is still readable, its data is the
            source. Otherwise the clips are simulated.
    """
    if data is not None:
        return _load_verification_clips_from_data(model, data)
    if run_path and has_run_manifest(run_path):
        run_data = read_manifest(run_path)["data"][0]
        if run_data == SIMULATED or Path(run_data).exists():
            with suppress(EventSSLError):  # the data has changed since, or needs a transform from Python
                return _load_verification_clips_from_data(model, run_data)
    return _simulate_moving_shape_clips(model), "simulated shapes"
