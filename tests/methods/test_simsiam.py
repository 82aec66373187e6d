import torch
from torch.nn.functional import cosine_similarity

from eventssl.methods.settings import MethodSettings
from eventssl.methods.simsiam import SimSiam


def test_simsiam_is_symmetric_and_stops_the_gradient_of_the_target():
    method = SimSiam(8, MethodSettings(hidden=16, output=16, bottleneck=4))
    f1, f2 = torch.randn(2, 12, 8, requires_grad=True)
    first_term = -cosine_similarity(method.predictor(method.projector(f1)), method.projector(f2).detach()).mean() / 2
    assert torch.allclose(method(f1, f2), method(f2, f1))
    (actual,) = torch.autograd.grad(method(f1, f2), f1)
    (expected,) = torch.autograd.grad(first_term, f1)
    assert torch.allclose(actual, expected, atol=1e-6)
