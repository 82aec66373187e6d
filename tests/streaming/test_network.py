"""The sparse path for one clip, compared with the torch network."""

import numpy as np
import pytest
import torch

import eventssl
from eventssl.kernels import use_kernel_backend
from eventssl.models.graph import LoweringError
from eventssl.models.readout import SCALINGS, stack_frames_as_channels
from eventssl.models.settings import EncoderSettings
from eventssl.streaming.network import SparseNetwork, prepare_sparse_input
from eventssl.streaming.predictor import ClipPredictor
from tests import custom_layers

FRAMES = torch.poisson(torch.full((9, 4, 2, 16, 16), 0.4), torch.Generator().manual_seed(0))


def assert_clips_match(actual, expected):
    """Rounding may flip a spike in one clip; the outputs [B, D] of the others must be equal."""
    assert ((actual - expected).abs().amax(1) < 1e-4).sum() >= len(expected) - 1


@pytest.mark.parametrize(
    "settings",
    [
        {"layers": "16p 32p 64", "grid": 3, "stack": 2},
        {"layers": "10 r10 r24s d20g2 7", "scaling": "relative"},
        {"layers": "16s 16p", "neuron": {"kind": "if"}},
        {"layers": "16p 32", "grid": 2, "scaling": "counts", "neuron": {"kind": "speck"}},
    ],
)
def test_sparse_logits_match_reference_backend(settings):
    model = eventssl.build_encoder("small", {"steps": 4, "size": 16}, **settings).calibrate([FRAMES])
    classifier = ClipPredictor(custom_layers.attach_random_head(model))
    assert classifier._sparse_model is not None
    actual = torch.from_numpy(np.stack([classifier.predict_clip(clip) for clip in FRAMES.numpy()]))
    with use_kernel_backend("reference"):
        expected = model.classify(FRAMES)
    assert expected.std(0).min() > 0.01
    assert_clips_match(actual[:, :3], expected)


def test_sparse_network_compiles_new_layer_from_its_lowering():
    model = custom_layers.build_classifier_with_new_layer()
    actual = np.stack(list(map(SparseNetwork(model), custom_layers.FRAMES.numpy())))
    expected = model(custom_layers.FRAMES)
    assert expected.std(0).max() > 0.01
    assert_clips_match(torch.from_numpy(actual), expected)


@pytest.mark.parametrize(("layer_class", "name"), custom_layers.UNSUPPORTED_LAYERS)
def test_sparse_network_rejects_unsupported_layer_by_name(layer_class, name):
    with pytest.raises(LoweringError, match=name):
        SparseNetwork(custom_layers.build_classifier_with_layer(layer_class))


def test_sparse_network_rejects_neuron_without_fused_kernel():
    with pytest.raises(LoweringError, match="neuron PSN"):
        SparseNetwork(eventssl.build_encoder("small", neuron={"kind": "psn"}))


@pytest.mark.parametrize("scaling", SCALINGS)
def test_sparse_input_equals_the_encoders_scaling(scaling):
    counts = FRAMES[0, :, :, :7, :9].clone()
    counts[1] = 0
    counts[2, 1, 3, 4] = 5000
    expected = stack_frames_as_channels(SCALINGS[scaling].scale_counts(counts[None]), 2)[0].permute(0, 2, 3, 1)
    actual = prepare_sparse_input(counts.numpy(), EncoderSettings(name="small", scaling=scaling, stack=2))
    np.testing.assert_allclose(actual, np.pad(expected, [(0, 0)] * 3 + [(0, 12)]), rtol=1e-5)
