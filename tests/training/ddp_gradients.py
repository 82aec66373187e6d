"""Computes each objective's gradients on one fixed batch. Under torchrun, it splits the batch and saves them."""

import os

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from eventssl import build_encoder
from eventssl.augment.views import CustomViews
from eventssl.methods.objective import Batch
from eventssl.methods.registry import METHODS, build_objective
from eventssl.methods.settings import MethodSettings
from eventssl.models.heads import ClassificationHead
from eventssl.tasks.classification import ClassificationTask
from eventssl.tasks.objective import TaskObjective
from eventssl.training.settings import SupervisedLossSettings
from eventssl.training.sync_norm import set_tdbn_synchronization


def build_deterministic_objective(name, encoder):
    """Build the objective `name`, whose first view is the first two bins of a clip and whose second is the next two."""
    start_bins = iter([0, 2])
    views = CustomViews(lambda counts, steps, generator: counts.narrow(1, next(start_bins), steps))
    if name == "supervised":
        classes = list("abc")
        encoder.set_head(ClassificationHead.from_encoder(encoder, classes))
        torch.nn.init.normal_(encoder.head.weight)
        return TaskObjective(encoder, views, ClassificationTask(classes, SupervisedLossSettings(cutmix=0)))
    variant = {"one_way": True} if name == "one-way" else {"name": name}
    return build_objective(encoder, views, MethodSettings(hidden=16, output=16, bottleneck=8, **variant))


def compute_gradients(rank, world_size):
    """Return the flattened gradients, and the flattened state after the step, of each objective."""
    results = {}
    for name in (*METHODS, "one-way", "supervised"):
        torch.manual_seed(0)
        encoder = build_encoder("small", {"steps": 2}, layers="16p r32s", neuron={"surrogate": "atan"})
        counts = torch.poisson(torch.rand(8, 4, 2, 8, 8) * 2)
        labels = torch.arange(8) % 3
        objective = build_deterministic_objective(name, encoder)
        set_tdbn_synchronization(objective, world_size > 1)
        wrapped = DistributedDataParallel(objective, broadcast_buffers=False) if world_size > 1 else objective
        wrapped(Batch(counts.chunk(world_size)[rank], labels.chunk(world_size)[rank], 2, None)).backward()
        gradients = [weight.grad.flatten() for weight in objective.parameters() if weight.requires_grad]
        results[name] = torch.cat(gradients)
        results[f"{name} statistics"] = torch.cat([tensor.flatten() for tensor in objective.state_dict().values()])
    return results


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    torch.save(compute_gradients(int(os.environ["RANK"]), 2), f"rank{os.environ['RANK']}.pt")
    distributed.destroy_process_group()
