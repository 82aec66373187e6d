import pytest
import torch
from torch.nn.modules.module import register_module_forward_pre_hook

import eventssl
from eventssl import EventSSLError, Views
from eventssl.kernels import use_kernel_backend
from eventssl.methods.registry import build_objective
from eventssl.methods.settings import MethodSettings
from eventssl.runs.directory import RunDirectory
from eventssl.training import trainer
from eventssl.training.loader import BatchLoader
from eventssl.training.settings import TrainingLoopSettings
from tests.training.datasets import InMemoryClipDataset


def train_in_memory(settings):
    """Train SimCLR on 16 random clips, and return the objective, the trained encoder and the final state."""
    dataset = InMemoryClipDataset(torch.poisson(3 * torch.rand(16, 1, 2, 8, 8).expand(-1, 2, -1, -1, -1)))
    encoder = eventssl.build_encoder("small", {"steps": 2, "size": 8}, layers="16p 16")
    objective = build_objective(encoder, Views(), MethodSettings(name="simclr", hidden=16, output=16))
    loader = BatchLoader(dataset, None, max_batch_size=8, seed=0)
    run = RunDirectory("pretrain", "run")
    with run.open_run_for_writing({}):
        return objective, *trainer.train_encoder(objective, loader, settings, run, torch.device("cpu"))


def test_train_encoder_needs_only_the_clip_dataset_protocol():
    _, encoder, state = train_in_memory(TrainingLoopSettings(epochs=20, lr=0.01, recalibrate=True))
    assert state.step == 40
    assert state.history[-1]["loss"] < state.history[0]["loss"] - 0.1
    assert not encoder.training


def test_mixed_precision_applies_only_inside_the_train_step(monkeypatch):
    monkeypatch.setattr(trainer, "select_autocast_dtype", lambda device, encoder: torch.bfloat16)
    autocast_states = []

    def record_autocast(module, inputs):
        if isinstance(module, eventssl.Backbone):
            autocast_states.append(torch.is_autocast_enabled("cpu"))

    with use_kernel_backend("reference"), register_module_forward_pre_hook(record_autocast):
        objective, snapshot, _ = train_in_memory(TrainingLoopSettings(max_steps=1))
        objective.encoder(torch.ones(2, 2, 2, 8, 8))
        snapshot(torch.ones(2, 2, 2, 8, 8))
    assert autocast_states == [True, True, False, False]


def test_train_encoder_rejects_a_run_without_a_budget():
    with pytest.raises(EventSSLError, match="no budget"):
        train_in_memory(TrainingLoopSettings(epochs=None))


@pytest.mark.slow
def test_pretraining_beats_its_strongest_baseline():
    """On the simulated shapes, where the untrained network and raw frames score poorly."""
    run_directory = eventssl.pretrain("simulated", recipe="demo", epochs=5, set={"pretrain.validations": 0})["out"]
    result = eventssl.knn(run_directory, "simulated")
    assert result["top1"] > 0.05 + max(baseline["top1"] for baseline in result["baselines"].values())
