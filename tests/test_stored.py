"""What users have stored must keep opening. Never regenerate a directory of `stored`: add one for each new version.

`v1` was written by commit 282185e, and `v2` by 96fb547. The interrupted runs were stopped after 3 of their 10 steps.
"""

import json
import shutil
from pathlib import Path

import pytest
import torch

import eventssl

STORED_ROOT = Path(__file__).parent / "stored"
FRAMES = (torch.arange(2 * 2 * 2 * 16 * 16) ** 2 % 11 // 8).view(2, 2, 2, 16, 16)
VERSIONS = ["v1", "v2"]


def read_expected(version, name):
    return json.loads((STORED_ROOT / version / f"{name}.json").read_text())


@pytest.mark.parametrize("version", VERSIONS)
def test_stored_classifier_gives_its_stored_logits(version):
    model = eventssl.load_encoder(STORED_ROOT / version / "classifier.safetensors")
    assert torch.allclose(model.classify(FRAMES), torch.tensor(read_expected(version, "logits")), atol=0.02)
    assert model.classes == ["across", "upright"]


def test_stored_encoder_gives_its_stored_whitened_features():
    features = eventssl.load_encoder(STORED_ROOT / "v2/run")(FRAMES)
    assert torch.allclose(features, torch.tensor(read_expected("v2", "features")), atol=0.02)


def test_stored_classifier_gives_its_stored_predictions(two_class_dataset):
    rows = eventssl.predict(STORED_ROOT / "v2/classifier.safetensors", two_class_dataset / "test")["predictions"]
    for row, expected in zip(rows, read_expected("v2", "predictions"), strict=True):
        assert {key: row[key] for key in expected} == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("version", VERSIONS)
def test_stored_run_is_compared_and_keeps_its_provenance(version):
    shutil.copytree(STORED_ROOT / version / "run", "run")
    assert eventssl.compare(["run"])["rows"][0]["kind"] == "validation kNN"
    assert eventssl.load_encoder("run").seen.shape == (36, 3)


def test_finished_run_resumes_with_a_larger_budget(two_class_dataset):
    shutil.copytree(STORED_ROOT / "v1/run", "run")
    result = eventssl.pretrain(two_class_dataset, "run", resume=True, epochs=3)
    assert (result["steps"], result["epochs"]) == (6, pytest.approx(3))


@pytest.mark.parametrize("command", ["pretrain", "finetune"])
@pytest.mark.parametrize("version", VERSIONS)
def test_interrupted_run_resumes_from_its_checkpoint(version, command, two_class_dataset, capsys):
    shutil.copytree(STORED_ROOT / version / f"interrupted-{command}", "resumed")
    encoder = [STORED_ROOT / version / "run"] if command == "finetune" else []
    result = getattr(eventssl, command)(*encoder, two_class_dataset, "resumed", resume=True)
    assert "Resuming from step 3" in capsys.readouterr().err
    assert result["steps"] == 10
    assert eventssl.load_encoder("resumed")(FRAMES).isfinite().all()
