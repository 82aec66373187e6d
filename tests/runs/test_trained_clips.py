import shutil

import pytest

import eventssl
from eventssl import EventSSLError
from tests import factories
from tests.training.hooks import call_after_step


def raise_runtime_error(_):
    raise RuntimeError("interrupted")


@pytest.mark.parametrize("linear", [False, True])
def test_resumed_run_does_not_score_clips_that_it_pseudo_labelled(pretrained_run, tmp_path, monkeypatch, linear):
    data = factories.write_split_dataset(tmp_path / "data", 3, 2)
    unlabelled = factories.write_class_directories(tmp_path / "source", 6, seed=7)
    (data / "unlabelled").mkdir()
    for path in unlabelled.rglob("*.bin"):
        shutil.copy(path, data / f"unlabelled/{path.parent.name}-{path.name}")
    if linear:
        assert eventssl.finetune(pretrained_run, data, "run", linear=True)["spread_over"] == 12
    else:
        with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="interrupted"):
            call_after_step(patch, 1, raise_runtime_error)
            eventssl.finetune(pretrained_run, data, "run")

    (data / "unlabelled/across-1.bin").rename(data / "test/across/moved.bin")
    result = eventssl.finetune(pretrained_run, data, "run", resume=True, set={"supervised.max_steps": 2})
    assert (result["tested"], result["linear"]) == (4, linear)
    assert any("test/across/moved.bin" in note for note in result["data"]["notes"])
    with pytest.raises(EventSSLError, match="trained on 1 of the 5 test recordings"):
        eventssl.knn("run", data)
