import numpy as np
import pytest

from eventssl.data.event_ranges import compute_range_overlap_mask
from eventssl.data.provenance import TrainingProvenance
from tests.data.target_helpers import prepare_targets, write_dot_dataset, write_noise_files, write_table


def get_splits_by_file(prepared):
    splits = {}
    for recording in prepared.recordings:
        splits.setdefault(recording.file_name, set()).add(recording.split)
    return splits


def test_instants_are_split_by_file_as_pretraining_splits_them(tmp_path):
    write_dot_dataset(tmp_path, 10)
    splits = get_splits_by_file(prepare_targets(tmp_path, split=True))
    assert sorted(split for file_splits in splits.values() for split in file_splits) == ["test"] * 2 + ["train"] * 7 + [
        "val"
    ]
    assert get_splits_by_file(prepare_targets(tmp_path, split=True, labelled_only=False)) == splits


@pytest.mark.parametrize("is_labelled_later", [False, True])
def test_single_file_is_split_in_time_and_its_test_events_are_not_pretrained_on(tmp_path, is_labelled_later):
    write_noise_files(tmp_path, ["a.dat"], length_us=5_000_000)
    write_table(tmp_path, "file,t_ms,x,y", [("a.dat", time_ms, 3, 4) for time_ms in range(100, 4900, 20)])
    settings = {"label_file": "none"} if is_labelled_later else {}
    pretraining = prepare_targets(tmp_path, {"window_ms": 100}, split=True, labelled_only=False, **settings)
    pretraining = pretraining.with_holdout(pretraining.settings, np.empty((0, 3), np.int64))
    trained_ranges = pretraining.clips.select_recordings(pretraining.get_recording_indices("train")).event_ranges
    provenance = TrainingProvenance([pretraining.provenance], trained_ranges, pretraining.get_holdout_ranges())

    prepared = prepare_targets(tmp_path, provenance=provenance, split=True)
    train_ranges, test_ranges = (prepared.event_ranges[prepared.get_split_mask(split)] for split in ("train", "test"))
    assert len(test_ranges) == pytest.approx(48, abs=8) and len(train_ranges) > 140
    assert test_ranges[:, 1].min() - train_ranges[:, 2].max() >= 100_000
    assert not compute_range_overlap_mask(test_ranges, trained_ranges).any()


def test_anomalies_are_tested_and_never_trained_on(tmp_path):
    write_noise_files(tmp_path, [f"good/{index}.dat" for index in range(10)] + ["crack/0.dat", "dent/0.dat"])
    prepared = prepare_targets(tmp_path, split=True, task="anomaly")
    assert sorted(prepared.targets[prepared.get_recording_indices("test")]) == [0, 0, 1, 1]
    assert prepared.targets[prepared.get_recording_indices("train", "val")].tolist() == [0] * 8


def test_declared_training_anomalies_are_left_out(tmp_path):
    write_noise_files(tmp_path, [f"{split}/{digit}/0.dat" for split in ("train", "test") for digit in (3, 4)])
    prepared = prepare_targets(tmp_path, split=True, normal_classes=3)
    assert [prepared.recordings[index].name for index in prepared.get_recording_indices("train", "val")] == [
        "train/3/0.dat"
    ]
    assert prepared.targets[prepared.get_recording_indices("test")].tolist() == [0, 1]


def test_model_records_the_normal_class_that_the_training_split_shows(tmp_path):
    write_noise_files(tmp_path, ["train/3/0.dat", "test/3/1.dat", "test/4/0.dat"])
    assert prepare_targets(tmp_path, split=True, task="anomaly").provenance.settings.normal_classes == ("3",)
