import numpy as np
import pytest

from eventssl.data.dataset import load_dataset
from eventssl.data.settings import DataSettings
from tests import factories
from tests.data.dataset_helpers import load_all_frames, load_test_dataset
from tests.factories import write_file


@pytest.mark.parametrize(("split", "ids"), [("tet", {"900"}), ("tebn", {"0", "1"})])
def test_cifar10_dvs_split_setting_selects_test_ids(tmp_path, split, ids):
    test_names = [
        recording.name
        for recording in load_test_dataset(factories.write_cifar10_dvs(tmp_path), split=split).recordings
        if recording.split == "test"
    ]
    assert {name.split("_")[-1].removesuffix(".aedat") for name in test_names} == ids


def test_dvs_gesture_variants_give_equal_annotations_and_frames(tmp_path):
    events = factories.generate_events(2000, 128, 128, 4_000_000)
    events["t"] += 7_000_000
    gesture = events[(events["t"] >= 8_000_000) & (events["t"] < 9_000_000)]
    write_file(tmp_path / "a/DvsGesture/user24_led.aedat", factories.encode_aedat3(events))
    write_file(
        tmp_path / "a/DvsGesture/user24_led_labels.csv", "class,startTime_usec,endTime_usec\r\n3,8000000,9000000\r\n"
    )
    write_file(tmp_path / "a/DvsGesture/trials_to_test.txt", "user24_led.aedat\n")
    np.save(
        write_file(tmp_path / "b/ibmGestureTest/user24_led/2.npy", b""),
        np.stack([gesture["x"], gesture["y"], gesture["p"], gesture["t"] / 1000], 1),
    )
    np.savez(
        write_file(tmp_path / "c/events_np/test/2/user24_led_0.npz", b""), **{name: gesture[name] for name in "txyp"}
    )
    for variant in "abc":
        assert [
            (recording.label, recording.split, recording.group)
            for recording in load_test_dataset(tmp_path / variant).recordings
        ] == [("left_hand_wave", "test", "24")]
        assert load_all_frames(tmp_path / variant, by="count", size=32).equal(
            load_all_frames(tmp_path / "a", by="count", size=32)
        )


def test_split_directories_override_official_split(tmp_path):
    factories.write_cifar10_dvs(tmp_path / "train", ids=(900, 901), count=50)
    factories.write_cifar10_dvs(tmp_path / "test", ids=(5, 900), count=60)
    dataset = load_dataset(tmp_path, DataSettings())
    assert dataset.manifest.kind == "cifar10-dvs (original)"
    assert [recording.split for recording in dataset.recordings] == [
        recording.source.split("/")[-3] for recording in dataset.recordings
    ]
    assert len({recording.name for recording in dataset.recordings}) == 8
