"""The random sample of clips that a stress test perturbs.

Its size follows from an estimate of the work, and not from a clock, so that a result is repeatable.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..data.perturbations import NOISE_RATE_HZ, PERTURBATIONS, SPEED_FACTOR
from ..data.prepared_dataset import PreparedDataset
from ..data.provenance import count_sensor_pixels
from ..evaluation.rows import is_partial_window
from ..models.encoder import Encoder

_MAX_CLIP_EVENTS = 1 << 24  # with its noise; perturbing such a clip takes about 1 GB
# The approximate costs on one CPU core.
_READ_EVENTS_PER_SECOND = 3e7
_FRAMED_EVENTS_PER_SECOND = 2e7
_CPU_MACS_PER_SECOND = 4e10
_GPU_MACS_PER_SECOND = 3e12
_CLIP_OVERHEAD_SECONDS = 2e-3


class StressBudget(NamedTuple):
    max_clips: int
    max_seconds: float = math.inf  # estimated


FULL_STRESS_BUDGET = StressBudget(max_clips=1000)
SHORT_STRESS_SECONDS = 2
_MIN_SAMPLE_CLIPS = 10  # if a budget allows fewer, there is no sample


def _estimate_inference_seconds(encoder: Encoder) -> float:
    """Return the time for one clip, as if each stage were one 3x3 convolution."""
    width, height = encoder.framing.size
    input_channels = 2 * encoder.settings.stack
    input_stride = 1
    step_macs = 0.0
    for stage in encoder.stages:
        step_macs += 9 * input_channels * stage.channels * width * height / input_stride**2
        input_channels = stage.channels
        input_stride = stage.stride or max(width, height)
    macs_per_second = _CPU_MACS_PER_SECOND if encoder.device.type == "cpu" else _GPU_MACS_PER_SECOND
    return step_macs * encoder.framing.steps / encoder.settings.stack / macs_per_second


def sample_stress_clips(
    encoder: Encoder, dataset: PreparedDataset, recording_indices: ndarray, budget: StressBudget, seed: int
) -> ndarray:
    """Return the indices of random clips of `recording_indices`, by file and time. It is empty if too few fit."""
    table = dataset.clips.table
    durations_us = table["stop_us"] - table["start_us"]
    is_first = table["start_us"] == dataset.event_ranges[table["recording"], 1]
    stops_us = np.minimum(table["stop_us"], dataset.event_ranges[table["recording"], 2])
    window_us = dataset.clips.framing.window_us
    is_partial = np.vectorize(is_partial_window, [bool])(stops_us - table["start_us"], is_first, window_us)
    candidates = np.flatnonzero(np.isin(table["recording"], recording_indices) & ~is_partial)
    candidates = np.random.default_rng(seed).permutation(candidates)[: budget.max_clips]

    rows = table[candidates]
    report = dataset.clips.report
    statistics = report.statistics[rows["recording"]]
    geometries = [report.recording_geometries[index] or dataset.geometry for index in rows["recording"].tolist()]
    sensor_pixels = np.array([count_sensor_pixels(geometry) or 0 for geometry in geometries])
    pixel_counts = np.where(sensor_pixels, sensor_pixels, statistics["width"] * statistics["height"])
    noise_counts = NOISE_RATE_HZ * pixel_counts * durations_us[candidates] / 1e6
    event_counts = dataset.clips.select_clips(candidates).count_events_per_clip()
    context_factor = SPEED_FACTOR if window_us else 1
    fits_memory = context_factor * event_counts + noise_counts <= _MAX_CLIP_EVENTS

    condition_count = len(PERTURBATIONS) + 1
    seconds = condition_count * (_estimate_inference_seconds(encoder) + _CLIP_OVERHEAD_SECONDS)
    seconds += (condition_count * event_counts + 4 * noise_counts) / _FRAMED_EVENTS_PER_SECOND
    seconds = seconds[fits_memory]
    _, first_positions = np.unique(statistics["digest"][fits_memory], return_index=True)
    seconds[first_positions] += statistics["events"][fits_memory][first_positions] / _READ_EVENTS_PER_SECOND
    selected = candidates[fits_memory][seconds.cumsum() <= budget.max_seconds]
    if len(selected) < min(_MIN_SAMPLE_CLIPS, len(candidates)):
        return selected[:0]
    return selected[np.lexsort((table["start_us"][selected], table["digest"][selected]))]
