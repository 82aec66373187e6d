"""A run that a signal stops resumes to the weights of an uninterrupted run."""

import os
import signal
import subprocess
import sys
import time

import pytest
import torch
from torch.testing import assert_close

import eventssl
from eventssl.errors import InterruptedBySignal
from tests.commands.training_runs import LONG_RUN_OPTIONS, load_weights
from tests.training.hooks import call_after_step


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("command", [eventssl.pretrain, eventssl.train])
def test_run_saves_on_a_signal_and_resumes_to_the_same_weights(
    two_class_dataset, monkeypatch, capsys, command, signal_number
):
    command(two_class_dataset, "uninterrupted", **LONG_RUN_OPTIONS)
    handler = signal.getsignal(signal_number)
    random_state = torch.get_rng_state()
    call_after_step(monkeypatch, 26, lambda _: os.kill(os.getpid(), signal_number))  # so the next step is the last
    with pytest.raises(InterruptedBySignal):
        command(two_class_dataset, "interrupted", **LONG_RUN_OPTIONS)
    assert (
        "Saved at step 27. To continue, run the same command with --out interrupted --resume" in capsys.readouterr().err
    )
    assert signal.getsignal(signal_number) == handler
    assert torch.get_rng_state().equal(random_state)
    command(two_class_dataset, "interrupted", resume=True)
    assert_close(load_weights("interrupted"), load_weights("uninterrupted"), rtol=0, atol=0)


def test_killed_run_resumes_to_the_same_weights(two_class_dataset, tmp_path):
    arguments = [
        "pretrain",
        str(two_class_dataset),
        "--recipe=debug",
        "--epochs=100",
        "--set=pretrain.max_steps=null",
        "--resume",
        "--out=killed",
    ]
    with subprocess.Popen([sys.executable, "-m", "eventssl", *arguments]) as process:
        while process.poll() is None and not (tmp_path / "killed/checkpoint.pt").exists():
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "killed/report.json").exists()
    eventssl.pretrain(out="killed", resume=True)
    eventssl.pretrain(two_class_dataset, "uninterrupted", recipe="debug", epochs=100, set=["pretrain.max_steps=null"])
    assert_close(load_weights("killed"), load_weights("uninterrupted"), rtol=0, atol=0)
