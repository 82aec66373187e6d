"""Stops all processes after the same step, on a signal or when the time budget is used up."""

import signal
import threading
from contextlib import ExitStack
from typing import Any

import torch
from torch import distributed

from ..errors import InterruptedBySignal
from .launch import redirect_stdout_to_stderr

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]


class StopCoordinator:
    """A context manager that records a stop signal, so that the run can finish its step and save a checkpoint."""

    def __init__(self, world_size: int) -> None:
        self._received_signal = 0
        self._previous_handlers = ExitStack()
        self._cpu_group: Any = None
        if world_size > 1:
            with redirect_stdout_to_stderr():
                self._cpu_group = distributed.new_group(backend="gloo")  # Its collectives do not wait for a GPU.

    def __enter__(self) -> "StopCoordinator":
        if threading.current_thread() is threading.main_thread():  # Other threads cannot set handlers.
            for signal_number in _STOP_SIGNALS:
                previous_handler = signal.signal(signal_number, self._handle_signal)
                self._previous_handlers.callback(signal.signal, signal_number, previous_handler)
        return self

    def __exit__(self, *exception_info: Any) -> None:
        self._previous_handlers.close()

    def _handle_signal(self, signal_number: int, frame: Any) -> None:
        if self._received_signal == signal_number == signal.SIGINT:  # A second Ctrl-C does not wait for the step.
            raise InterruptedBySignal(signal_number)
        self._received_signal = signal_number

    def sync_elapsed_time_and_stop_signal(self, elapsed_s: float) -> tuple[float, int]:
        """Return the maximum `elapsed_s` of all processes, and the signal that any of them has received, or 0."""
        if self._cpu_group is None:
            return elapsed_s, self._received_signal
        status = torch.tensor([elapsed_s, self._received_signal], dtype=torch.float64)
        distributed.all_reduce(status, distributed.ReduceOp.MAX, self._cpu_group)
        return float(status[0]), int(status[1])

    def wait_for_all_processes(self) -> None:
        """Block until every process has called this. A launcher kills the other processes when one exits."""
        if self._cpu_group is not None:
            distributed.barrier(self._cpu_group)
