import shutil

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch.utils.data import DataLoader

import eventssl
from tests import factories


@pytest.mark.parametrize("linear", [True, False])
def test_random_labels_give_low_confidence(pretrained_run, tmp_path, linear):
    names = [
        f"{split}/{label}/{index}.dat"
        for split, count in (("train", 100), ("test", 30))
        for label in "ab"
        for index in range(count)
    ]
    data = factories.write_recordings(tmp_path / "data", names)
    model = eventssl.finetune(pretrained_run, data, linear=linear, set=["supervised.lr=0.3"])["out"]
    assert np.mean([row["probability"] for row in eventssl.predict(model, data / "test")["predictions"]]) < 0.72


def test_temperature_and_ood_threshold_do_not_depend_on_test_data(
    pretrained_run, classifier_run, two_class_dataset, tmp_path
):
    shutil.copytree(two_class_dataset / "train", "data/train")
    factories.write_class_directories(tmp_path / "data/test", 3, seed=77)
    expected = eventssl.load_encoder(classifier_run)
    actual = eventssl.load_encoder(eventssl.finetune(pretrained_run, "data", linear=True)["out"])
    assert_close(actual.state_dict(), expected.state_dict())
    assert actual.provenance.activity == expected.provenance.activity


def test_mixtures_of_two_classes_fall_below_the_stored_min_probability(pretrained_run, tmp_path):
    data = factories.write_split_dataset(tmp_path / "data", train=40, test=20)
    model = eventssl.load_encoder(eventssl.finetune(pretrained_run, data, linear=True, labels=20)["out"])
    frames, labels = next(iter(DataLoader(eventssl.Clips(data, model, "test"), batch_size=40)))
    features = model(frames)
    class_means = [features[labels == label].mean(0) for label in (0, 1)]

    def compute_uncertain_fraction(features):
        return (model.head(features).softmax(1).amax(1) < model.head.settings.min_probability).float().mean()

    assert compute_uncertain_fraction(features) <= 0.1
    mixtures = torch.lerp(*class_means, torch.linspace(0, 1, 1000)[:, None])
    assert 0 < compute_uncertain_fraction(mixtures) < 0.5
