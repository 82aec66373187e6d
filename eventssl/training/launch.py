"""Starts Lightning Fabric: its precision, its processes and their devices."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning_fabric.strategies import DDPStrategy

from ..errors import EventSSLError
from ..kernels import get_kernel_backend, has_bfloat16
from ..kernels.neuron import has_fused_neuron_kernel
from ..models.encoder import Encoder
from ..models.heads import StageMapHead
from ..models.layers import SpikingConvBlock

_MIN_INT16_CHANNELS = 256  # a narrower network gains too little to repay compiling the kernels again


def _is_int16_faster_on_avx2(encoder: Encoder) -> bool:
    """Return whether the numba kernels run every layer. With only AVX2, torch's bfloat16 operations are very slow."""
    if torch.backends.cpu.get_cpu_capability() != "AVX2" or isinstance(getattr(encoder, "head", None), StageMapHead):
        return False
    return max(stage.channels for stage in encoder.stages) >= _MIN_INT16_CHANNELS and all(
        type(layer) is SpikingConvBlock and layer.conv.has_3x3_kernel and has_fused_neuron_kernel(layer.neuron)
        for layer in encoder.spiking_backbone or ()
    )


def select_autocast_dtype(device: torch.device, encoder: Encoder) -> torch.dtype | None:
    """Return the 16-bit dtype that the backbone trains in, or None where float32 is as fast.

    On a CPU, bfloat16 is faster only with the built-in kernels, which multiply it as 16-bit integers.
    """
    if device.type == "cuda":
        return torch.bfloat16 if has_bfloat16(device) else torch.float16
    if encoder.spiking_backbone is None or encoder.settings.is_for_speck_chip:
        return None
    is_faster = has_bfloat16(device) or (get_kernel_backend(device) == "numba" and _is_int16_faster_on_avx2(encoder))
    return torch.bfloat16 if is_faster else None


def count_processes(device_count: int) -> int:
    """Return the number of processes on all machines, once they have started."""
    environment, _ = _detect_distributed_environment(torch.device("cpu"), device_count)
    return device_count if isinstance(environment, LightningEnvironment) else environment.world_size()


@contextmanager
def launch_fabric(
    device: torch.device, device_count: int, scale_loss: bool, find_unused_parameters: bool
) -> Iterator[Fabric]:
    """Start the processes and yield Fabric, with Lightning's warnings and log messages suppressed.

    On exit, it restores the caller's random state and `torch.backends.cudnn.benchmark`.

    Args:
        device: this process's device.
        device_count: the number of processes to start, unless torchrun or srun has started them.
        scale_loss: whether to scale the loss, as float16 needs.
        find_unused_parameters: passed to DDP.
    """
    cuda_devices = [device] if device.type == "cuda" else []
    with ExitStack() as exit_stack, warnings.catch_warnings(), torch.random.fork_rng(cuda_devices):
        warnings.filterwarnings("ignore", module="lightning_fabric")
        logger = logging.getLogger("lightning_fabric")
        exit_stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        exit_stack.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        torch.backends.cudnn.benchmark = True
        fabric = _build_fabric(device, device_count, scale_loss, find_unused_parameters)
        with redirect_stdout_to_stderr():
            fabric.launch()
        yield fabric


@contextmanager
def redirect_stdout_to_stderr() -> Iterator[None]:
    """Redirect file descriptor 1. In torch 2.8, gloo reports each connection on stdout, which is for the result."""
    stdout_descriptor = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout_descriptor, 1)
        os.close(stdout_descriptor)


def _build_fabric(device: torch.device, device_count: int, scale_loss: bool, find_unused_parameters: bool) -> Fabric:
    environment, local_devices = _detect_distributed_environment(device, device_count)
    # `configure_backbone_execution` does the casting. Fabric's "16-mixed" is used only for its loss scaling.
    precision: Any = "16-mixed" if scale_loss else "32-true"
    if max(len(local_devices), environment.world_size()) == 1:
        devices = [device.index] if device.type == "cuda" else 1
        return Fabric(accelerator=device.type, devices=devices, precision=precision, plugins=[LightningEnvironment()])
    strategy = DDPStrategy(
        cluster_environment=environment,
        parallel_devices=local_devices,
        broadcast_buffers=False,
        find_unused_parameters=find_unused_parameters,
    )
    node_count = max(1, environment.world_size() // len(local_devices))
    return Fabric(accelerator=device.type, strategy=strategy, devices=1, num_nodes=node_count, precision=precision)


def _detect_distributed_environment(
    device: torch.device, device_count: int
) -> tuple[ClusterEnvironment, list[torch.device]]:
    """Return the environment that starts the processes, and the device of each local rank.

    Under torchrun, or srun with several tasks, the launcher sets the number of processes, not `device_count`.
    """
    if TorchElasticEnvironment.detect():
        local_world_size = int(os.environ["LOCAL_WORLD_SIZE"])
        _require_gpus(device, local_world_size)
        return TorchElasticEnvironment(), [device] * local_world_size
    if "SLURM_STEP_ID" in os.environ and SLURMEnvironment.detect() and int(os.environ["SLURM_NTASKS"]) > 1:
        environment = _PermissiveSLURMEnvironment()
        # A task may see only one GPU, so `device` is right whatever the local rank is.
        return environment, [device] * (environment.local_rank() + 1)
    _require_gpus(device, device_count)
    if device.type == "cuda":
        return LightningEnvironment(), [torch.device("cuda", index) for index in range(device_count)]
    return LightningEnvironment(), [device] * device_count


def _require_gpus(device: torch.device, gpu_count: int) -> None:
    if device.type == "cuda" and gpu_count > torch.cuda.device_count():
        raise EventSSLError(f"{gpu_count} GPUs were requested, but this process sees {torch.cuda.device_count()}")


class _PermissiveSLURMEnvironment(SLURMEnvironment):
    """Accepts any way of requesting tasks and GPUs. Lightning's class accepts only `--ntasks-per-node`."""

    @staticmethod
    def _validate_srun_variables() -> None: ...

    def validate_settings(self, num_devices: int, num_nodes: int) -> None: ...
