"""Detects feature collapse, and layers that never or always fire, in a row of metrics."""

from ..evaluation.label_free import MIN_COLLAPSE_CLIPS, has_collapsed
from .state import MetricsRow

_MIN_FIRING_RATE = 1e-4
_MAX_FIRING_RATE = 0.98


def find_collapse_and_firing_problems(row: MetricsRow, batch_size: int) -> list[str]:
    """Return a warning for each problem in `row`, whose `spread` and `rank` were measured on `batch_size` clips."""
    problems = []
    if batch_size >= MIN_COLLAPSE_CLIPS and has_collapsed(row["spread"], row["rank"]):
        problems.append(
            "The features have collapsed: all recordings look alike to the encoder. "
            "Lower the learning rate, or try --method simclr or vicreg."
        )
    for name, rate in row.items():
        if name.startswith("rate/") and not _MIN_FIRING_RATE < rate < _MAX_FIRING_RATE:
            frequency = "never" if rate < 0.5 else "always"
            problems.append(
                f"Layer {name.removeprefix('rate/')} {frequency} fires, so nothing passes it. Lower the learning rate "
                "or the weight decay, and check the frames with `eventssl inspect`."
            )
    return problems
