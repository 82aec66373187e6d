from pathlib import Path

import nir
import pytest
import torch

import eventssl
from eventssl import EventSSLError
from eventssl.exporters.nir import load_export_runner, write_model
from eventssl.models.layers import LayerSequence, ResidualAdd
from tests import custom_layers
from tests.exporters.helpers import FRAMES, SQUARE_FRAMES, assert_outputs_match, build_calibrated_encoder


def run_imported_network(network, model, frames=FRAMES, keeps_state=False):
    """Return the mean of an imported network's outputs over the steps of `frames`."""
    state = None
    outputs = []
    for step in model.scaled(frames).unflatten(1, (-1, model.settings.stack)).flatten(2, 3).unbind(1):
        output, state = network(step) if keeps_state else network(step, state)
        outputs.append(output)
    return torch.stack(outputs).mean(0)


def test_export_runs_in_spikingjelly(model):
    eventssl.export(model, "m.nir")
    eventssl.export(model, "e.nir", encoder_only=True)
    assert_outputs_match(load_export_runner("m.nir")(FRAMES), model.classify(FRAMES))
    assert_outputs_match(load_export_runner("e.nir")(FRAMES), model(FRAMES))


def test_export_runs_in_snntorch_and_norse(model):
    import norse.torch
    from snntorch.import_nir import import_from_nir

    eventssl.export(model, "m.nir")
    expected = model.classify(FRAMES)
    assert_outputs_match(run_imported_network(import_from_nir(nir.read("m.nir")), model, keeps_state=True), expected)
    assert_outputs_match(run_imported_network(norse.torch.from_nir(nir.read("m.nir"), dt=1e-4), model), expected)


@pytest.mark.parametrize(
    ("width", "height", "settings"),
    [
        (22, 15, {"layers": "16 r32s r32 r48s"}),
        (16, 16, {"layers": "16 sew16 sew32s sew32 sew32 sew48s"}),
        (16, 16, {"layers": "16p r32", "neuron": {"kind": "if"}}),
        (16, 16, {"layers": "16p d16g2 r32"}),
        (16, 24, {"layers": "16p 16"}),
        (4, 16, {"layers": "16p 16", "grid": 2}),
    ],
)
def test_residual_networks_and_portrait_frames_run_in_norse_and_spikingjelly(width, height, settings):
    import norse.torch

    frames = torch.poisson(torch.full((5, 4, 2, height, width), 0.4))
    encoder = eventssl.build_encoder("small", {"steps": 4, "size": f"{width}x{height}"}, **settings).calibrate([frames])
    expected = encoder(frames)
    assert expected.std(0).max() > 0.01
    write_model(encoder, Path("m.nir"))
    norse_network = norse.torch.from_nir(nir.read("m.nir"), dt=1e-4)
    assert_outputs_match(run_imported_network(norse_network, encoder, frames), expected)
    assert_outputs_match(load_export_runner("m.nir")(frames), expected)


@pytest.mark.parametrize(
    "settings",
    [
        {"layers": "16p 16", "neuron": {"kind": "if"}},
        {"layers": "16p 16p", "grid": 2, "scaling": "counts", "neuron": {"kind": "speck"}},
    ],
)
def test_export_of_neurons_without_leak_is_accurate(settings):
    encoder = eventssl.build_encoder("small", {"steps": 4, "size": 16}, **settings).calibrate([SQUARE_FRAMES])
    assert eventssl.export(encoder, "m.nir")["relative_error"] < 0.01


def test_export_converts_new_layer_from_its_lowering():
    model = custom_layers.build_classifier_with_new_layer()
    eventssl.export(model, "m.nir")
    assert_outputs_match(load_export_runner("m.nir")(custom_layers.FRAMES), model.classify(custom_layers.FRAMES))


@pytest.mark.parametrize(
    ("layer_class", "name"),
    [*custom_layers.UNSUPPORTED_LAYERS, (lambda *_: ResidualAdd(LayerSequence()), "sum of a signal with itself")],
)
def test_export_rejects_unsupported_layer_by_name(layer_class, name):
    with pytest.raises(EventSSLError, match=name):
        eventssl.export(custom_layers.build_classifier_with_layer(layer_class), "m.nir")


def test_export_rejects_inexpressible_network_and_leaves_no_file():
    for encoder, cause in [
        (eventssl.build_encoder("resnet34"), "resnet34"),
        (build_calibrated_encoder(grid=2), "adaptive pooling"),
    ]:
        with pytest.raises(EventSSLError, match=cause):
            eventssl.export(encoder, "m.nir")
    assert not list(Path().iterdir())


def test_export_rejects_neuron_that_overrides_only_forward():
    encoder = eventssl.build_encoder(eventssl.SpikingBackbone("16", custom_layers.InvertedLIF))
    with pytest.raises(EventSSLError, match="InvertedLIF has no `reference`"):
        eventssl.export(encoder, "m.nir")
