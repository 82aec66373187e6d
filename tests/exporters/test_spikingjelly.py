import pytest
from spikingjelly.activation_based import functional

import eventssl
from eventssl import EventSSLError
from tests import custom_layers
from tests.exporters.helpers import FRAMES, SQUARE_FRAMES, assert_outputs_match


def test_to_spikingjelly_matches_model_again_after_reset(model):
    network = eventssl.to_spikingjelly(model)
    for _ in range(2):
        assert_outputs_match(network(FRAMES.transpose(0, 1)).mean(0), model.classify(FRAMES))
        functional.reset_net(network)


def test_single_step_and_multi_step_modes_match_encoder(causal_encoder):
    stack = causal_encoder.settings.stack
    expected = causal_encoder(SQUARE_FRAMES)
    network = eventssl.to_spikingjelly(causal_encoder, step_mode="s")
    assert_outputs_match(sum(network(step) for step in SQUARE_FRAMES.split(stack, 1)) * stack / 4, expected)
    assert_outputs_match(eventssl.to_spikingjelly(causal_encoder)(SQUARE_FRAMES.transpose(0, 1)).mean(0), expected)
    with pytest.raises(EventSSLError, match=rf"\[B, {stack}, 2, H, W\]"):
        network(SQUARE_FRAMES)


def test_to_spikingjelly_converts_new_layer_from_its_lowering():
    model = custom_layers.build_classifier_with_new_layer()
    actual = eventssl.to_spikingjelly(model)(custom_layers.FRAMES.transpose(0, 1)).mean(0)
    assert_outputs_match(actual, model.classify(custom_layers.FRAMES))


@pytest.mark.parametrize(("layer_class", "name"), custom_layers.UNSUPPORTED_LAYERS)
def test_to_spikingjelly_rejects_unsupported_layer_by_name(layer_class, name):
    with pytest.raises(EventSSLError, match=name):
        eventssl.to_spikingjelly(custom_layers.build_classifier_with_layer(layer_class))


def test_to_spikingjelly_rejects_neuron_that_overrides_only_forward():
    encoder = eventssl.build_encoder(eventssl.SpikingBackbone("16", custom_layers.InvertedLIF))
    with pytest.raises(EventSSLError, match="InvertedLIF has no `reference`"):
        eventssl.to_spikingjelly(encoder)
