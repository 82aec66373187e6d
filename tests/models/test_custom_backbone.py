import pytest
import safetensors.torch
import torch
from spikingjelly.activation_based import layer, neuron
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import eventssl
from eventssl import EventSSLError, build_encoder, load_encoder


class SpikingJellyNetwork(nn.Module):
    """Its neurons keep their state between calls."""

    def __init__(self, width=8, threshold=1.0):
        super().__init__()
        self.layers = nn.Sequential(
            layer.Conv2d(2, width, 3, step_mode="m"),
            layer.BatchNorm2d(width, step_mode="m"),
            neuron.IFNode(v_threshold=threshold, step_mode="m"),
            layer.AvgPool2d(2, step_mode="m"),
            layer.Conv2d(width, 4, 3, step_mode="m"),
        )
        self.mixer = nn.Parameter(torch.randn(100, 16) / 10)  # It belongs to no layer with `reset_parameters`.

    def forward(self, frames):
        return self.layers(frames.transpose(0, 1)).mean(0).flatten(1) @ self.mixer


def compute_run_group(dataset, network, seed=0):
    return eventssl.train(dataset, encoder=network, recipe="debug", seed=seed, set={"supervised.max_steps": 1})["group"]


def test_plain_module_is_pretrained_scored_and_exported(two_class_dataset):
    def build_network():
        return nn.Sequential(
            nn.Flatten(1, 2), nn.Conv2d(4, 8, 3), nn.Dropout(0.1), nn.AdaptiveAvgPool2d(2), nn.Flatten()
        )

    eventssl.pretrain(two_class_dataset, "run", encoder=build_network(), recipe="debug")
    with pytest.raises(EventSSLError, match="module="):
        load_encoder("run")
    encoder = load_encoder("run", build_network())
    assert eventssl.knn(encoder, two_class_dataset)["top1"] > 0.6
    for name in ("e.safetensors", "e.onnx"):
        assert eventssl.export(encoder, name)["relative_error"] < 1e-5


def test_spikingjelly_network_works_in_every_command(two_class_dataset):
    network = SpikingJellyNetwork()
    network(torch.ones(3, 2, 2, 16, 16))  # This leaves neuron state, with a graph, for another batch size.
    eventssl.pretrain(two_class_dataset, "run", encoder=network, recipe="debug")
    encoder = load_encoder("run", network)
    frames = eventssl.read_frames(encoder, two_class_dataset / "test")
    assert encoder(frames).equal(encoder(frames))
    assert "body.mixer" in safetensors.torch.load_file("run/encoder.safetensors")
    trained = encoder.state_dict()
    untrained = encoder.create_untrained_copy().state_dict()
    assert not any((trained[name] == untrained[name]).any() for name in trained if "num_batches" not in name)

    model = load_encoder(eventssl.finetune(encoder, two_class_dataset)["out"], SpikingJellyNetwork())
    assert len(eventssl.sweep(encoder, two_class_dataset, labels=[4], seeds=1)["rows"]) == 3
    result = eventssl.analyze(model, two_class_dataset)
    assert 0 < result["firing_rates"]["layers.2"] < 1
    assert [(bool(row["macs"]), bool(row["acs"])) for row in result["layers"]] == [(True, False), (False, True)]
    assert result["hessian"]["eigenvalues"][0] > 0
    assert eventssl.export(model, "m.onnx")["relative_error"] < 0.1


def test_run_group_depends_on_the_network_and_not_on_the_seed(two_class_dataset):
    group = compute_run_group(two_class_dataset, SpikingJellyNetwork())
    assert compute_run_group(two_class_dataset, SpikingJellyNetwork(), seed=1) == group
    assert compute_run_group(two_class_dataset, SpikingJellyNetwork(width=4)) != group
    assert compute_run_group(two_class_dataset, SpikingJellyNetwork(threshold=2.0)) != group


def test_run_group_depends_on_constant_initial_weights(two_class_dataset):
    groups = []
    for tau in (2.0, 2.0, 4.0):
        network = SpikingJellyNetwork()
        network.layers[2] = neuron.ParametricLIFNode(tau, step_mode="m")
        groups.append(compute_run_group(two_class_dataset, network))
    assert groups[0] == groups[1] != groups[2]


def test_load_and_resume_reject_a_different_network(two_class_dataset):
    eventssl.pretrain(two_class_dataset, "run", encoder=SpikingJellyNetwork(), recipe="debug")
    network = SpikingJellyNetwork()
    initial_mixer = network.mixer.clone()
    assert not load_encoder("run", network).body.network.mixer.equal(initial_mixer)
    assert network.mixer.equal(initial_mixer)
    for other_network, cause in [
        (SpikingJellyNetwork(threshold=0.3), "outputs differ"),
        (SpikingJellyNetwork(width=4), "size mismatch"),
        (SpikingJellyNetwork, "instance"),
    ]:
        with pytest.raises(EventSSLError, match=cause):
            load_encoder("run", other_network)
    with pytest.raises(EventSSLError, match="own_network was"):
        eventssl.pretrain(out="run", encoder=SpikingJellyNetwork(threshold=0.3), resume=True)
    assert eventssl.pretrain(out="run", encoder=SpikingJellyNetwork(), resume=True)["steps"] == 10


def test_analyze_counts_the_operations_of_attention(two_class_dataset):
    network = nn.Sequential(
        nn.Flatten(2), nn.Linear(512, 8), nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), nn.Flatten()
    )
    run = eventssl.train(two_class_dataset, encoder=network, recipe="debug")["out"]
    result = eventssl.analyze(load_encoder(run, network), two_class_dataset)
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        network(torch.ones(1, 2, 2, 16, 16))
    assert result["dense_macs"] == counter.get_total_flops() / 2
    assert result["hessian"]["eigenvalues"][0] > 0


def test_backbone_with_wrong_neuron_type_or_stages_is_rejected():
    with pytest.raises(EventSSLError, match=r"subclass of eventssl\.Neuron"):
        eventssl.SpikingBackbone("16", neuron.LIFNode)
    backbone = eventssl.SpikingBackbone("16")
    backbone.stages = [eventssl.Stage("0", 32, 1)]
    with pytest.raises(EventSSLError, match=r"channels, \[32\]"):
        build_encoder(backbone)(torch.ones(5, 3, 2, 32, 64))


def test_custom_network_loads_after_its_framing_has_changed(two_class_dataset):
    network = nn.Sequential(nn.Conv3d(2, 8, (2, 5, 5)), nn.ReLU(), nn.AdaptiveMaxPool3d(1), nn.Flatten())
    encoder = build_encoder(network, {"steps": 2, "size": 5})
    run = eventssl.finetune(encoder, two_class_dataset, linear=True, size=24)["out"]
    assert load_encoder(run, network).framing.size == (24, 24)
