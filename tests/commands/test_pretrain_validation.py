"""`pretrain` reports metrics on validation data, and learns from neither labels nor test data."""

import shutil

import pandas as pd
import pytest

import eventssl
from eventssl import EventSSLError
from tests import factories
from tests.weights import assert_backbones_equal


def test_pretraining_depends_on_neither_labels_nor_test_data(two_class_dataset, tmp_path):
    shutil.copytree(two_class_dataset / "train", "data/train")
    (tmp_path / "data/train/upright").rename("data/train/across/z")  # One class, with the files in the same order.
    factories.write_file(tmp_path / "data/test/across/0.bin", b"damaged")
    for data, out in ((two_class_dataset, "a"), ("data", "b")):
        eventssl.pretrain(data, out, recipe="debug", set={"data.val_fraction": 0})
    assert_backbones_equal("a", "b")


def test_pretraining_logs_collapse_metrics_and_knn_score(pretrained_run):
    metrics = pd.read_csv(pretrained_run / "metrics.csv")
    assert metrics[["loss", "spread", "rank", "firing_rate", "val_knn"]].iloc[-1].notna().all()
    assert list((pretrained_run / "tensorboard").glob("events.*"))


def test_test_data_seen_in_pretraining_is_rejected_unless_held_out(two_class_dataset, tmp_path):
    for index, path in enumerate(two_class_dataset.rglob("*.bin")):
        factories.write_file(tmp_path / f"pool/{index}.bin", path.read_bytes())
    leaking_run = eventssl.pretrain("pool", recipe="debug", set=["data.reserve_fraction=0"])["out"]
    eventssl.export(leaking_run, "leaking.safetensors")
    for command in (eventssl.knn, eventssl.finetune):
        with pytest.raises(EventSSLError, match=r"(?s)16 of the 16 test recordings.*holdout"):
            command("leaking.safetensors", two_class_dataset)
    result = eventssl.pretrain("pool", holdout=two_class_dataset, recipe="debug")
    assert result["clips"] == 40
    assert eventssl.knn(result["out"], two_class_dataset)["tested"] == 16
