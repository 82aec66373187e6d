"""The stepwise, spikingjelly, sparse and stateful ONNX paths compute the same network."""

import pytest
import torch
from spikingjelly.activation_based import functional
from torch.testing import assert_close

import eventssl
from eventssl import EventSSLError
from eventssl.kernels.neuron import get_neuron_parameters
from eventssl.streaming.network import SparseNetwork


@pytest.mark.parametrize("kind", ["lif", "plif"])
@pytest.mark.parametrize("layers", ["stem16 sew16 sew24s", "patch8 embed24 qk24h2 ssa24h3"])
def test_stepwise_spikingjelly_and_sparse_paths_match_forward(layers, kind):
    frames = torch.rand(6, 3, 2, 13, 20).mul(3).floor()
    encoder = eventssl.build_encoder("small", {"steps": 3}, layers=layers, neuron={"kind": kind}).calibrate([frames])
    for weight in get_neuron_parameters(encoder):
        weight.data.normal_()
    expected = encoder(frames).detach()
    state = None
    steps = []
    for frame in frames.unbind(1):
        features, state = encoder.step(frame, state)
        steps.append(features)
    single_step = eventssl.to_spikingjelly(encoder, "s")
    sparse = SparseNetwork(encoder)
    assert_close(torch.stack(steps).mean(0), expected)
    assert_close(eventssl.to_spikingjelly(encoder)(frames.transpose(0, 1)).mean(0), expected)
    assert_close(functional.multi_step_forward(frames.transpose(0, 1), single_step).mean(0), expected)
    assert_close(torch.stack([torch.from_numpy(sparse(clip)) for clip in frames.numpy()]), expected)


def test_stateful_export_supports_attention_and_rejects_psn():
    framing = {"steps": 2, "size": 16}
    frames = torch.rand(4, 2, 2, 16, 16)
    encoder = eventssl.build_encoder("small", framing, layers="patch16 qk16h2 ssa16h2", neuron={"kind": "plif"})
    assert eventssl.export(encoder.calibrate([frames]), "step.onnx", stateful=True)["relative_error"] < 0.01
    with pytest.raises(EventSSLError, match="psn"):
        eventssl.export(eventssl.build_encoder("small", framing, neuron={"kind": "psn"}), "psn.onnx", stateful=True)
