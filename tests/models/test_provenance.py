import pytest
from torch.testing import assert_close

import eventssl
from eventssl import EventSSLError, load_encoder
from tests import factories


def test_continued_pretraining_keeps_weights_and_provenance(classifier_run, two_class_dataset, tmp_path):
    other_dataset = factories.write_class_directories(tmp_path / "other", seed=7)
    learning_rates = {"pretrain.lr": 1e-9, "pretrain.muon_lr": 1e-9}
    result = eventssl.pretrain(other_dataset, "run", encoder=str(classifier_run), set=learning_rates)
    before = load_encoder(classifier_run)
    after = load_encoder("run")
    assert_close(after.body[1].conv.weight, before.body[1].conv.weight)
    assert after.classes == []
    assert len(after.seen) == len(before.seen) + result["clips"]
    assert result["group"] != eventssl.pretrain(other_dataset, recipe="debug", set=learning_rates)["group"]
    assert eventssl.pretrain(out="run", resume=True, set={"pretrain.max_steps": None}, epochs=12)["steps"] == 12
    assert len(load_encoder("run").seen) == len(after.seen)
    with pytest.raises(EventSSLError, match="was trained on"):
        eventssl.knn("run", two_class_dataset, folders="train=test,test=train")
