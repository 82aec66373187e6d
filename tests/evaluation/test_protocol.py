import shutil

import eventssl
from tests import factories


def test_class_without_test_recordings_is_named(pretrained_run, two_class_dataset, tmp_path):
    data = shutil.copytree(two_class_dataset, tmp_path / "data")
    factories.write_class_directories(tmp_path / "source", 2, seed=7).joinpath("across").rename(data / "train/rare")
    result = eventssl.finetune(pretrained_run, data, linear=True)
    assert result["split"]["untested_classes"] == ["rare"]
    assert "says nothing about rare" in result._repr_html_()
