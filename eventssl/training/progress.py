"""Reports a run's progress on the console: a progress bar, summary lines and the remaining time."""

import math
from typing import Any

from ..console import console, create_progress_bar, log_info
from .state import MetricsRow, TrainingBudget, TrainingState
from .validation import VALIDATED_KEY

_MIN_TIMING_S = 5  # The duration of a run is estimated only after this much training.
_SLOW_RUN_S = 2 * 3600  # A CPU run with more remaining time than this gets a hint.


class ProgressReporter:
    """A context manager that shows the progress of `state`, which the trainer updates, towards `budget`."""

    def __init__(self, state: TrainingState, budget: TrainingBudget) -> None:
        self._state = state
        self._budget = budget
        self._bar = create_progress_bar()
        self._task_id = self._bar.add_task("Starting", total=1)
        # Timing starts after this process's first step, which compiles kernels.
        self._timing_start_step = state.step + 1
        self._timing_start_s = state.seconds
        self._has_checked_duration = False

    def __enter__(self) -> "ProgressReporter":
        self._bar.start()
        return self

    def __exit__(self, *exception_info: Any) -> None:
        self._bar.stop()

    def report_step(self, is_on_cpu: bool) -> None:
        """Advance the bar. Once the step time is known, suggest a faster recipe if the run will take hours on a CPU."""
        state = self._state
        self._bar.update(self._task_id, completed=self._budget.compute_progress(state.step, state.seconds))
        if not self._has_checked_duration and state.seconds - self._timing_start_s > _MIN_TIMING_S:
            self._has_checked_duration = True
            remaining_s = self._estimate_remaining_s()
            if is_on_cpu and remaining_s > _SLOW_RUN_S:
                log_info(
                    f"On this CPU the run will take about {remaining_s / 3600:.0f} hours. "
                    "--recipe cpu is made for CPUs, and --minutes sets a time budget."
                )

    def report_metrics_row(self, row: MetricsRow, previous_row: MetricsRow | None) -> None:
        """Label the bar. Print a line after a validation and, where there is no bar, after each tenth of the run."""
        self._bar.update(self._task_id, description=f"epoch {row['epoch']:.1f}  loss {row['loss']:.3f}")
        is_new_tenth = previous_row is None or int(10 * row["progress"]) > int(10 * previous_row["progress"])
        if VALIDATED_KEY in row or (is_new_tenth and not console.is_terminal):
            log_info(self._format_progress_line(row))

    def _format_progress_line(self, row: MetricsRow) -> str:
        fields = [f"{row['progress']:4.0%}", f"epoch {row['epoch']:.1f}"]
        for name, value in row.items():
            if name.startswith(("loss", "val_")) or name in ("spread", "rank", "firing_rate"):
                fields.append(f"{name} {value:.3g}")
        remaining_s = self._estimate_remaining_s()
        if remaining_s < math.inf:
            fields.append(f"{remaining_s / 60:.1f} min left")
        return "  ".join(fields)

    def _estimate_remaining_s(self) -> float:
        """Return the time until the budget is used up. It is infinite if that depends on an unknown step time."""
        state = self._state
        if self._budget.compute_progress(state.step, state.seconds) == 1:
            return 0
        timed_step_count = state.step - self._timing_start_step
        step_s = (state.seconds - self._timing_start_s) / timed_step_count if timed_step_count > 0 else math.inf
        return max(0, min((self._budget.max_steps - state.step) * step_s, self._budget.max_seconds - state.seconds))
