"""A run reports collapse, dead layers and the cause of a failure."""

import errno
import pathlib

import pytest
import torch
from torch import nn

import eventssl
from eventssl import EventSSLError
from eventssl.runs.directory import RunDirectory
from tests.commands.training_runs import LONG_RUN_OPTIONS
from tests.training.hooks import call_after_step


def simulate_full_disk(monkeypatch):
    def write_truncated(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(pathlib.Path, "write_bytes", write_truncated)


@pytest.mark.parametrize(
    ("inject_failure", "message"),
    [
        (lambda module, _: module.encoder.body[0].conv.weight.data.fill_(torch.nan), "stopped being finite"),
        (lambda module, monkeypatch: simulate_full_disk(monkeypatch), "checkpoint.pt: No space left"),
        (lambda *_: torch.empty(1 << 50), "out of memory; lower `batch_size`"),
    ],
)
def test_failure_names_its_cause_and_keeps_the_last_good_checkpoint(
    two_class_dataset, monkeypatch, inject_failure, message
):
    with monkeypatch.context() as patch:
        call_after_step(patch, 25, lambda module: inject_failure(module, patch))
        with pytest.raises(EventSSLError, match=message):
            eventssl.pretrain(two_class_dataset, "run", **LONG_RUN_OPTIONS)
    assert RunDirectory("pretrain", "run", resume=True).load_checkpoint()["state"]["step"] == 20
    assert eventssl.pretrain(out="run", resume=True)["steps"] == 60


def test_result_warns_of_collapse_and_dead_layers(two_class_dataset, monkeypatch):
    call_after_step(monkeypatch, 1, lambda module: nn.init.constant_(module.encoder.body[1].norm.bias, -99))
    collapse_warning, dead_layer_warning = eventssl.pretrain(two_class_dataset, recipe="debug")["warnings"]
    assert "collapsed" in collapse_warning
    assert "Layer 1 never fires" in dead_layer_warning
