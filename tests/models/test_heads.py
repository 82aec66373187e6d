import torch
from torch.testing import assert_close

from eventssl import build_encoder
from eventssl.models.heads import ClassificationHead

ENCODER = build_encoder("small", layers="4", grid=1)


def test_new_head_is_zero_and_draws_no_random_numbers():
    random_state = torch.get_rng_state()
    head = ClassificationHead.from_encoder(ENCODER, ["a", "b"])
    assert torch.get_rng_state().equal(random_state)
    assert not head(torch.ones(3, 4)).any()


def test_set_temperature_replaces_the_previous_temperature():
    head = ClassificationHead.from_encoder(ENCODER, ["a", "b"])
    head.load_state_dict({"weight": torch.randn(2, 4), "bias": torch.randn(2)})
    features = torch.randn(3, 4)
    uncalibrated_logits = head(features)
    head.set_temperature(4)
    head.set_temperature(2)
    assert head.temperature == 2
    assert_close(head(features), uncalibrated_logits / 2)
