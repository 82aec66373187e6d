"""The contents of a checkpoint, and when one is written."""

import math
import time
from dataclasses import asdict

from lightning_fabric import Fabric
from torch import nn
from torch.optim import Optimizer

from ..errors import EventSSLError
from ..runs.directory import RunDirectory
from .state import TrainingState

_MAX_INTERVAL_S = 300
_MIN_INTERVAL_STEPS = 20  # Shorter epochs share a checkpoint.
_MAX_SAVE_TIME_FRACTION = 0.03  # The checkpoints at the ends of epochs take at most this fraction of the time.


class Checkpointer:
    """Saves and restores the training state, the weights of `module`, the optimiser and the loss scaler.

    A checkpoint has no random state, because a step's random values depend only on the seed, the step and the rank.
    """

    def __init__(self, run: RunDirectory, module: nn.Module) -> None:
        self._run = run
        self._module = module
        self._loaded_checkpoint = run.load_checkpoint()
        self._last_save_at_s = 0.0  # in `TrainingState.seconds`
        self._last_save_duration_s = 0.0

    def restore_weights_and_training_state(self) -> TrainingState:
        """Load the checkpoint's weights and return its state. Without a checkpoint, return a new state."""
        if self._loaded_checkpoint is None:
            return TrainingState()
        try:
            self._module.load_state_dict(self._loaded_checkpoint["weights"])
        except RuntimeError as error:
            cause = str(error).splitlines()[1].strip()[:200]
            raise EventSSLError(f"cannot resume {self._run.path} with this network and method: {cause}") from error
        state = TrainingState(**self._loaded_checkpoint["state"])
        self._last_save_at_s = state.seconds
        return state

    def restore_optimizer(self, optimizer: Optimizer, fabric: Fabric) -> None:
        """Load the state of the optimiser and of the loss scaler, then free the checkpoint's memory."""
        if self._loaded_checkpoint is not None:
            optimizer.load_state_dict(self._loaded_checkpoint["optimizer"])
            fabric.strategy.precision.load_state_dict(self._loaded_checkpoint["precision"])
        self._loaded_checkpoint = None

    def is_checkpoint_due(self, state: TrainingState, steps_per_epoch: int) -> bool:
        """Return True at the end of an epoch if saving is cheap enough, and in any case every `_MAX_INTERVAL_S`."""
        interval_steps = steps_per_epoch * math.ceil(_MIN_INTERVAL_STEPS / steps_per_epoch)
        since_last_save_s = state.seconds - self._last_save_at_s
        is_cheap = self._last_save_duration_s <= _MAX_SAVE_TIME_FRACTION * since_last_save_s
        return (state.step % interval_steps == 0 and is_cheap) or since_last_save_s > _MAX_INTERVAL_S

    def save_checkpoint(self, state: TrainingState, optimizer: Optimizer, fabric: Fabric) -> None:
        start_s = time.monotonic()
        self._run.save_checkpoint(
            {
                "state": asdict(state),
                "weights": self._module.state_dict(),
                "optimizer": optimizer.state_dict(),
                "precision": fabric.strategy.precision.state_dict(),
            }
        )
        self._last_save_at_s = state.seconds
        self._last_save_duration_s = time.monotonic() - start_s
