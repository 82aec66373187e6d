"""The splits and baselines by which `knn` and the linear probe score frozen features."""

import numpy as np
import pytest

import eventssl
from eventssl import EventSSLError
from tests import factories


def test_knn_reports_both_baselines(pretrained_run, two_class_dataset):
    result = eventssl.knn(pretrained_run, two_class_dataset)
    assert result["tested"] == 16
    assert set(result["baselines"]) == {"untrained", "raw_frames"}
    assert result["baselines"]["raw_frames"]["top1"] > 0.9
    assert result["top1"] == np.trace(result["confusion"]) / 16 == result["by_k"][str(result["k"])]


def test_small_dataset_is_cross_validated_on_unseen_recordings(pretrained_run, tmp_path):
    data = factories.write_class_directories(tmp_path / "data", 15, seed=8)
    for result in (eventssl.knn(pretrained_run, data), eventssl.finetune(pretrained_run, data, linear=True)):
        assert (result["split"]["name"], result["tested"]) == ("cross-validation", 30)
    pretraining = eventssl.pretrain(data, recipe="debug", set={"data.split_seed": 5})
    assert eventssl.knn(pretraining["out"], data)["tested"] == 30 - pretraining["clips"] == 8


def test_class_with_only_test_recordings_is_rejected(pretrained_run, tmp_path):
    (factories.write_split_dataset(tmp_path / "data", 3, 1) / "test/across").rename("data/test/diagonal")
    with pytest.raises(EventSSLError, match="'diagonal' has test recordings but none to train on"):
        eventssl.knn(pretrained_run, "data")


def test_knn_without_labels_finds_a_duplicate(pretrained_run, tmp_path):
    for index in range(9):
        events = factories.generate_events(seed=index % 8, kind=index)
        factories.write_file(tmp_path / f"flat/{index}.bin", factories.encode_atis(events))
    result = eventssl.knn(pretrained_run, "flat")
    assert [result["near_duplicates"][0][side] for side in "ab"] == ["0.bin", "8.bin"]
    assert "top1" not in result
    assert round(result["retrieval"] * 9, 6).is_integer()


def test_untrained_baseline_uses_its_best_readout(tmp_path):
    """The classes differ only in position, which the encoder's global average hides."""
    for label in range(4):
        for index in range(30):
            events = factories.generate_events(200, 8, 8, seed=[label, index])
            events["x"] += 8 + 8 * (label % 2)
            events["y"] += 8 + 8 * (label // 2)
            factories.write_npy(tmp_path / f"data/{'test' if index < 10 else 'train'}/{label}/{index}.npy", events)
    encoder = eventssl.build_encoder("small", {"steps": 2, "size": 32, "sensor": 32}, layers="16p 16")
    for result in (eventssl.knn(encoder, "data"), eventssl.finetune(encoder, "data", linear=True)):
        baselines = result["baselines"]
        assert result["top1"] < 0.6
        assert min(baselines["untrained"]["top1"], baselines["raw_frames"]["top1"]) > 0.95
        assert not baselines["untrained"]["readout"].endswith("1x1 grid")
