import shutil

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from torch.testing import assert_close

import eventssl
from eventssl import EventSSLError
from eventssl.models.whitening import Whitening
from tests import factories

STACKED_AND_WHITENED = {"framing.steps": 4, "encoder.stack": 2, "encoder.whiten": 24}


def test_whitening_equals_scikit_learn_pca_with_a_variance_floor():
    features = (torch.randn(400, 12) * 0.7 ** torch.arange(12)) @ torch.randn(12, 50) + 3
    pca = PCA(12).fit(features.double().numpy())
    variances = pca.explained_variance_ * 399 / 400
    expected = pca.transform(features.numpy()) / np.sqrt(variances + variances[3])
    assert np.allclose(Whitening.from_features(features, 12)(features).abs(), np.abs(expected), atol=2e-3)


@pytest.mark.parametrize("features", [torch.arange(90.0).view(3, 30).sin(), torch.ones(50, 30)])
def test_whitening_has_full_rank_for_few_or_identical_clips(features):
    matrix = Whitening.from_features(features, 20).matrix
    assert matrix.isfinite().all()
    assert torch.linalg.matrix_rank(matrix) == 20


def test_whitening_does_not_depend_on_test_data(tmp_path):
    data = factories.write_split_dataset(tmp_path / "data")
    options = {"recipe": "debug", "set": STACKED_AND_WHITENED | {"data.val_fraction": 0}}
    eventssl.pretrain(data, "with", **options)
    shutil.rmtree(data / "test/across")
    eventssl.pretrain(data, "without", **options)
    encoder = eventssl.load_encoder("with")
    assert_close(encoder.whitening.matrix, eventssl.load_encoder("without").whitening.matrix, rtol=0, atol=0)
    features = encoder(eventssl.read_frames(encoder, data / "train"))
    assert features.shape[1] == encoder.dim == 24
    assert features.mean(0).abs().max() < 0.02


def test_stacked_whitened_encoder_works_in_every_command(two_class_dataset):
    result = eventssl.pretrain(two_class_dataset, "run", recipe="debug", set=STACKED_AND_WHITENED)
    assert {"a contrast between crops", "2 frames a step", "whitening"} <= set(result["added"])
    assert eventssl.load_encoder(eventssl.pretrain(two_class_dataset, encoder="run")["out"]).dim == 24
    assert eventssl.knn("run", two_class_dataset)["top1"] == 1
    for linear in (True, False):
        model = eventssl.finetune("run", two_class_dataset, linear=linear)["out"]
        predictions = eventssl.predict(model, two_class_dataset / "test/across")["predictions"]
        assert {row["label"] for row in predictions} == {"across"}
    assert eventssl.analyze(model, two_class_dataset)["acs"] > 0
    assert eventssl.analyze("run", two_class_dataset)["layers"][-1]["dense_macs"] == 32 * 2 * 2 * 24
    with pytest.raises(EventSSLError, match="2 frames at a time"):
        eventssl.finetune("run", two_class_dataset, set={"framing.steps": 3})
