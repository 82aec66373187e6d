import shutil
from pathlib import Path

import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import eventssl


def read_tensorboard_losses(run_directory):
    events = EventAccumulator(f"{run_directory}/tensorboard").Reload().Scalars("loss")
    return [event.step for event in events], [event.value for event in events]


def test_tensorboard_matches_metrics_csv_after_resuming_from_an_earlier_checkpoint(two_class_dataset, monkeypatch):
    monkeypatch.setenv("NAME", "expanded")
    run_directory = Path("run-$NAME")
    eventssl.pretrain(two_class_dataset, run_directory, recipe="debug", set={"pretrain.max_steps": 2})
    shutil.copy(run_directory / "checkpoint.pt", "step2.pt")
    eventssl.pretrain(out=run_directory, resume=True, set={"pretrain.max_steps": 3})
    # The row of step 3 is now later than the checkpoint, as after a kill, and the next run logs no row at that step.
    shutil.copy("step2.pt", run_directory / "checkpoint.pt")
    eventssl.pretrain(out=run_directory, resume=True, set={"pretrain.max_steps": 4})

    metrics = pd.read_csv(run_directory / "metrics.csv")
    assert metrics["step"].tolist() == [2, 4]
    assert read_tensorboard_losses(run_directory) == ([2, 4], pytest.approx(metrics["loss"].tolist()))
    assert all(path.name.startswith("events.") for path in (run_directory / "tensorboard").iterdir())
