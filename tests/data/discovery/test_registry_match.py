import numpy as np
import pytest
import scipy.io

import eventssl
from eventssl.data.discovery.discover import discover_dataset
from eventssl.data.settings import DataSettings
from tests import factories
from tests.data.dataset_helpers import load_all_frames, load_test_dataset
from tests.factories import write_file


@pytest.mark.parametrize(
    ("write_dataset", "name", "count_text"),
    [
        (factories.write_cifar10_dvs, "cifar10-dvs", "10 of 9,000"),
        (factories.write_n_caltech101, "n-caltech101", "20 of 8,709"),
        (factories.write_n_cars, "n-cars", "12 of 8,607"),
        (factories.write_n_mnist, "n-mnist", "12 of 60,000"),
    ],
)
def test_public_dataset_is_detected_and_reported_incomplete(tmp_path, write_dataset, name, count_text):
    write_dataset(tmp_path / "extract")
    dataset = load_test_dataset(tmp_path)
    assert dataset.name == name
    assert len(dataset.classes) == 2
    assert count_text in dataset.annotations.notes[0]
    assert ("flip" in dataset.manifest.invariant_to) == (name != "n-mnist")


def test_real_datasets_have_expected_kind(real_data_directory):
    assert [
        load_test_dataset(real_data_directory / name).manifest.kind for name in ("n-cars", "n-mnist", "digits8")
    ] == [
        "n-cars (original)",
        "n-mnist (original)",
        None,
    ]


def test_cifar10_dvs_spikingjelly_variant_gives_original_frames(tmp_path):
    from spikingjelly.datasets.cifar10_dvs import CIFAR10DVS

    factories.write_cifar10_dvs(tmp_path / "extract")
    (tmp_path / "events_np").mkdir()
    CIFAR10DVS.create_raw_from_extracted(tmp_path / "extract", tmp_path / "events_np")
    write_file(tmp_path / "frames_number_10_split_by_number/cat/cifar10_cat_0.npz", b"frames")
    assert load_test_dataset(tmp_path / "events_np").manifest.kind == "cifar10-dvs (spikingjelly)"
    assert (load_test_dataset(tmp_path).manifest.kind, len(load_test_dataset(tmp_path).recordings)) == (
        "cifar10-dvs (original)",
        12,
    )
    assert load_all_frames(tmp_path / "events_np").equal(load_all_frames(tmp_path / "extract"))


def test_cifar10_dvs_tonic_variant_is_detected(tmp_path):
    factories.write_aedat4(factories.generate_events(), tmp_path / "CIFAR10DVS/cat/cifar10_cat_5.aedat4")
    assert load_test_dataset(tmp_path).manifest.kind == "cifar10-dvs (tonic)"


def test_file_sensor_and_unknown_classes_override_registry(tmp_path):
    factories.write_aedat4(factories.generate_events(), tmp_path / "a/cat/cifar10_cat_5.aedat4", (346, 260))
    assert eventssl.inspect("a")["sensor"] == (346, 260)
    write_file(tmp_path / "b/mug/image_0001.bin", factories.encode_atis(factories.generate_events()))
    assert eventssl.inspect("b")["data"]["kind"] is None


def test_dvs_gesture_original_is_preferred_to_its_extracted_gestures(tmp_path):
    original = write_file(tmp_path / "extract/user24_led.aedat", b"")
    extracted = [write_file(tmp_path / f"events_np/test/{label}/user24_led_0.npz", b"") for label in range(11)]
    manifest = discover_dataset(tmp_path, DataSettings())
    assert (manifest.kind, manifest.sources) == ("dvs-gesture (original)", (original.as_posix(),))
    assert set(manifest.inventory.skipped) == {path.as_posix() for path in extracted}


@pytest.mark.parametrize(
    ("linked_test_id", "split", "expected_test_id"), [(0, "tebn", 0), (0, "tet", 900), (500, "tet", 500)]
)
def test_cifar10_dvs_links_in_split_directories_count_once(tmp_path, linked_test_id, split, expected_test_id):
    names = {index: [f"{label}/cifar10_{label}_{index}.npz" for label in ("cat", "truck")] for index in (0, 500, 900)}
    for index, paths in names.items():
        for path in paths:
            link = tmp_path / "d" / ("test" if index == linked_test_id else "train") / path
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(write_file(tmp_path / "d" / path, path))
    recordings = load_test_dataset(tmp_path / "d", split=split).recordings
    assert len(recordings) == 6
    assert [recording.name for recording in recordings if recording.split == "test"] == names[expected_test_id]


def test_poker_dvs_has_tonics_classes_splits_and_events(tmp_path):
    from tonic.datasets import POKERDVS

    events = factories.generate_events(width=35, height=35)
    for split in ("train", "test"):
        for label in POKERDVS.classes:
            rows = np.column_stack([events[name] for name in POKERDVS.ordering]).astype(np.uint64)
            factories.write_npy(tmp_path / f"d/pips_{split}/{label}/0.npy", rows)
    dataset = load_test_dataset(tmp_path / "d")
    assert (dataset.name, dataset.classes) == ("poker-dvs", sorted(POKERDVS.classes))
    assert [recording.split for recording in dataset.recordings] == ["test"] * 4 + ["train"] * 4
    assert dataset.manifest.geometry.sensor == POKERDVS.sensor_size[:2]
    assert dataset.manifest.reading.columns == "".join(POKERDVS.ordering)


def test_asl_dvs_original_gives_the_frames_of_spikingjellys_copy(tmp_path):
    from spikingjelly.datasets.asl_dvs import ASLDVS

    for seed, label in enumerate("ay"):
        events = factories.generate_events(width=200, height=150, seed=seed)
        columns = {"x": events["x"], "y": events["y"], "ts": events["t"], "pol": events["p"]}
        path = write_file(tmp_path / f"extract/{label}/{label}_0001.mat", b"")
        scipy.io.savemat(path, {name: values[:, None] for name, values in columns.items()})
    (tmp_path / "events_np").mkdir()
    ASLDVS.create_raw_from_extracted(tmp_path / "extract", tmp_path / "events_np")
    dataset = load_test_dataset(tmp_path)
    assert (dataset.manifest.kind, dataset.classes) == ("asl-dvs (original)", ["a", "y"])
    assert load_test_dataset(tmp_path / "events_np").manifest.kind == "asl-dvs (spikingjelly)"
    assert load_all_frames(tmp_path / "events_np").equal(load_all_frames(tmp_path / "extract"))
    assert dataset.manifest.geometry.map_box_to_sensor((0, 0, 10, 20)) == (230, 160, 10, 20)
