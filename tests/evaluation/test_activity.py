import pytest
import torch
from spikingjelly.activation_based import neuron
from torch import nn

import eventssl


def count_reference_operations(layer, spikes):
    """Count the synaptic operations of `layer` on `spikes` with spikingjelly's counter."""
    from spikingjelly.activation_based.op_counter import DispatchCounterMode, SynOpCounter

    counter = SynOpCounter()
    with DispatchCounterMode([counter]), torch.no_grad():
        layer(spikes)
    return counter.get_total()


def test_operation_counts_match_spikingjelly(two_class_dataset):
    """The reference counts only binary spikes, so a layer after pooling is replaced by the equivalent wider layer."""
    path = two_class_dataset / "test/across/0.bin"
    encoder = eventssl.build_encoder("small", {"steps": 3, "size": 16}, layers="16 32p 16 d48g2")
    frames = eventssl.read_frames(encoder, path)
    network = eventssl.to_spikingjelly(encoder.calibrate([frames.repeat(2, 1, 1, 1, 1)]))
    layer_spikes = []
    for layer in network:
        if isinstance(layer, neuron.LIFNode):
            layer.register_forward_hook(lambda _, __, spikes: layer_spikes.append(spikes.flatten(0, 1)))
    network(frames.transpose(0, 1))
    expected_acs = [
        0,
        count_reference_operations(nn.Conv2d(16, 32, 3, padding=1), layer_spikes[0]),
        count_reference_operations(nn.Conv2d(32, 16, 6, stride=2, padding=2), layer_spikes[1]),
        count_reference_operations(nn.Linear(16 * 8 * 8, 48, bias=False), layer_spikes[2].flatten(1)),
    ]
    expected_macs = count_reference_operations(nn.Conv2d(2, 16, 3, padding=1), frames[0].sign())
    expected_rates = [spikes.mean().item() for spikes in layer_spikes]

    result = eventssl.analyze(encoder, path)
    assert [layer["acs"] for layer in result["layers"]] == pytest.approx(expected_acs, rel=2e-3)
    assert result["macs"] == pytest.approx(expected_macs)
    assert result["energy_uj"] == pytest.approx((4.6 * expected_macs + 0.9 * result["acs"]) / 1e6)
    assert result["dense_macs"] == 3 * (9 * (256 * (2 * 16 + 16 * 32) + 64 * 32 * 16) + 64 * 48)
    assert list(result["firing_rates"].values()) == pytest.approx(expected_rates, rel=2e-3)
