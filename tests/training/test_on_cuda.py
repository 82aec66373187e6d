"""Training tests that need a CUDA device."""

import pytest
import torch

import eventssl
from eventssl.data.clips.store import ClipStore
from tests.devices import needs_cuda
from tests.training.hooks import call_after_step

pytestmark = needs_cuda


@pytest.mark.parametrize("is_dataset_on_device", [True, False])
def test_train_step_never_synchronizes_with_the_device(two_class_dataset, monkeypatch, is_dataset_on_device):
    if not is_dataset_on_device:
        monkeypatch.setattr(ClipStore, "to_device", lambda store, device: store)
    call_after_step(monkeypatch, 3, lambda _: torch.cuda.set_sync_debug_mode("error"))
    call_after_step(monkeypatch, 7, lambda _: torch.cuda.set_sync_debug_mode("default"))
    try:
        result = eventssl.pretrain(two_class_dataset, recipe="debug", device="cuda", set={"pretrain.validations": 1})
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert result["kernels"] == "triton"
