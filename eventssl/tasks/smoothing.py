"""Causal smoothing of window predictions. `Stream`, `live` and `predict` all use it, so their rows agree."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from pydantic import Field

from ..errors import EventSSLError, Parameter
from ..results import Prediction, Timed
from ..settings import Settings, validate_settings
from .base import Task


class SmoothingSettings(Settings):
    smooth_ms: float | None = Field(ge=0, le=60_000)  # the length of the moving average


class PredictionSmoother:
    """A moving average over the predicted windows that started less than `smooth_ms` before each window.

    It replaces the keys of the task's prediction. An idle or skipped window stays as it is, and so do all other keys.
    """

    def __init__(self, task: Task[Any], smooth_ms: float | None) -> None:
        settings = validate_settings(SmoothingSettings, {"smooth_ms": smooth_ms})
        if smooth_ms and type(task).average_predictions is Task.average_predictions:
            raise EventSSLError(Parameter("smooth_ms"), f" cannot average the predictions of a {task.name} model")
        self._task = task
        self._smooth_us = round((settings.smooth_ms or 0) * 1000)
        self._history: deque[tuple[int, Timed]] = deque()  # each row with its start_us

    def smooth_rows(self, rows: Iterable[Timed]) -> list[Timed]:
        """Return the smoothed form of a recording's next rows, which must be in time order."""
        return list(map(self._smooth_row, rows) if self._smooth_us else rows)

    def smooth_recording(self, prediction: Prediction) -> Prediction:
        """Return a whole recording's prediction with its windows smoothed."""
        self.reset_state()
        if "windows" not in prediction:
            return prediction
        return {**prediction, "windows": self.smooth_rows(prediction["windows"])}

    def reset_state(self) -> None:
        """Start a new recording."""
        self._history.clear()

    def _smooth_row(self, row: Timed) -> Timed:
        if row["idle"] or "problem" in row:
            return row
        start_us = round(row["start_s"] * 1e6)
        self._history.append((start_us, row))
        while self._history[0][0] <= start_us - self._smooth_us:
            self._history.popleft()
        return row | self._task.average_predictions([earlier_row for _, earlier_row in self._history])
