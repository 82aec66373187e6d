from types import SimpleNamespace

import pytest

import eventssl
from eventssl import EventSSLError
from eventssl.training.checkpoint import Checkpointer
from eventssl.training.state import TrainingState


@pytest.mark.parametrize(
    ("step", "elapsed_s", "save_duration_s", "expected"),
    [(100, 1, 0.5, False), (100, 20, 0.5, True), (100, 1, 0.01, True), (101, 20, 0.5, False), (101, 301, 60, True)],
)
def test_checkpoint_is_due_after_an_epoch_if_cheap_and_every_five_minutes(step, elapsed_s, save_duration_s, expected):
    checkpointer = Checkpointer(SimpleNamespace(load_checkpoint=lambda: None), module=None)
    checkpointer._last_save_duration_s = save_duration_s
    assert checkpointer.is_checkpoint_due(TrainingState(step=step, seconds=elapsed_s), steps_per_epoch=50) == expected


def test_resume_without_a_checkpoint_leaves_a_finished_run_unchanged(two_class_dataset, tmp_path):
    eventssl.train(two_class_dataset, "run", recipe="debug")
    (tmp_path / "run/checkpoint.pt").unlink()
    contents = {path: path.read_bytes() for path in (tmp_path / "run").glob("*.*")}
    with pytest.raises(EventSSLError, match="checkpoint is gone"):
        eventssl.train(two_class_dataset, "run", resume=True, epochs=1)
    assert {path: path.read_bytes() for path in contents} == contents
