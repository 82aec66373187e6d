"""The training loop. A run is one sequence of steps, which ends when its budget of steps or time is used up."""

import shlex
import time
from contextlib import ExitStack, nullcontext

import torch
from lightning_fabric import Fabric
from torch import Tensor

from ..console import format_count_with_noun, is_main_process, log_info
from ..errors import EventSSLError, InterruptedBySignal, Parameter
from ..kernels import get_kernel_backend
from ..methods.objective import Objective
from ..models.execution import configure_backbone_execution
from ..models.model import Model
from ..runs.directory import RunDirectory
from .checkpoint import Checkpointer
from .launch import launch_fabric, select_autocast_dtype
from .loader import BatchLoader, LoadedBatch
from .memory import select_max_chunk_elements
from .module import TrainingModule
from .monitor import TrainingMetricsRecorder
from .optim import build_optimizer, set_learning_rates
from .settings import TrainingLoopSettings
from .state import TrainingBudget, TrainingState
from .stop import StopCoordinator
from .sync_norm import enable_norm_synchronization
from .validation import EncoderValidationScorer, is_validation_due


def train_encoder(
    objective: Objective,
    loader: BatchLoader,
    settings: TrainingLoopSettings,
    run: RunDirectory,
    device: torch.device,
    device_count: int = 1,
    validator: EncoderValidationScorer | None = None,
) -> tuple[Model, TrainingState]:
    """Train `objective.encoder`, continuing from the run's checkpoint if it has one.

    Args:
        objective: computes the loss of a batch.
        loader: provides the batches.
        settings: the budget, the optimiser and the precision.
        run: the directory for checkpoints and metrics, already open for writing.
        device: this process's device.
        device_count: the number of processes to start, unless torchrun or srun has started them.
        validator: scores snapshots of the encoder during the run.

    Returns:
        A copy of the last encoder or, if `validator.selects_best`, of the best one; and the final state.

    Raises:
        InterruptedBySignal: a signal stopped the run. The checkpoint has been saved.
    """
    if not (settings.epochs or settings.minutes or settings.max_steps):
        raise EventSSLError("the run has no budget; pass ", Parameter("epochs"), " or ", Parameter("minutes"))
    trainer = Trainer(objective, loader, settings, run, device, validator)
    if trainer.completed_run_fraction < 1:
        trainer.train(device_count)
    encoder = trainer.module.to(device).create_encoder_snapshot()
    if trainer.state.best:
        encoder.load_state_dict(trainer.state.best["weights"])
    return encoder, trainer.state


class Trainer:
    """Runs training steps, and between them logs, validates and saves. The arguments are those of `train_encoder`."""

    # `_setup_fabric_and_optimizer` creates these, once the processes have started.
    _fabric: Fabric
    _wrapped_module: torch.nn.Module  # `module`, inside Fabric's wrappers for DDP and loss scaling
    _optimizer: torch.optim.Optimizer
    _stop: StopCoordinator
    _monitor: TrainingMetricsRecorder | None  # Only the main process has one.
    _max_chunk_elements: int | None

    def __init__(
        self,
        objective: Objective,
        loader: BatchLoader,
        settings: TrainingLoopSettings,
        run: RunDirectory,
        device: torch.device,
        validator: EncoderValidationScorer | None,
    ) -> None:
        self._loader = loader
        self._settings = settings
        self._run = run
        self._device = device
        self._validator = validator
        self._budget = TrainingBudget.from_settings(settings, loader.steps_per_epoch)
        is_mixed = settings.precision == "mixed"
        self._autocast_dtype = select_autocast_dtype(device, objective.encoder) if is_mixed else None
        self._clock_origin_s: float | None = None  # The `time.monotonic()` at which `state.seconds` was 0.
        self._stop_signal = 0
        self.module = TrainingModule(objective.train(), loader, settings)
        self._checkpointer = Checkpointer(run, self.module)
        self.state = self._checkpointer.restore_weights_and_training_state()

    @property
    def completed_run_fraction(self) -> float:
        """The completed fraction of the run, from 0 to 1."""
        return self._budget.compute_progress(self.state.step, self.state.seconds)

    def train(self, device_count: int) -> None:
        """Run steps until the budget is used up, or raise `InterruptedBySignal` after a signal."""
        self._log_training_start()
        with ExitStack() as exit_stack:
            self._setup_fabric_and_optimizer(device_count, exit_stack)
            self._run_training_loop()
            self._stop.wait_for_all_processes()
        if self.completed_run_fraction < 1:
            flags = f"--out {shlex.quote(str(self._run.path))} --resume"
            log_info(f"Saved at step {self.state.step}. To continue, run the same command with {flags}")
            raise InterruptedBySignal(self._stop_signal)

    def _run_training_loop(self) -> None:
        fabric = self._fabric
        for batch in self._loader.iter_batches(self.state.step, fabric.global_rank, fabric.world_size, fabric.device):
            is_row_due = self._is_metrics_row_due()
            loss, terms = self.train_step(batch, record_firing_rates=is_row_due)
            is_last_step = self.completed_run_fraction == 1 or bool(self._stop_signal)
            if self._monitor:  # Only the main process logs, validates and saves.
                self._monitor.record_losses(loss, terms)
                self._log_and_validate(self._monitor, is_row_due)
                if is_last_step or self._checkpointer.is_checkpoint_due(self.state, self._budget.steps_per_epoch):
                    self.module.require_finite_loss_and_weights(loss.item(), self.state.step)
                    self._checkpointer.save_checkpoint(self.state, self._optimizer, fabric)
            if is_last_step:
                return

    def train_step(self, batch: LoadedBatch, record_firing_rates: bool) -> tuple[Tensor, dict[str, Tensor]]:
        """Update the weights on one batch, and return the loss and its named terms. It never waits for a GPU."""
        state = self.state
        with configure_backbone_execution(
            self.module.objective, mixed_precision=self._autocast_dtype, max_chunk_elements=self._max_chunk_elements
        ):
            set_learning_rates(self._optimizer, self.completed_run_fraction, self._settings.warmup)
            self._optimizer.zero_grad()
            with self._monitor.record_activations(record_firing_rates) if self._monitor else nullcontext():
                loss, terms = self._wrapped_module(
                    batch, state.step, self._fabric.global_rank, self.completed_run_fraction
                )
            self._fabric.backward(loss)
            self._optimizer.step()

            state.step += 1
            state.seconds, self._stop_signal = self._stop.sync_elapsed_time_and_stop_signal(self._measure_elapsed_s())
            self.module.after_step(state.step, self.completed_run_fraction)
        return loss, terms

    def _setup_fabric_and_optimizer(self, device_count: int, exit_stack: ExitStack) -> None:
        """Start the processes, move the module to the device, and build or restore the optimiser."""
        objective = self.module.objective
        fabric = exit_stack.enter_context(
            launch_fabric(
                self._device,
                device_count,
                scale_loss=self._autocast_dtype == torch.float16,
                find_unused_parameters=not objective.uses_every_parameter,
            )
        )
        self._fabric = fabric
        self._stop = exit_stack.enter_context(StopCoordinator(fabric.world_size))
        self._monitor = None
        if is_main_process():
            monitor = TrainingMetricsRecorder(objective.encoder, self._run, self.state, self._budget)
            self._monitor = exit_stack.enter_context(monitor)

        enable_norm_synchronization(objective, fabric.device, fabric.world_size)
        self.module.to(fabric.device)
        optimizer = build_optimizer(objective, self._settings)
        self._max_chunk_elements = select_max_chunk_elements(
            objective.encoder, self._loader, fabric, self._autocast_dtype
        )
        self._checkpointer.restore_optimizer(optimizer, fabric)
        self._wrapped_module, self._optimizer = fabric.setup(self.module, optimizer)

    def _measure_elapsed_s(self) -> float:
        """Return the run's training time. It excludes this process's first step, which compiles kernels."""
        if self._clock_origin_s is None:
            self._clock_origin_s = time.monotonic() - self.state.seconds
        return time.monotonic() - self._clock_origin_s

    def _is_validation_due(self, step: int) -> bool:
        return self._validator is not None and is_validation_due(self._settings, self._budget, self.state, step)

    def _is_metrics_row_due(self) -> bool:
        """Return whether this process will log a row of metrics after the next step."""
        if self._monitor is None:
            return False
        return self._monitor.is_metrics_row_due() or self._is_validation_due(self.state.step + 1)

    def _log_and_validate(self, monitor: TrainingMetricsRecorder, is_row_due: bool) -> None:
        """Log a row of metrics, with a validation score if one is due. A time budget can make either due in a step."""
        is_validation_step = self._is_validation_due(self.state.step)
        if not (is_row_due or is_validation_step or self.completed_run_fraction == 1):
            return
        row = monitor.collect_metrics()
        self.module.require_finite_loss_and_weights(row["loss"], self.state.step)
        if self._validator and is_validation_step:
            row |= self._validator(self.module.create_encoder_snapshot(), self.state)
        monitor.log_metrics_row(row)

    def _log_training_start(self) -> None:
        dataset = self._loader.dataset
        action = f"Resuming from step {self.state.step}" if self.state.step else "Training"
        clips = format_count_with_noun(len(dataset), dataset.framing.clip_display_name)
        backend = get_kernel_backend(self._device)
        log_info(f"{action} on {self._device} ({backend} kernels): {clips}, into {self._run.path}.")
