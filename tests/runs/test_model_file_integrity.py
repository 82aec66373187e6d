"""A model file reproduces its run's features, and a file that is damaged or foreign is rejected."""

import json
import subprocess
import sys

import pytest
import safetensors
import safetensors.torch
import torch

import eventssl
from eventssl import EventSSLError, load_encoder
from tests import factories

FRAMES = torch.poisson(torch.full((4, 3, 2, 33, 35), 0.3), torch.Generator().manual_seed(0))


def test_export_reproduces_run_features_in_a_new_process(pretrained_run, two_class_dataset):
    eventssl.export(pretrained_run, "e.safetensors")
    torch.save(FRAMES, "frames.pt")
    script = (
        "import torch, eventssl; torch.save(eventssl.load_encoder('e.safetensors')(torch.load('frames.pt')), 'out.pt')"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert torch.load("out.pt").equal(load_encoder(pretrained_run)(FRAMES))
    assert two_class_dataset.name.encode() not in (pretrained_run / "encoder.safetensors").read_bytes()
    assert load_encoder("e.safetensors").framing == load_encoder(pretrained_run).framing


def test_load_encoder_names_the_cause_for_an_invalid_file(pretrained_run, tmp_path):
    factories.write_file(tmp_path / "truncated", (pretrained_run / "encoder.safetensors").read_bytes()[:-9])
    safetensors.torch.save_file({"w": FRAMES}, "foreign")
    safetensors.torch.save_file({"w": FRAMES}, "newer", {"eventssl": json.dumps({"format_version": 99})})
    for name, cause in {
        "truncated": "damaged",
        "foreign": "did not write",
        "newer": "version 99",
        "missing": "not exist",
        ".": "no encoder",
    }.items():
        with pytest.raises(EventSSLError, match=cause):
            load_encoder(name)


def test_load_encoder_rejects_wrong_checksum(pretrained_run, tmp_path):
    content = (pretrained_run / "encoder.safetensors").read_bytes()
    with_flipped_bit = content[:-900] + bytes([content[-900] ^ 1]) + content[-899:]
    for corrupt_content in (with_flipped_bit, content.replace(b"atan", b"rect")):
        with pytest.raises(EventSSLError, match=r"damaged.*checksum"):
            load_encoder(factories.write_file(tmp_path / "e.safetensors", corrupt_content))


def test_stored_encoder_with_an_unsupported_layer_option_loads():
    path = factories.STORED_DIRECTORY / "classifier.safetensors"
    with safetensors.safe_open(path, "pt") as file:
        metadata = json.loads(file.metadata()["eventssl"])
    metadata["encoder"]["layers"] += "g2"
    safetensors.torch.save_file(safetensors.torch.load_file(path), "e", {"eventssl": json.dumps(metadata)})
    assert load_encoder("e")(FRAMES).equal(load_encoder(path)(FRAMES))
