import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

import eventssl
from eventssl.evaluation import sharpness
from eventssl.kernels import use_kernel_backend
from eventssl.models.heads import ClassificationHead


@pytest.mark.parametrize("surrogate", ["rect", "atan"])
def test_hessian_estimates_match_the_exact_hessian(surrogate):
    model = eventssl.build_encoder("small", layers="3p 4", neuron={"surrogate": surrogate})
    frames = torch.poisson(torch.ones(6, 3, 2, 6, 6))
    labels = torch.arange(6) % 3
    model.calibrate([frames])
    model.set_head(ClassificationHead.from_encoder(model, list("abc")))
    nn.init.normal_(model.head.weight)
    weights = list(model.parameters())

    def compute_flat_gradient(value):
        gradients = torch.autograd.grad(value, weights, create_graph=True, materialize_grads=True)
        return torch.cat([gradient.flatten() for gradient in gradients])

    with use_kernel_backend("reference"):
        loss_gradient = compute_flat_gradient(cross_entropy(model.classify(frames), labels))
        hessian = torch.stack([compute_flat_gradient(entry) for entry in loss_gradient]).detach()
    expected_eigenvalues = np.sort(np.linalg.eigvals(hessian.numpy()).real)[::-1][:5]
    spectrum = sharpness.estimate_hessian_spectrum(model, frames, labels, 100)
    assert spectrum["eigenvalues"] == pytest.approx(expected_eigenvalues, rel=1e-2)
    assert abs(spectrum["trace"] - hessian.trace()) < 3 * spectrum["trace_error"] < hessian.trace().abs()


def test_hessian_vector_product_is_chunked_when_its_graph_exceeds_the_limit(monkeypatch):
    frames = torch.poisson(torch.ones(5, 2, 2, 16, 16))
    labels = torch.arange(5) % 2
    model = eventssl.build_encoder("small", {"steps": 2, "size": 16}, layers="8p 8", neuron={"surrogate": "atan"})
    model.calibrate([frames]).set_head(ClassificationHead.from_encoder(model, ["a", "b"]))
    torch.nn.init.normal_(model.head.weight)
    vector = torch.randn(sum(weight.numel() for weight in model.parameters()))
    expected = sharpness.build_hessian_vector_product(model, frames, labels)(vector)

    clip_graph_bytes = sharpness._measure_autograd_graph_bytes(model, frames[:1], labels[:1])
    monkeypatch.setattr(sharpness, "_MAX_GRAPH_BYTES", int(2.5 * clip_graph_bytes))
    multiply_by_hessian = sharpness.build_hessian_vector_product(model, frames, labels)
    chunk_sizes = []
    model.register_forward_pre_hook(lambda _, inputs: chunk_sizes.append(len(inputs[0])))
    torch.testing.assert_close(multiply_by_hessian(vector), expected, rtol=1e-3, atol=1e-4)
    assert chunk_sizes == [2, 2, 1]
