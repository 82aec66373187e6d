"""The contract of `Objective`, for a user's subclass and for the built-in objectives."""

import copy
import os
import signal

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.nn.functional import mse_loss
from torch.testing import assert_close

import eventssl
from eventssl import Batch, EventSSLError, Views
from eventssl.errors import InterruptedBySignal
from eventssl.kernels import use_kernel_backend
from eventssl.methods.registry import METHODS, build_objective
from eventssl.methods.settings import MethodSettings, MultiCropSettings


class DistillationObjective(eventssl.Objective):
    """Overrides `forward`, and uses every optional member."""

    stop_step = None

    class Settings(eventssl.Settings):
        momentum: float = 0.9

    def __init__(self, encoder, views, settings):
        super().__init__(encoder, views, settings)
        self.teacher = copy.deepcopy(encoder).requires_grad_(False)
        self.head = nn.Conv2d(encoder.stages[0].channels, 32, 1)
        self.undecayed = nn.Parameter(torch.ones(3))
        self.register_buffer("update_count", torch.zeros(()))

    def forward(self, batch):
        small_frames = batch.view(self.views, 8).frames
        large_frames = batch.view(self.views, (20, 12)).frames
        target = self.teacher.maps(large_frames)[0].mean((1, 3, 4))
        match = mse_loss(self.head(self.encoder.maps(small_frames)[0].mean(1)).mean((2, 3)), target)
        return match + 0 * self.undecayed.sum(), {"match": match, "momentum": self.settings.momentum}

    def parameter_groups(self):
        yield eventssl.Group([self.undecayed], weight_decay=0)

    def after_step(self, progress):
        for student, teacher in zip(self.encoder.parameters(), self.teacher.parameters(), strict=True):
            teacher.lerp_(student, 1 - self.settings.momentum)
        self.update_count += 1
        if self.update_count == DistillationObjective.stop_step:
            os.kill(os.getpid(), signal.SIGTERM)


def test_custom_objective_logs_terms_uses_groups_and_resumes_exactly(two_class_dataset, monkeypatch):
    options = {"method": DistillationObjective, "recipe": "debug", "set": ["method.options.momentum=0.5"]}
    eventssl.pretrain(two_class_dataset, "whole", **options)
    last_row = pd.read_csv("whole/metrics.csv").iloc[-1]
    assert (last_row["loss/match"], last_row["loss/momentum"]) == (pytest.approx(last_row["loss"]), 0.5)
    weights = torch.load("whole/checkpoint.pt")["weights"]
    assert (weights["objective.update_count"], weights["objective.undecayed"].tolist()) == (10, [1, 1, 1])

    monkeypatch.setattr(DistillationObjective, "stop_step", 4)
    with pytest.raises(InterruptedBySignal):
        eventssl.pretrain(two_class_dataset, "stopped", **options)
    eventssl.pretrain(out="stopped", method=DistillationObjective, resume=True)
    assert_close(load_file("stopped/encoder.safetensors"), load_file("whole/encoder.safetensors"), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("method", "message"), [(DistillationObjective, "did you mean 'momentum'"), ("simclr", "for an Objective")]
)
def test_pretrain_rejects_an_undeclared_method_option(two_class_dataset, method, message):
    with pytest.raises(EventSSLError, match=message):
        eventssl.pretrain(two_class_dataset, method=method, recipe="debug", set={"method.options.momentun": 1})


def test_run_group_is_the_same_for_an_objective_by_name_and_by_class(two_class_dataset):
    name = f"{__name__}:DistillationObjective"
    by_name = eventssl.pretrain(two_class_dataset, method=name, recipe="debug", set={"method.options.momentum": 0.9})
    by_class = eventssl.pretrain(two_class_dataset, method=DistillationObjective, recipe="debug", seed=1)
    assert by_name["group"] == by_class["group"]


def test_objective_without_overrides_names_the_methods_to_write():
    with pytest.raises(NotImplementedError, match="forward, or prepare_inputs and compute_loss"):
        eventssl.Objective(None, None, None)(None)


def build_small_objective(name, crop_count):
    encoder = eventssl.build_encoder("small", {"steps": 2, "size": 8}, layers="16p 16")
    settings = MethodSettings(name=name, hidden=16, output=16, bottleneck=4, crops=MultiCropSettings(count=crop_count))
    return build_objective(encoder, Views().changed(drop=0.5, zoom=(0.6, 1), follow=True), settings)


@pytest.mark.parametrize("crop_count", [0, 2])
@pytest.mark.parametrize("name", METHODS)
def test_compute_loss_is_deterministic_and_reads_no_tensor_value(name, crop_count):
    objective = build_small_objective(name, crop_count)
    counts = torch.poisson(torch.ones(8, 2, 2, 8, 8))
    generator = torch.Generator().manual_seed(0)
    inputs = objective.prepare_inputs(Batch(counts, None, 2, generator))
    random_states = generator.get_state(), torch.get_rng_state()
    loss = objective.compute_loss(inputs)
    assert_close((generator.get_state(), torch.get_rng_state()), random_states)
    assert_close(objective(Batch(counts, None, 2, generator.manual_seed(0))), loss, rtol=0, atol=0)

    other_inputs = objective.prepare_inputs(Batch(counts, None, 2, generator.manual_seed(1)))
    assert not other_inputs["x1"].equal(inputs["x1"])
    assert [tensor.shape for tensor in other_inputs.values()] == [tensor.shape for tensor in inputs.values()]

    # A fake tensor raises if its value is read, or if a shape depends on it.
    with FakeTensorMode(allow_non_fake_inputs=True), use_kernel_backend("reference"):
        objective.compute_loss({key: torch.empty(tensor.shape) for key, tensor in inputs.items()})
