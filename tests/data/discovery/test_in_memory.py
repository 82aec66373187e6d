import numpy as np
import pandas as pd
import pytest
from tonic import transforms

import eventssl
from eventssl.data.dataset import load_dataset
from eventssl.data.settings import DataSettings
from tests import factories
from tests.data.dataset_helpers import load_all_frames, load_test_dataset

EVENTS = [factories.generate_events(2000, seed=index, kind=index) for index in range(4)]


class FakeTonicDataset(list):
    sensor_size = (34, 34, 2)
    transform = None

    def __getitem__(self, index):
        data, target = super().__getitem__(index)
        return self.transform(data) if self.transform else data, target


@pytest.mark.parametrize(
    ("build_item", "label"),
    [
        (lambda events: ((events, {"ts": np.arange(3)}, np.zeros((2, 34, 34))), np.zeros((20, 3))), None),
        (lambda events: ([np.arange(9), {"events_left": events, "ms_to_idx": np.arange(5)}], (None, {})), None),
        (lambda events: ({name: events[name] for name in "txyp"}, np.int64(3)), "3"),
        (lambda events: (events, np.eye(5)[2]), "2"),
    ],
)
def test_events_and_label_are_extracted_from_nested_items(pretrained_run, build_item, label):
    data = FakeTonicDataset(map(build_item, EVENTS))
    assert {recording.label for recording in load_dataset(data, DataSettings()).recordings} == {label}
    assert eventssl.read_frames(pretrained_run, data).equal(eventssl.read_frames(pretrained_run, EVENTS))


def test_event_array_gives_same_frames_as_its_file(classifier_run, two_class_dataset):
    path = two_class_dataset / "test/across/0.bin"
    for events in (eventssl.read_events(path), pd.DataFrame(eventssl.read_events(path))):
        assert eventssl.read_frames(classifier_run, events).equal(eventssl.read_frames(classifier_run, path))


@pytest.mark.parametrize("transform", [transforms.Denoise(filter_time=5000), transforms.Downsample(1, 0.5)])
def test_dataset_transform_is_applied_before_framing(transform):
    data = FakeTonicDataset((events, 0) for events in EVENTS)
    encoder = eventssl.build_encoder("small")
    data.transform = transform
    assert eventssl.read_frames(encoder, data).equal(
        eventssl.read_frames(encoder, [transform(events) for events in EVENTS])
    )


def test_tonic_dataset_gives_same_frames_as_its_directory(tmp_path, monkeypatch):
    from tonic.datasets import NMNIST

    factories.write_n_mnist(tmp_path / "NMNIST")
    monkeypatch.setattr(NMNIST, "_check_exists", lambda _: True)
    splits = {"test": NMNIST(str(tmp_path), train=False), "train": NMNIST(str(tmp_path))}
    assert (load_test_dataset(splits).name, load_test_dataset(splits).classes) == ("n-mnist", ["0", "1"])
    assert load_all_frames(splits).equal(load_all_frames(tmp_path))


def test_transformed_tonic_cifar10_dvs_keeps_official_split():
    data = type("CIFAR10DVS", (FakeTonicDataset,), {})((events, 0) for events in EVENTS[:2])
    data.transform = np.copy
    data.data = ["cat/cifar10_cat_5.aedat4", "cat/cifar10_cat_900.aedat4"]
    assert [recording.split for recording in load_test_dataset(data).recordings] == ["train", "test"]
