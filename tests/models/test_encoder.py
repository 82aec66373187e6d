import pytest
import torch
from torch.testing import assert_close

import eventssl
from eventssl import EventSSLError, build_encoder, load_encoder
from eventssl.data.framing import Framing
from eventssl.exporters import sample_clips
from eventssl.kernels import use_kernel_backend
from eventssl.models.encoder import Encoder
from eventssl.models.settings import EncoderSettings

NETWORK_NAMES = ["small", "vgg11", "resnet19", "nmnist", "resnet34", "vgg19"]
ODD_SIZED_FRAMES = torch.poisson(torch.full((4, 3, 2, 33, 35), 0.3), torch.Generator().manual_seed(0))
FRAMES = torch.poisson(torch.full((5, 3, 2, 32, 64), 0.5), torch.Generator().manual_seed(0))


class DoubledCurrentLIF(eventssl.LIF):
    """A subclass that overrides `forward` must not get the fused kernels."""

    def forward(self, current, state=None):
        return super().forward(2 * current, state)


def encode_step_by_step(encoder, frames):
    """Return the features [B, T, dim] of frames [B, T, 2, H, W], from `Encoder.step`."""
    state = None
    step_features = []
    for frame in frames.unbind(1):
        features, state = encoder.step(frame, state)
        step_features.append(features)
    return torch.stack(step_features, 1)


def test_vgg11_has_the_published_size():
    encoder = build_encoder("vgg11")
    assert round(sum(weight.numel() for weight in encoder.parameters()) / 1e6, 1) == 9.2
    assert encoder.dim == 512


def test_encoder_has_no_classifier_provenance_or_training_flags():
    encoder = Encoder(EncoderSettings(name="small"), Framing())
    assert encoder(FRAMES).shape == (5, encoder.dim)
    names = ["head", "classes", "ood_detector", "provenance", "mixed_precision", "max_chunk_elements"]
    assert [name for name in names if hasattr(encoder, name)] == []


@pytest.mark.parametrize("name", NETWORK_NAMES)
def test_encoder_is_stateless_and_unchanged_by_export(name, monkeypatch):
    monkeypatch.setattr(sample_clips, "_MAX_CLIP_COUNT", 2)  # the test compares the outputs itself
    encoder = build_encoder(name, {"steps": 3, "size": 32}).calibrate([ODD_SIZED_FRAMES])
    with torch.no_grad():
        features = encoder(ODD_SIZED_FRAMES)
        encoder(ODD_SIZED_FRAMES.flip(0))
        assert features.shape == (4, encoder.dim)
        assert features.std(0).mean() > 0
        assert encoder(ODD_SIZED_FRAMES).equal(features)
        assert load_encoder(eventssl.export(encoder, "e.safetensors")["out"])(ODD_SIZED_FRAMES).equal(features)


def test_gradients_agree_between_fused_and_reference_backends():
    encoder = build_encoder("small", layers="16p r16 r32s d32g2", neuron={"surrogate": "atan"})
    gradients = {}
    for backend in ("numba", "reference"):
        with use_kernel_backend(backend):
            loss = encoder(ODD_SIZED_FRAMES[:, :, :, :13, :10]).square().sum()
        weight_gradients = torch.autograd.grad(loss, list(encoder.parameters()))
        gradients[backend] = torch.cat([gradient.flatten() for gradient in weight_gradients])
    assert (gradients["numba"] - gradients["reference"]).norm() < 1e-3 * gradients["reference"].norm()


@pytest.mark.parametrize("name", NETWORK_NAMES)
def test_maps_have_the_shapes_that_stages_declare(name):
    encoder = build_encoder(name, {"steps": 3}).eval()
    with torch.no_grad():
        maps = encoder.maps(FRAMES[:1])
        assert_close(maps[-1].mean((1, 3, 4)), encoder(FRAMES[:1]))
    expected_shapes = [
        (channels, *((32 // stride, 64 // stride) if stride else (1, 1))) for _, channels, stride in encoder.stages
    ]
    assert [stage_map.shape[2:] for stage_map in maps] == expected_shapes


@pytest.mark.parametrize(
    "network",
    [
        {"name": "small", "layers": "16p r16 r32s d32g2"},
        {"name": eventssl.SpikingBackbone("16p 16", DoubledCurrentLIF), "grid": 2},
    ],
)
def test_step_with_state_matches_per_step(network):
    encoder = build_encoder(**network, scaling="counts").calibrate([FRAMES])
    step_features = encode_step_by_step(encoder, FRAMES)
    is_equal = (step_features - encoder.per_step(FRAMES)).abs().amax((1, 2)) < 1e-5
    assert is_equal.sum() >= 4  # Rounding may flip a spike in one clip.
    assert not encoder.step(FRAMES[:, -1])[0].equal(step_features[:, -1])


def test_steps_of_stacked_frames_average_to_the_clip_features(two_class_dataset):
    settings = {"framing.steps": 4, "encoder.stack": 2, "encoder.whiten": 24}
    encoder = load_encoder(eventssl.pretrain(two_class_dataset, recipe="debug", set=settings)["out"])
    frames = eventssl.read_frames(encoder, two_class_dataset / "test")
    frames[:, 2:] *= 30  # A non-causal scaling would change the first step.
    is_equal = (encode_step_by_step(encoder, frames).mean(1) - encoder(frames)).abs().amax(1) < 1e-3
    assert is_equal.float().mean() > 0.7  # Rounding may flip a spike.


def test_step_rejects_non_causal_scaling():
    with pytest.raises(EventSSLError, match="whole clip"):
        build_encoder("small", scaling="relative").step(FRAMES[:, 0])


def test_inplace_weight_change_takes_effect_in_eval_mode():
    used_encoder = build_encoder("small", layers="16 32").calibrate([FRAMES])
    unused_encoder = build_encoder("small", layers="16 32").calibrate([FRAMES])
    used_encoder(FRAMES)
    weight = used_encoder.body[1].conv.weight
    weight.data.copy_(weight.data.flip(0))
    unused_encoder.load_state_dict(used_encoder.state_dict())
    assert used_encoder(FRAMES).equal(unused_encoder(FRAMES))
