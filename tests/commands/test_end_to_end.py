"""Each network, neuron and method runs from pre-training to an export."""

from pathlib import Path

import pytest
from torch.testing import assert_close

import eventssl
from eventssl import EventSSLError
from eventssl.models.spec import SPIKING_ARCHITECTURES
from eventssl.training.stop import StopCoordinator

PRETRAIN_SETTINGS = {
    "pretrain.max_steps": 2,
    "pretrain.batch_size": 8,
    "pretrain.validations": 1,
    "pretrain.optimizer": "adamw",
}


FINETUNE_SETTINGS = {"supervised.max_steps": 1, "supervised.validations": 1, "supervised.optimizer": "adamw"}


def remove_repeated_blocks(architecture):
    """Return the setting for a shipped network with one block of each kind and width. Repeats run no other code."""
    return {"encoder.layers": " ".join(dict.fromkeys(SPIKING_ARCHITECTURES[architecture].split()))}


# The arguments of `pretrain`, its settings, and the feature that a NIR export rejects.
VARIANTS = {
    "sew-resnet18": ({"encoder": "sew-resnet18"}, remove_repeated_blocks("sew-resnet18"), "max pooling"),
    "qkformer": ({"encoder": "qkformer"}, remove_repeated_blocks("qkformer"), "max pooling"),
    "plif": ({}, {"encoder.neuron.kind": "plif"}, None),
    "psn": ({}, {"encoder.neuron.kind": "psn"}, "psn neurons"),
    "byol": ({"method": "byol"}, {}, None),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_pretrains_resumes_finetunes_and_exports(variant, two_class_dataset, monkeypatch):
    arguments, settings, nir_error = VARIANTS[variant]
    options = {"recipe": "debug", "set": PRETRAIN_SETTINGS | settings, **arguments}
    eventssl.pretrain(two_class_dataset, "uninterrupted", **options)
    with monkeypatch.context() as patch, pytest.raises(eventssl.errors.InterruptedBySignal):
        patch.setattr(StopCoordinator, "sync_elapsed_time_and_stop_signal", lambda self, seconds: (seconds, 15))
        eventssl.pretrain(two_class_dataset, "interrupted", **options)
    assert eventssl.pretrain(out="interrupted", resume=True)["steps"] == 2
    assert_close(*(eventssl.load_encoder(run).state_dict() for run in ("uninterrupted", "interrupted")), rtol=0, atol=0)

    assert eventssl.knn("uninterrupted", two_class_dataset)["tested"] == 16
    assert eventssl.finetune("uninterrupted", two_class_dataset, "tuned", set=FINETUNE_SETTINGS)["tested"] == 16
    analysis = eventssl.analyze("tuned", two_class_dataset, set={"analysis.noise": [0.01], "analysis.noise_draws": 1})
    assert 0 < analysis["acs"] < analysis["dense_macs"]
    assert analysis["hessian"]["trace"] != 0
    assert eventssl.export("tuned", "model.safetensors")["relative_error"] == 0
    assert eventssl.export("tuned", "model.onnx")["agreement"] > 0.8
    if nir_error:
        with pytest.raises(EventSSLError, match=nir_error):
            eventssl.export("tuned", "model.nir")
        assert not Path("model.nir").exists()
    else:
        assert eventssl.export("tuned", "model.nir")["relative_error"] < 0.02
