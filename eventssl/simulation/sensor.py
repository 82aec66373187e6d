"""An event camera's pixels, after v2e (Hu, Liu and Delbruck, 2021) without its photoreceptor bandwidth."""

from typing import NamedTuple

import numba
import numpy as np
from numpy import ndarray
from pydantic import Field

from ..events.stream import Events, Size
from ..settings import Settings

_MIN_THRESHOLD = 0.01
_WHITE_LEVEL = 255
_WHITE_SHOT_NOISE_FACTOR = 0.25  # the rate of shot noise at white, relative to that at black
_LEAK_RATE_LOG_STD = 0.1 * np.log(10)  # a tenth of a decade between pixels
# An event is one int64, `t << _TIME_SHIFT | pixel index << 1 | polarity`, so that sorting the integers sorts by time.
_TIME_SHIFT = 25


class SensorModelSettings(Settings):
    threshold: float = Field(0.25, ge=0.05, le=2)  # the change in log brightness that causes an event
    threshold_std: float = Field(0.03, ge=0, le=0.5)  # its standard deviation over pixels and polarities
    dark_level: float = Field(30, ge=1, le=255)  # added to grey levels from 0 to 255 before the logarithm
    refractory_us: int = Field(500, ge=1, le=1_000_000)  # the minimum time between two signal events of a pixel
    leak_hz: float = Field(0.1, ge=0, le=100)  # the median rate of a pixel's leak events, which are all ON
    shot_noise_hz: float = Field(1, ge=0, le=100)  # the rate of a black pixel's noise events
    hot_pixel_fraction: float = Field(1e-4, ge=0, le=0.01)  # the probability that a pixel is hot
    hot_pixel_hz: float = Field(200, ge=0, le=10_000)  # the rate of a hot pixel's ON events


class _PixelArrays(NamedTuple):
    """Each array has one element for each pixel, in row-major order."""

    on_threshold: ndarray
    off_threshold: ndarray
    leak_per_us: ndarray  # the rate at which the leak adds to `change`
    change: ndarray  # of the log brightness, which no event has reported yet
    refractory_stop_us: ndarray


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _emit_threshold_crossings(
    log_frames: ndarray, times_us: ndarray, pixels: _PixelArrays, refractory_us: int
) -> ndarray:
    """Return the unsorted events from `log_frames` [S + 1, pixels], which are interpolated linearly in `times_us`."""
    on_threshold, off_threshold, leak_per_us, change, refractory_stop_us = pixels
    events = [np.int64(0) for _ in range(0)]
    increments = np.empty_like(change)
    crossing_pixels = np.empty(len(change) + 1, np.uint32)
    for step in range(1, len(times_us)):
        duration_us = np.float32(times_us[step] - times_us[step - 1])
        crossing_count = np.uint32(0)
        for i in range(len(change)):
            increments[i] = log_frames[step, i] - log_frames[step - 1, i] + leak_per_us[i] * duration_us
            change[i] += increments[i]
        for i in range(len(change)):  # Few pixels cross a threshold, so they are collected without a branch.
            crossing_pixels[crossing_count] = i
            crossing_count += np.uint32((change[i] > on_threshold[i]) | (change[i] < -off_threshold[i]))
        for i in crossing_pixels[:crossing_count]:
            is_on = change[i] > 0
            threshold = on_threshold[i] if is_on else -off_threshold[i]
            while abs(change[i]) > abs(threshold):
                change[i] -= threshold
                time_us = times_us[step] - np.int64(duration_us * min(change[i] / increments[i], np.float32(1)))
                if time_us >= refractory_stop_us[i]:
                    refractory_stop_us[i] = time_us + refractory_us
                    events.append(time_us << _TIME_SHIFT | np.int64(i) << 1 | is_on)
    return np.array(events)


class SimulatedSensor:
    """A sensor with its own random mismatch and hot pixels. It records consecutive chunks of one scene.

    Args:
        settings: the sensor's model.
        size: the width and height, of at most 2 ** 24 pixels together.
        rng: the source of every random value.
    """

    def __init__(self, settings: SensorModelSettings, size: Size, rng: np.random.Generator) -> None:
        self._settings = settings
        self._width = size[0]
        self._rng = rng
        pixel_count = size[0] * size[1]
        deviations = rng.standard_normal((3, pixel_count), np.float32)
        on_threshold, off_threshold = (settings.threshold + settings.threshold_std * deviations[:2]).clip(
            _MIN_THRESHOLD
        )
        leak_hz = settings.leak_hz * np.exp(np.float32(_LEAK_RATE_LOG_STD) * deviations[2])
        # A camera has been running before a recording starts, so each pixel is part of the way to its next event.
        initial_change = rng.random(pixel_count, np.float32) * (on_threshold + off_threshold) - off_threshold
        self._pixels = _PixelArrays(
            on_threshold, off_threshold, 1e-6 * leak_hz * on_threshold, initial_change, np.zeros(pixel_count, np.int64)
        )
        self._hot_pixels = rng.integers(pixel_count, size=rng.binomial(pixel_count, settings.hot_pixel_fraction))

    def record_frames(self, frames: ndarray, times_us: ndarray) -> Events:
        """Return the sorted events between the first and the last frame.

        Args:
            frames: float32 grey levels [S + 1, height, width] from 0 to 255. The first is the previous call's last.
            times_us: their increasing int64 times [S + 1], from 0 to 2 ** 38.
        """
        grey_levels = frames.reshape(len(frames), -1)
        log_frames = grey_levels + np.float32(self._settings.dark_level)
        np.log(log_frames, out=log_frames)
        signal = _emit_threshold_crossings(log_frames, times_us, self._pixels, self._settings.refractory_us)
        shot_noise = self._draw_shot_noise(grey_levels, times_us)
        packed = np.sort(np.concatenate([signal, shot_noise, self._draw_hot_pixel_events(times_us)]))
        y, x = np.divmod((packed & (1 << _TIME_SHIFT) - 1).astype(np.int32) >> 1, self._width)
        return Events.from_xytp_columns(x, y, packed >> _TIME_SHIFT, packed & 1)

    def _draw_poisson_times(self, rate_hz: float, times_us: ndarray) -> ndarray:
        count = self._rng.poisson(1e-6 * rate_hz * (times_us[-1] - times_us[0]))
        return self._rng.integers(times_us[0], times_us[-1], count)

    def _draw_shot_noise(self, grey_levels: ndarray, times_us: ndarray) -> ndarray:
        """Return packed events, whose rate falls linearly with `grey_levels` [S + 1, pixels]."""
        pixel_count = grey_levels.shape[1]
        event_times_us = self._draw_poisson_times(self._settings.shot_noise_hz * pixel_count, times_us)
        addresses = self._rng.integers(2 * pixel_count, size=len(event_times_us))
        brightness = grey_levels[times_us.searchsorted(event_times_us), addresses >> 1] / _WHITE_LEVEL
        is_kept = self._rng.random(len(addresses)) >= (1 - _WHITE_SHOT_NOISE_FACTOR) * brightness
        return (event_times_us << _TIME_SHIFT | addresses)[is_kept]

    def _draw_hot_pixel_events(self, times_us: ndarray) -> ndarray:
        event_times_us = self._draw_poisson_times(self._settings.hot_pixel_hz * len(self._hot_pixels), times_us)
        return event_times_us << _TIME_SHIFT | self._rng.choice(self._hot_pixels, len(event_times_us)) << 1 | 1
