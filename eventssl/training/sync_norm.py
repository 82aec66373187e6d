"""Synchronises batch-norm statistics across processes, and undoes that for an encoder that one process uses alone."""

import torch
from torch import nn

from ..kernels import TdBN
from ..models.encoder import Encoder

_TORCH_BATCH_NORMS = nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d


def enable_norm_synchronization(objective: nn.Module, device: torch.device, world_size: int) -> None:
    """If there are several processes, synchronise the norms of the trained encoder and of any teacher.

    The heads of `objective` need none, because they run on the global batch. torch's norms synchronise only on CUDA.
    """
    set_tdbn_synchronization(objective, world_size > 1)
    if world_size > 1 and device.type == "cuda":
        for encoder in [module for module in objective.modules() if isinstance(module, Encoder)]:
            _convert_to_sync_batch_norm(encoder)


def disable_norm_synchronization(encoder: nn.Module) -> None:
    """Undo `enable_norm_synchronization`. In train mode, a synchronised norm blocks until every process calls it."""
    set_tdbn_synchronization(encoder, False)
    _convert_from_sync_batch_norm(encoder)


def set_tdbn_synchronization(network: nn.Module, is_enabled: bool) -> None:
    for layer in network.modules():
        if isinstance(layer, TdBN):
            layer.synchronised = is_enabled


def _convert_to_sync_batch_norm(network: nn.Module) -> None:
    """Convert only torch's exact classes. Its converter would also replace, and break, tdBN and spikingjelly's."""
    for name, layer in network.named_children():
        if type(layer) in _TORCH_BATCH_NORMS:
            sync_norm = nn.SyncBatchNorm.convert_sync_batchnorm(layer)
            sync_norm.original_class = type(layer)
            setattr(network, name, sync_norm)
        else:
            _convert_to_sync_batch_norm(layer)


def _convert_from_sync_batch_norm(network: nn.Module) -> None:
    for name, layer in network.named_children():
        original_class = vars(layer).get("original_class")
        if isinstance(layer, nn.SyncBatchNorm) and original_class:
            norm = original_class(
                layer.num_features, layer.eps, layer.momentum, layer.affine, layer.track_running_stats
            )
            norm.load_state_dict(layer.state_dict(), assign=True)
            setattr(network, name, norm)
        else:
            _convert_from_sync_batch_norm(layer)
