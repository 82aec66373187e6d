"""The measurements behind `analyze`: sample a dataset's recordings, and measure activity and sharpness on them."""

from typing import Any

import numpy as np
import torch

from ..console import log_info
from ..data.prepared_dataset import PreparedDataset
from ..models.model import Model
from .activity import measure_firing_rates_and_energy
from .protocol import build_result_provenance
from .sharpness import ModelAnalysisSettings, estimate_hessian_spectrum, measure_weight_noise_accuracy


def measure_model_activity_and_sharpness(
    model: Model, prepared: PreparedDataset, settings: ModelAnalysisSettings, seed: int, with_sharpness: bool
) -> dict[str, Any]:
    """Return the entries of an `AnalyzeResult`, apart from its header.

    Args:
        prepared: if `with_sharpness`, a labelled dataset of classes that `model` has; otherwise one without splits.
        with_sharpness: also measure accuracy under weight noise and the Hessian. This resets the head's temperature.
    """
    rng = np.random.default_rng(seed)
    candidate_indices = prepared.get_recording_indices("test" if with_sharpness else "train")
    indices = np.sort(rng.permutation(candidate_indices)[: settings.recordings])
    clips = prepared.clips.select_recordings(indices)
    measurements: dict[str, Any] = {
        **measure_firing_rates_and_energy(model, clips),
        **build_result_provenance(prepared, model, [(indices, indices)], "test" if with_sharpness else "all"),
        "tested": len(indices),
    }
    if not with_sharpness:
        return measurements

    model.require_classification_head().set_temperature(1)  # Measure the loss that it was trained with.
    labels = np.array([model.classes.index(name) for name in prepared.classes])[prepared.labels]
    log_info("Measuring accuracy under weight noise.")
    measurements["noise"] = measure_weight_noise_accuracy(
        model, clips, labels[indices], settings.noise, settings.noise_draws, seed
    )
    if settings.hessian_clips:
        log_info("Estimating the Hessian, on the reference neuron.")
        recording_indices = prepared.clips.table["recording"]
        training_clip_indices = np.flatnonzero(prepared.get_split_mask("train")[recording_indices])
        clip_indices = rng.permutation(training_clip_indices)[: settings.hessian_clips]
        frames = prepared.clips.load_frames(clip_indices, model.device)
        clip_labels = torch.from_numpy(labels[recording_indices[clip_indices]]).to(model.device)
        spectrum = estimate_hessian_spectrum(model, frames, clip_labels, settings.hessian_steps, seed)
        measurements["hessian"] = {**spectrum, "clips": len(clip_indices)}
    return measurements
