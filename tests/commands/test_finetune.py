import shutil

import pandas as pd
import pytest

import eventssl
from eventssl import EventSSLError
from tests.weights import assert_backbones_equal


def test_train_equals_finetune_from_random_weights(pretrained_run, two_class_dataset):
    trained = eventssl.train(two_class_dataset, "a", recipe="debug", labels=10)
    untrained = eventssl.load_encoder(pretrained_run).create_untrained_copy()
    options = {"recipe": "debug", "labels": 10, "set": ["supervised.spread=false"]}
    fine_tuned = eventssl.finetune(untrained, two_class_dataset, "b", **options)
    assert_backbones_equal("a", "b")
    assert trained["stress"]["clips"] == fine_tuned["stress"]["clips"] == 4
    probe = eventssl.finetune(untrained, two_class_dataset, linear=True, **options)
    probe_scores = fine_tuned["baselines"].pop("linear_probe")
    assert probe_scores == {key: probe[key] for key in probe_scores}
    assert fine_tuned["baselines"] == probe["baselines"]


def test_train_rejects_an_encoder_as_its_network(pretrained_run, two_class_dataset):
    with pytest.raises(EventSSLError, match="pass it as `like`"):
        eventssl.train(two_class_dataset, encoder=eventssl.load_encoder(pretrained_run))


def test_label_error_is_reported_unless_it_is_in_the_test_split(pretrained_run, two_class_dataset, tmp_path):
    data = shutil.copytree(two_class_dataset, tmp_path / "data")
    for split in ("train", "test"):
        (data / split / "across/3.bin").rename(data / split / "upright/odd.bin")
    for result in (eventssl.finetune(pretrained_run, data, "run"), eventssl.explore(pretrained_run, data)):
        assert [(row["file"], row["suggested"]) for row in result["suspects"]] == [("train/upright/odd.bin", "across")]
    assert pd.read_csv("run/suspects.csv")["label"].tolist() == ["upright"]


def test_real_datasets_work_in_pretrain_knn_finetune_and_export(real_data_directory):
    for name in ("n-cars", "digits8"):
        data = real_data_directory / name
        run = eventssl.pretrain(data, recipe="debug")["out"]
        knn_result = eventssl.knn(run, data)
        chance_accuracy = 1 / len(knn_result["data"]["classes"])
        assert min(knn_result["top1"], eventssl.finetune(run, data, linear=True)["top1"]) > chance_accuracy + 0.1
        assert eventssl.export(run, f"{name}.safetensors")["relative_error"] == 0
