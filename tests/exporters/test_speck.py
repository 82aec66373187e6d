"""The chip recipe, from pre-training to sinabs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import nir
import numpy as np
import pytest
import torch

import eventssl
from eventssl import EventSSLError
from eventssl.exporters import speck
from eventssl.kernels import SpeckIF
from tests import custom_layers

SHORT_RUN_SETTINGS = {
    "pretrain.max_steps": 3,
    "pretrain.batch_size": 16,
    "supervised.max_steps": 25,
    "supervised.batch_size": 16,
}


@pytest.fixture(scope="module")
def chip_encoder_run(two_class_dataset, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("chip")
    return eventssl.pretrain(two_class_dataset, output_directory, recipe="chip", set=SHORT_RUN_SETTINGS)["out"]


@pytest.fixture(scope="module")
def chip_classifier_run(two_class_dataset, chip_encoder_run, tmp_path_factory):
    settings = SHORT_RUN_SETTINGS | {"supervised.gentle": None}
    result = eventssl.finetune(chip_encoder_run, two_class_dataset, tmp_path_factory.mktemp("tuned"), set=settings)
    assert result["top1"] > 0.9
    return result["out"]


@pytest.fixture(scope="module")
def chip_models(two_class_dataset, chip_encoder_run, chip_classifier_run, tmp_path_factory):
    """Models by name, each with frames for it."""
    probe_run = eventssl.finetune(chip_encoder_run, two_class_dataset, tmp_path_factory.mktemp("probe"), linear=True)
    models = {
        "fine_tuned": eventssl.load_encoder(chip_classifier_run),
        "probe": eventssl.load_encoder(probe_run["out"]),
    }
    models["encoder"] = eventssl.load_encoder(chip_classifier_run)
    models["encoder"].set_head(None)
    frames = eventssl.read_frames(models["encoder"], two_class_dataset / "test")
    odd_map_frames = torch.poisson(torch.full((16, 8, 2, 20, 20), 0.4), torch.Generator().manual_seed(0))
    odd_map_encoder = build_chip_encoder(20, layers="16p 16p 16p", grid=1).calibrate([odd_map_frames])
    return {name: (model, frames) for name, model in models.items()} | {"odd_map": (odd_map_encoder, odd_map_frames)}


@pytest.fixture(scope="module")
def chip_export_directory(chip_models, two_class_dataset, tmp_path_factory):
    """The directory with NAME.nir and NAME.npy for each of `chip_models`."""
    directory = tmp_path_factory.mktemp("exports")
    for name, (model, frames) in chip_models.items():
        assert eventssl.export(model, directory / f"{name}.nir", data=two_class_dataset)["agreement"] == 1
        np.save(directory / f"{name}.npy", frames)
    return directory


@pytest.fixture(scope="module")
def sinabs_outputs(chip_export_directory):
    """The arrays that `in_sinabs.py` writes, for each of `chip_models`."""
    sinabs_directory = os.environ.get("EVENTSSL_TEST_SINABS")
    if not sinabs_directory:
        pytest.skip("needs sinabs in a separate directory: set EVENTSSL_TEST_SINABS, as .ci/run does")
    paths = list(chip_export_directory.glob("*.nir"))
    command = [sys.executable, Path(__file__).with_name("in_sinabs.py"), *paths]
    process = subprocess.run(command, env=os.environ | {"PYTHONPATH": sinabs_directory}, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr[-2000:]
    return {path.stem: dict(np.load(path.with_suffix(".npz"))) for path in paths}


def build_chip_encoder(size, **settings):
    framing = {"steps": 8, "size": size}
    return eventssl.build_encoder("small", framing, scaling="counts", neuron={"kind": "speck"}, **settings)


@pytest.mark.parametrize("name", ["fine_tuned", "probe"])
def test_export_has_int8_weights_and_no_bias(chip_export_directory, name):
    graph = nir.read(chip_export_directory / f"{name}.nir")
    nodes = [graph.nodes[node_name] for _, node_name in graph.edges]
    assert {type(node).__name__ for node in nodes} == {"Conv2d", "IF", "SumPool2d", "Flatten", "Affine", "Output"}
    for node in (node for node in nodes if hasattr(node, "weight")):
        assert np.array_equal(node.weight, node.weight.astype(np.int8))
        assert not node.bias.any()


def test_fine_tuning_on_few_labels_gives_no_bias(chip_encoder_run, two_class_dataset):
    settings = SHORT_RUN_SETTINGS | {"supervised.max_steps": 1}
    result = eventssl.finetune(chip_encoder_run, two_class_dataset, labels=8, set=settings)
    head = eventssl.load_encoder(result["out"]).head
    assert head.bias.abs().max() < 1e-3 * head.weight.abs().max()


def test_export_keeps_the_bias_of_a_stored_classifier_and_warns(capsys):
    frames = torch.poisson(torch.full((8, 8, 2, 8, 8), 0.4))
    model = custom_layers.attach_random_head(build_chip_encoder(8, layers="16p", grid=2).calibrate([frames]))
    model.head.bias.data = torch.tensor([0.0, 1, 2])
    speck.write_model(model, Path("m.nir"))
    assert "has a bias" in capsys.readouterr().err
    (affine,) = (node for node in nir.read("m.nir").nodes.values() if isinstance(node, nir.Affine))
    assert affine.bias.tolist() == pytest.approx([0, affine.bias[2] / 2, affine.bias.max()], abs=1)
    assert affine.bias.any()


@pytest.mark.parametrize("name", ["encoder", "odd_map"])
def test_sinabs_reproduces_encoder_spikes(chip_models, chip_export_directory, sinabs_outputs, name):
    model, frames = chip_models[name]
    expected = model(frames).detach().numpy()
    output_scale = json.loads(nir.read(chip_export_directory / f"{name}.nir").metadata["output_scale"])
    assert (expected > 0).mean() > 0.06
    for spike_counts in (sinabs_outputs[name]["as_read"], sinabs_outputs[name]["discretised"]):
        is_equal = (spike_counts * output_scale / 8 == expected).all(1)
        assert is_equal.sum() >= len(frames) - 2  # rounding may flip a spike


@pytest.mark.parametrize("name", ["fine_tuned", "probe"])
def test_sinabs_maps_classifier_to_cores_and_predicts_its_classes(chip_models, sinabs_outputs, name):
    model, frames = chip_models[name]
    assert len(set(sinabs_outputs[name]["cores"])) == 5
    assert sinabs_outputs[name]["discretised"].argmax(1).tolist() == model.classify(frames).argmax(1).tolist()


def test_failed_verification_of_an_encoder_does_not_blame_quantization(chip_models, monkeypatch):
    model, _ = chip_models["odd_map"]
    monkeypatch.setattr(speck, "load_export_runner", lambda path: lambda frames: 0.7 * model(frames))
    with pytest.raises(EventSSLError, match=r"by 30.0%.*so it was not kept$"):
        eventssl.export(model, "m.nir")


@pytest.mark.parametrize(
    ("layer_class", "name"),
    [*custom_layers.UNSUPPORTED_LAYERS, (custom_layers.PooledCurrentLayer, "its Convolution fits no core")],
)
def test_export_rejects_unsupported_layer_by_name(layer_class, name):
    encoder = build_chip_encoder(16, layers="16p 16", grid=2)
    encoder.body[1] = layer_class(16, 16, SpeckIF())
    with pytest.raises(EventSSLError, match=name):
        eventssl.export(encoder, "m.nir")


def test_chip_model_supports_step_and_analyze(chip_classifier_run, two_class_dataset):
    model = eventssl.load_encoder(chip_classifier_run).requires_grad_(False)
    frames = eventssl.read_frames(model, two_class_dataset / "test")
    state = None
    total = 0
    for frame in frames.unbind(1):
        features, state = model.step(frame, state)
        total += features
    torch.testing.assert_close(total / 8, model(frames))
    settings = {"analysis.hessian_steps": 5, "analysis.hessian_clips": 4}
    result = eventssl.analyze(chip_classifier_run, two_class_dataset, set=settings)
    assert all(layer["acs"] and not layer["macs"] for layer in result["layers"][1:])
