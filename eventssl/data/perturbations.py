"""Changes of viewpoint, speed and sensor noise that preserve a clip's class. They apply to events, before framing."""

from typing import Literal, get_args

import numpy as np

from ..events.stream import Events, Size

Perturbation = Literal["none", "shift", "half_size", "slow", "fast", "noise", "hot_pixels"]
PERTURBATIONS: tuple[Perturbation, ...] = get_args(Perturbation)
SPEED_FACTOR = 3
NOISE_RATE_HZ = 1  # per pixel
_HOT_PIXEL_COUNT = 5
_HOT_PIXEL_RATE_HZ = 1000


def _generate_uniform_events(event_count: int, size: Size, duration_us: int, rng: np.random.Generator) -> Events:
    x, y, t, p = (rng.integers(limit, size=event_count) for limit in (*size, duration_us, 2))
    return Events.from_xytp_columns(x, y, np.sort(t), p)


def generate_background_noise(size: Size, duration_us: int, rng: np.random.Generator) -> Events:
    """Return uniform events at `NOISE_RATE_HZ` for each pixel of `size`, sorted, in [0, duration_us)."""
    return _generate_uniform_events(int(NOISE_RATE_HZ * size[0] * size[1] * duration_us / 1e6), size, duration_us, rng)


def _generate_hot_pixel_events(size: Size, duration_us: int, rng: np.random.Generator) -> Events:
    events = _generate_uniform_events(
        _HOT_PIXEL_COUNT * _HOT_PIXEL_RATE_HZ * duration_us // 10**6, size, duration_us, rng
    )
    pixel_indices = rng.integers(_HOT_PIXEL_COUNT, size=len(events.t))
    x, y = (rng.integers(side, size=_HOT_PIXEL_COUNT, dtype=np.int32)[pixel_indices] for side in size)
    return events._replace(x=x, y=y)


def perturb_events(
    events: Events, perturbation: Perturbation, size: Size, duration_us: int, rng: np.random.Generator
) -> tuple[Events, int]:
    """Return the perturbed events, sorted by time, and their new duration in microseconds. `events` is not modified.

    Args:
        events: sorted, with pixels within `size` and timestamps in [0, duration_us).
        perturbation: "shift" moves them up by a quarter of the height, and wraps round. "half_size" scales them about
            the centre and keeps a quarter, so that each pixel's rate is unchanged. "slow" and "fast" scale time by
            `SPEED_FACTOR`. "noise" and "hot_pixels" add events.
        size: the width and height of the sensor, or of its region of interest.
        duration_us: the time that `events` cover.
        rng: the source of every random draw.
    """
    width, height = size
    match perturbation:
        case "shift":
            events = events._replace(y=(events.y - height // 4) % height)
        case "half_size":
            events = events.select_rows(rng.random(len(events.t)) < 1 / 4)
            events = events._replace(x=events.x // 2 + width // 4, y=events.y // 2 + height // 4)
        case "slow":
            return events._replace(t=events.t * SPEED_FACTOR), duration_us * SPEED_FACTOR
        case "fast":
            return events._replace(t=events.t // SPEED_FACTOR), -(-duration_us // SPEED_FACTOR)
        case "noise" | "hot_pixels":
            generate_events = generate_background_noise if perturbation == "noise" else _generate_hot_pixel_events
            events = Events.from_event_chunks([events, generate_events(size, duration_us, rng)]).sort_by_time()
    return events, duration_us
