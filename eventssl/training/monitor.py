"""Collects a run's metrics, and writes them to `metrics.csv`, TensorBoard, the tracker and the console."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning_fabric.loggers import TensorBoardLogger
from torch import Tensor, nn

from ..console import log_info
from ..evaluation.activity import record_firing_rates
from ..evaluation.features import compute_collapse_metrics
from ..models.encoder import Encoder
from ..runs.directory import RunDirectory
from .diagnostics import find_collapse_and_firing_problems
from .progress import ProgressReporter
from .state import MetricsRow, TrainingBudget, TrainingState
from .validation import VALIDATED_KEY

# A run logs about this many rows, within these bounds on the number of steps between two rows.
_TARGET_ROW_COUNT = 100
_MIN_ROW_INTERVAL_STEPS = 10
_MAX_ROW_INTERVAL_STEPS = 500


class TrainingMetricsRecorder:
    """A context manager for the main process. It waits for the device only in the steps that log a row.

    Args:
        encoder: the encoder that is trained.
        run: the directory that the metrics are written to.
        state: the state that the trainer updates. The monitor appends to its `history` and `warnings`.
        budget: the length of the run.
    """

    def __init__(self, encoder: Encoder, run: RunDirectory, state: TrainingState, budget: TrainingBudget) -> None:
        self._encoder = encoder
        self._run = run
        self._state = state
        self._budget = budget
        self._reporter = ProgressReporter(state, budget)
        self._tensorboard = _RunTensorBoardLogger(run.path / "tensorboard", first_step=state.step + 1)
        self._exit_stack = ExitStack()
        self._losses: dict[str, list[Tensor]] = defaultdict(list)  # of each step since the last row
        self._firing_rates: dict[str, Tensor] = {}
        self._last_stage_map: Tensor | None = None  # from the last step's first pass through the encoder

    def __enter__(self) -> "TrainingMetricsRecorder":
        self._exit_stack.callback(self._tensorboard.finalize, "finished")
        self._exit_stack.enter_context(self._reporter)
        return self

    def __exit__(self, *exception_info: Any) -> None:
        self._exit_stack.close()

    @property
    def _completed_run_fraction(self) -> float:
        return self._budget.compute_progress(self._state.step, self._state.seconds)

    def is_metrics_row_due(self) -> bool:
        """Return whether a row of metrics is due after the next step."""
        next_step = self._state.step + 1
        last_row = self._state.history[-1] if self._state.history else {"step": 0, "seconds": 0}
        interval_steps = next_step - last_row["step"]
        if interval_steps >= _MAX_ROW_INTERVAL_STEPS or next_step >= self._budget.max_steps:
            return True
        progress_since_row = self._completed_run_fraction - self._budget.compute_progress(
            last_row["step"], last_row["seconds"]
        )
        return interval_steps >= _MIN_ROW_INTERVAL_STEPS and progress_since_row >= 1 / _TARGET_ROW_COUNT

    @contextmanager
    def record_activations(self, include_firing_rates: bool) -> Iterator[None]:
        """Around a forward pass, keep the encoder's last feature map and, optionally, each layer's firing rate."""

        def capture_last_stage_features(module: nn.Module, inputs: Any, maps: list[Tensor]) -> None:
            if self._last_stage_map is None:
                self._last_stage_map = maps[-1].detach()

        self._last_stage_map = None
        self._firing_rates = {}
        with ExitStack() as hooks:
            hooks.enter_context(self._encoder.body.register_forward_hook(capture_last_stage_features))
            if include_firing_rates:
                self._firing_rates = hooks.enter_context(record_firing_rates(self._encoder))
            yield

    def record_losses(self, loss: Tensor, terms: dict[str, Tensor]) -> None:
        """Keep the loss and its named terms of the step that has just finished, on their device."""
        self._losses["loss"].append(loss.detach().reshape(()))
        for name, term in terms.items():
            self._losses[f"loss/{name}"].append(torch.as_tensor(term).detach().float().mean())
        self._reporter.report_step(is_on_cpu=loss.is_cpu)

    def collect_metrics(self) -> MetricsRow:
        """Return the mean losses since the last row, and the last step's collapse metrics and firing rates."""
        state = self._state
        row = {
            "step": state.step,
            "epoch": state.step / self._budget.steps_per_epoch,
            "progress": self._completed_run_fraction,
            "seconds": state.seconds,
        }
        row |= {name: torch.stack(values).mean().item() for name, values in self._losses.items()}
        self._losses.clear()
        if self._last_stage_map is not None:
            readout = self._encoder.readout._replace(stage_index=0)
            row |= compute_collapse_metrics(readout([self._last_stage_map.float()]).mean(1))
        rates = {f"rate/{name}": rate.item() for name, rate in self._firing_rates.items()}
        if rates:
            row |= {"firing_rate": sum(rates.values()) / len(rates), **rates}
        return row

    def log_metrics_row(self, row: MetricsRow) -> None:
        """Append `row` to the history, and send it to every output."""
        history = self._state.history
        self._warn_of_new_training_problems(row)
        previous_row = history[-1] if history else None
        history.append(row)
        self._write_metrics_table()
        metrics = {name: value for name, value in row.items() if name not in ("step", "progress", VALIDATED_KEY)}
        self._tensorboard.log_metrics(metrics, self._state.step)
        self._run.tracker.log_metrics(metrics, self._state.step)
        self._reporter.report_metrics_row(row, previous_row)

    def _warn_of_new_training_problems(self, row: MetricsRow) -> None:
        batch_size = 0 if self._last_stage_map is None else len(self._last_stage_map)
        for problem in find_collapse_and_firing_problems(row, batch_size):
            if problem not in self._state.warnings:
                self._state.warnings.append(problem)
                log_info(f"Warning: {problem}")

    def _write_metrics_table(self) -> None:
        history = self._state.history
        columns = list(dict.fromkeys(name for row in history for name in row if name != VALIDATED_KEY))
        rows = [[row.get(name, "") for name in columns] for row in history]
        self._run.write_csv_table("metrics.csv", [columns, *rows])


class _RunTensorBoardLogger(TensorBoardLogger):
    """Writes to exactly `directory`. The base class would parse that path as a URL, and expand `$NAME` and `~` in it.

    TensorBoard hides earlier events from `first_step` on, which a killed run wrote after its last checkpoint.
    """

    def __init__(self, directory: Path, first_step: int) -> None:
        super().__init__(root_dir="", purge_step=first_step)
        self._directory = directory

    @property
    def log_dir(self) -> str:
        return str(self._directory)
