"""Counts the operations that a default training step launches. Its tensors are fake, so reading a value raises."""

from collections import Counter

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from eventssl.augment import crop, density, warp
from eventssl.augment.views import Views
from eventssl.config.recipe import build_recipe, load_recipe_settings
from eventssl.data.arrays import copy_to_device
from eventssl.kernels import use_kernel_backend
from eventssl.methods.objective import Batch
from eventssl.methods.registry import build_objective
from eventssl.models.execution import configure_backbone_execution
from eventssl.models.model import Model
from eventssl.training.optim import build_optimizer
from tests.devices import needs_triton

OPERATIONS_WITHOUT_KERNEL = "empty", "new_empty", "empty_like", "_unsafe_view", "lift_fresh"


class OperationCounter(TorchDispatchMode):
    """Counts the operations that launch work on the device, which views and allocations do not."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        if not operation.is_view and name not in OPERATIONS_WITHOUT_KERNEL and operation.namespace == "aten":
            self.counts[name] += 1
        return operation(*args, **kwargs or {})


@pytest.fixture
def operation_counter(monkeypatch):
    """An `OperationCounter` that also counts Triton launches, without running them, and host-to-device copies."""
    from eventssl.augment import gather_gpu

    counter = OperationCounter()

    def create_launcher(kernel, grid):
        return lambda *args, **kwargs: counter.counts.update([kernel.__name__])

    def count_copy(array, device):
        counter.counts.update(["pin", "copy"])  # On CUDA, the array is pinned and then copied.
        return copy_to_device(array, device)

    monkeypatch.setattr(type(gather_gpu._sum_and_warp_images_kernel), "__getitem__", create_launcher)
    for module in (crop, density, warp):
        monkeypatch.setattr(module, "copy_to_device", count_copy)
    yield counter
    crop._compute_pixel_centres.cache_clear()  # It may hold a fake tensor.


@needs_triton
@pytest.mark.parametrize(("follow", "max_operation_count"), [(False, 530), (True, 565)])
def test_default_step_launches_few_operations_and_reads_no_value(operation_counter, follow, max_operation_count):
    recipe = build_recipe(load_recipe_settings("default"))
    views = Views(recipe.pretrain.views, ("flip", "polarity"), recipe.encoder.stack).changed(follow=follow)
    counts = operation_counter.counts
    with FakeTensorMode(allow_non_fake_inputs=True), use_kernel_backend("triton"), operation_counter:
        encoder = Model(recipe.encoder, recipe.framing)
        objective = build_objective(encoder, views, recipe.method, None, recipe.pretrain.predictor_lr)
        optimizer = build_optimizer(objective, recipe.pretrain)
        batch = Batch(torch.empty(128, *recipe.framing.shape), None, recipe.framing.steps, torch.Generator())
        for _ in range(2):  # Only the second step counts, because the first also creates the optimiser's state.
            counts.clear()
            optimizer.zero_grad()
            with configure_backbone_execution(objective, mixed_precision=torch.bfloat16):
                with torch.autocast("cpu", enabled=False):
                    loss, _ = objective(batch)
                loss.backward()
            optimizer.step()
    assert counts["_fire_and_pool_kernel"] == 24
    assert counts.total() <= max_operation_count, str(counts)
