import numpy as np
import pytest

import eventssl
from eventssl.tasks import label_subset
from tests import factories
from tests.weights import assert_backbones_equal


def test_linear_probe_leaves_the_backbone_unchanged(pretrained_run, classifier_run):
    assert_backbones_equal(classifier_run, pretrained_run)


@pytest.mark.parametrize("linear", [True, False])
def test_one_long_recording_per_class_gives_calibrated_windows(long_recordings, tmp_path, monkeypatch, linear):
    monkeypatch.setattr(label_subset, "_FEW_LABELS_PER_CLASS", 5)
    for seed, split in enumerate(["train", "test"]):
        for kind, label in enumerate(["across", "upright"]):
            clips = [(factories.generate_events(900, seed=[seed, kind, i], kind=kind), label) for i in range(10)]
            factories.write_concatenated_recording(tmp_path / f"data/{split}/{label}/take.dat", clips, gap_us=0)
    result = eventssl.finetune(long_recordings[2]["out"], "data", linear=linear, set=["data.val_fraction=0"])
    assert (result["labels"], result["calibrated"]) == (2, True)
    assert np.sum(result["confusion"]) == 2
    if linear:
        windows = eventssl.predict(result["out"], "data/test/upright")["predictions"]
        assert np.mean([row["probabilities"]["upright"] for row in windows]) > 0.9
