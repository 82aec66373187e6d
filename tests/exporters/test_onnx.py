import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import eventssl
from eventssl import EventSSLError
from eventssl.exporters.onnx import load_export_runner, write_model
from tests import custom_layers
from tests.exporters.helpers import FRAMES, SQUARE_FRAMES, assert_outputs_match


def test_export_has_dynamic_batch_size_and_class_names(model):
    eventssl.export(model, "m.onnx")
    assert_outputs_match(load_export_runner("m.onnx")(FRAMES), model.classify(FRAMES))
    assert load_export_runner("m.onnx")(FRAMES[:1]).shape == (1, 3)
    metadata = onnxruntime.InferenceSession("m.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["a", "b", "c"]
    assert b"site-packages" not in Path("m.onnx").read_bytes()


def test_stateful_export_steps_average_to_clip_features(causal_encoder):
    stack = causal_encoder.settings.stack
    session = onnxruntime.InferenceSession(eventssl.export(causal_encoder, "m.onnx", stateful=True)["out"])
    state = {entry.name: np.zeros((7, *entry.shape[1:]), np.float32) for entry in session.get_inputs()[1:]}
    assert list(state) == [f"membrane_{index}" for index in range(len(state))]
    output_names = ["features", *(f"next_{name}" for name in state)]
    total = 0
    for step in SQUARE_FRAMES.split(stack, 1):
        features, *membranes = session.run(output_names, {"frames": step.numpy(), **state})
        state = dict(zip(state, membranes, strict=True))
        total += features
    assert_outputs_match(torch.from_numpy(total * stack / 4), causal_encoder(SQUARE_FRAMES))


def test_int8_export_is_under_a_third_of_the_size(two_class_dataset):
    settings = {"encoder.layers": "32p 128p 256", "encoder.top": None}
    run = eventssl.train(two_class_dataset, recipe="debug", set=settings)["out"]
    float_result = eventssl.export(run, "a.onnx")
    int8_result = eventssl.export(run, "b.onnx", int8=True, stateful=True)
    assert Path("b.onnx").stat().st_size < 0.3 * Path("a.onnx").stat().st_size
    assert float_result["relative_error"] < int8_result["relative_error"] < 0.1
    assert int8_result["agreement"] == 1


def test_int8_export_keeps_the_weights_and_outputs_of_a_chip_model():
    settings = {"layers": "16p 16", "grid": 2, "scaling": "counts", "neuron": {"kind": "speck"}}
    encoder = eventssl.build_encoder("small", {"steps": 4, "size": 16}, **settings).calibrate([SQUARE_FRAMES])
    model = custom_layers.attach_random_head(encoder)
    write_model(model, Path("m.onnx"), stateful=True, int8=True)
    int8_shapes = [tensor.dims for tensor in onnx.load("m.onnx").graph.initializer if tensor.data_type == tensor.INT8]
    assert sorted(map(tuple, int8_shapes)) == [(16, 2, 3, 3), (16, 16, 3, 3)]
    assert_outputs_match(load_export_runner("m.onnx")(SQUARE_FRAMES), model.classify(SQUARE_FRAMES))


def test_stateful_export_converts_new_layer_from_its_lowering():
    model = custom_layers.build_classifier_with_new_layer()
    write_model(model, Path("m.onnx"), stateful=True)
    assert_outputs_match(load_export_runner("m.onnx")(custom_layers.FRAMES), model.classify(custom_layers.FRAMES))


def test_export_traces_forward_of_layer_with_unknown_operation():
    model = custom_layers.build_classifier_with_layer(custom_layers.BlockWithUnknownOperation)
    write_model(model, Path("m.onnx"))
    assert_outputs_match(load_export_runner("m.onnx")(custom_layers.FRAMES), model.classify(custom_layers.FRAMES))


@pytest.mark.parametrize(("layer_class", "name"), custom_layers.UNSUPPORTED_LAYERS)
def test_stateful_export_rejects_unsupported_layer_by_name(layer_class, name):
    with pytest.raises(EventSSLError, match=name):
        eventssl.export(custom_layers.build_classifier_with_layer(layer_class), "m.onnx", stateful=True)


def test_stateful_export_rejects_custom_neuron_by_name():
    class CustomLIF(eventssl.LIF):
        pass

    with pytest.raises(EventSSLError, match=r"built-in neurons.*CustomLIF"):
        eventssl.export(eventssl.build_encoder(eventssl.SpikingBackbone("16", CustomLIF)), "m.onnx", stateful=True)


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [("small", {"scaling": "relative"}, "uses the whole clip"), ("resnet34", {}, "built-in spiking network")],
)
def test_stateful_export_rejects_encoder_that_cannot_step(name, settings, cause):
    with pytest.raises(EventSSLError, match=cause):
        eventssl.export(eventssl.build_encoder(name, **settings), "m.onnx", stateful=True)
