"""Simulate the recording of one image or video."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy import ndarray
from pydantic import Field, field_validator

from ..events.stream import Events, Size, ValidatedSize
from .media import VIDEO_SUFFIXES, read_image, read_video_frames
from .motion import MotionKind, render_frames, sample_camera_path
from .sensor import SensorModelSettings, SimulatedSensor

_SIDE_RANGE_PX = 2, 2048
_MAX_CHUNK_ELEMENTS = 1 << 20  # of the frames that are rendered at a time


class SimulationSettings(SensorModelSettings):
    sensor: ValidatedSize = (64, 64)  # the width and height in pixels
    motion: MotionKind = "random"  # of the camera over an image
    duration_ms: float = Field(400, ge=1, le=60_000)  # of an image's recording
    seed: int = Field(0, ge=0)

    @field_validator("sensor")
    @classmethod
    def _check_sensor_sides(cls, size: Size) -> Size:
        if min(size) < _SIDE_RANGE_PX[0] or max(size) > _SIDE_RANGE_PX[1]:
            raise ValueError("each side must be from {} to {} pixels".format(*_SIDE_RANGE_PX))
        return size


def simulate_image_events(image: ndarray, settings: SimulationSettings, rng: np.random.Generator) -> Iterator[Events]:
    """Yield the events, in time order, of a camera that moves over float32 grey levels `image` [height, width]."""
    sensor = SimulatedSensor(settings, settings.sensor, rng)
    path = sample_camera_path(settings.motion, settings.sensor, round(1000 * settings.duration_ms), rng)
    chunk_steps = max(4, _MAX_CHUNK_ELEMENTS // image.size)
    for start in range(0, len(path.times_us) - 1, chunk_steps):
        steps = slice(start, start + chunk_steps + 1)
        frames = render_frames(image, path.offsets_px[steps])
        yield sensor.record_frames(frames, path.times_us[steps])


def simulate_file_events(path: Path, settings: SimulationSettings, rng: np.random.Generator) -> Iterator[Events]:
    """Yield the events of an image or a video in time order. A video keeps its own motion and duration."""
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        yield from simulate_image_events(read_image(path, settings.sensor), settings, rng)
        return
    sensor = SimulatedSensor(settings, settings.sensor, rng)
    for (start_us, first_frame), (stop_us, last_frame) in pairwise(read_video_frames(path, settings.sensor)):
        yield sensor.record_frames(np.stack([first_frame, last_frame]), np.array([start_us, stop_us]))
