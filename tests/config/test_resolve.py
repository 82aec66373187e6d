import shutil

import pytest

import eventssl
from eventssl import EventSSLError
from eventssl.config import recipe as recipe_module
from eventssl.config.resolve import resolve_config
from tests import factories


@pytest.mark.parametrize("name", ["debug", "custom.yaml"])
def test_run_resumes_after_its_shipped_recipe_has_changed(two_class_dataset, tmp_path, monkeypatch, name):
    factories.write_file(tmp_path / "custom.yaml", "base: debug\npretrain: {lr: 0.01}")
    eventssl.pretrain(two_class_dataset, "run", recipe=name, set={"pretrain.max_steps": 2})
    monkeypatch.setattr(
        recipe_module,
        "SHIPPED_RECIPE_DIRECTORY",
        shutil.copytree(recipe_module.SHIPPED_RECIPE_DIRECTORY, tmp_path / "newer"),
    )
    factories.write_file(tmp_path / "newer/debug.yaml", "base: cpu")
    assert (
        eventssl.pretrain(two_class_dataset, "run", recipe=name, resume=True, set={"pretrain.max_steps": 3})["steps"]
        == 3
    )
    with pytest.raises(EventSSLError, match="cannot resume"):
        eventssl.pretrain(two_class_dataset, "run", recipe="cpu", resume=True)


def test_task_defaults_leave_user_settings_and_budget_unchanged():
    defaults = {"framing.size": 80, "framing.window_ms": 50, "supervised.epochs": 7}
    recipe = resolve_config({"recipe": "cpu", "size": 32, "minutes": 3}, "supervised").with_defaults(defaults)
    assert (recipe.framing.size, recipe.framing.window_ms) == ((32, 32), 50)
    assert (recipe.supervised.epochs, recipe.supervised.minutes) == (None, 3)


def test_window_of_the_encoder_is_announced_and_zero_takes_clips_whole(long_recordings, two_class_dataset, capsys):
    encoder = long_recordings[2]["out"]
    assert eventssl.embed(encoder, two_class_dataset, "windows.npz")["data"]["windows"]["window_ms"] == 100
    assert "Windows are 100 ms long, as in the encoder" in capsys.readouterr().err
    assert eventssl.embed(encoder, two_class_dataset, "whole.npz", window_ms=0)["data"]["windows"] is None
    assert "Windows are" not in capsys.readouterr().err
