"""Builds the optimiser, and applies the learning-rate schedule."""

import math
from typing import Any

import torch
from torch import Tensor

from ..kernels.neuron import get_neuron_parameters
from ..methods.objective import Group, Objective
from .muon import Muon
from .settings import TrainingLoopSettings


def build_optimizer(objective: Objective, settings: TrainingLoopSettings) -> torch.optim.Optimizer:
    """Return the optimiser `settings.optimizer`, with one parameter group for each distinct set of options.

    The groups and their parameters are in the order of `objective.parameters()`. Checkpoints depend on that order.
    """
    neuron_group = Group(get_neuron_parameters(objective), muon=False, weight_decay=0)
    declared_groups = neuron_group, *objective.parameter_groups()
    group_by_parameter = {parameter: group for group in declared_groups for parameter in group.parameters}
    default_group = Group(())
    groups_by_options: dict[str, dict[str, Any]] = {}
    for parameter in objective.parameters():
        options = _resolve_parameter_group_options(
            group_by_parameter.get(parameter, default_group), parameter, settings
        )
        groups_by_options.setdefault(repr(options), options | {"params": []})["params"].append(parameter)

    groups = list(groups_by_options.values())
    defaults: dict[str, Any] = {"lr": settings.lr, "weight_decay": settings.weight_decay}
    match settings.optimizer:
        case "sgd":
            return torch.optim.SGD(groups, momentum=0.9, fused=True, **defaults)
        case "adam":
            return torch.optim.Adam(groups, fused=True, **defaults)
        case "adamw":
            return torch.optim.AdamW(groups, fused=True, **defaults)
        case "muon":
            return Muon(groups, betas=(0.9, 0.99), **defaults)


def _resolve_parameter_group_options(group: Group, parameter: Tensor, settings: TrainingLoopSettings) -> dict[str, Any]:
    """Return the options of the optimiser's group for `parameter`. `peak` is the learning rate before the schedule."""
    options: dict[str, Any] = {"peak": group.lr or settings.lr}
    if settings.optimizer == "muon" and group.muon and group.lr is None and parameter.ndim > 1:
        options = {"peak": settings.muon_lr, "muon": True}
    if group.constant:
        options["constant"] = True
    if group.weight_decay is not None:
        options["weight_decay"] = group.weight_decay
    return options


def set_learning_rates(optimizer: torch.optim.Optimizer, progress: float, warmup_fraction: float) -> None:
    """Apply a linear warm-up and a cosine decay.

    Args:
        optimizer: an optimiser from `build_optimizer`.
        progress: the completed fraction of the run. It replaces a step count, so that a time budget works too.
        warmup_fraction: the fraction of the run in which the learning rate rises from 2% of its peak.
    """
    warmup_factor = min(1, (progress + warmup_fraction / 50) / warmup_fraction) if warmup_fraction else 1
    factor = warmup_factor * (1 + math.cos(math.pi * progress)) / 2
    for group in optimizer.param_groups:
        group["lr"] = group["peak"] * (1 if group.get("constant") else factor)
