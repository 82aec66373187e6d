import pandas as pd
import pytest
import torch
from torch.nn.functional import cosine_similarity

import eventssl
from eventssl import Batch, build_encoder
from eventssl.augment.settings import ViewSettings
from eventssl.augment.views import Views
from eventssl.methods.settings import MethodSettings
from eventssl.methods.siamese import SiameseObjective
from eventssl.methods.simsiam import SimSiam


def test_one_way_objective_predicts_the_unwarped_view_from_the_warped_view():
    encoder = build_encoder("small", {"steps": 2}, layers="16p 16")
    counts = torch.poisson(torch.ones(8, 2, 2, 8, 8))
    method = SimSiam(encoder.dim, MethodSettings(hidden=16, output=16, bottleneck=4, one_way=True))
    views = Views(ViewSettings(m=3, zoom=(0.5, 0.8), aspect=2), ["flip"])
    actual = SiameseObjective(encoder, views, method)(Batch(counts, None, 2, torch.Generator().manual_seed(1)))

    z_warped = method.projector(encoder(views(counts, 2, torch.Generator().manual_seed(1))))
    z_plain = method.projector(encoder(counts))
    expected = -cosine_similarity(method.predictor(z_warped), z_plain.detach()).mean()
    assert torch.allclose(actual, expected)
    actual_gradients = torch.autograd.grad(actual, [*encoder.parameters()])
    expected_gradients = torch.autograd.grad(expected, [*encoder.parameters()])
    for actual_gradient, expected_gradient in zip(actual_gradients, expected_gradients, strict=True):
        assert torch.allclose(actual_gradient, expected_gradient, atol=1e-6)


@pytest.mark.parametrize("method", ["simsiam", "simclr", "vicreg"])
def test_pretraining_lowers_the_loss(two_class_dataset, method):
    settings = {"pretrain.max_steps": None}
    eventssl.pretrain(two_class_dataset, "run", method=method, recipe="debug", epochs=40, set=settings)
    losses = pd.read_csv("run/metrics.csv")["loss"]
    assert losses.iloc[-1] < losses.iloc[0] - 0.1
