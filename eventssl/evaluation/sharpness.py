"""The sharpness of a classifier's minimum: the Hessian's top eigenvalues and trace, and accuracy under weight noise."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from pydantic import Field
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector

from ..data.clips.store import ClipStore
from ..kernels import use_kernel_backend
from ..kernels.neuron import get_neuron_parameters
from ..models.execution import measure_autograd_saved_bytes
from ..models.model import Model
from ..settings import Settings
from .features import predict_probabilities
from .metrics import compute_top1_accuracy

_MAX_GRAPH_BYTES = 4 << 30
_REPORTED_EIGENVALUE_COUNT = 5


class ModelAnalysisSettings(Settings):
    recordings: int = Field(500, ge=1)  # of the test split, for firing rates and weight noise
    hessian_clips: int = Field(32, ge=0)  # of the training split; 0 skips the Hessian
    hessian_steps: int = Field(30, ge=5)  # Hessian-vector products for the eigenvalues, and as many for the trace
    noise: tuple[float, ...] = (0.005, 0.01, 0.02, 0.03)  # the standard deviations of the weight noise
    noise_draws: int = Field(5, ge=1)  # at each deviation
    stress_clips: int = Field(100, ge=1)  # the most that the short stress test of `finetune` and `train` perturbs


def _flatten_gradients(gradients: Iterable[Tensor]) -> Tensor:
    return torch.cat([gradient.flatten() for gradient in gradients])


def _build_hessian_product_retaining_graph(model: Model, frames: Tensor, labels: Tensor) -> Callable[[Tensor], Tensor]:
    """Return the function v -> Hv, which retains the autograd graph of all `frames`."""
    weights = list(model.eval().requires_grad_().parameters())
    with use_kernel_backend("reference"), sdpa_kernel(SDPBackend.MATH):  # Fused kernels have no second derivative.
        loss = cross_entropy(model.classify(frames), labels)
        gradient = _flatten_gradients(torch.autograd.grad(loss, weights, create_graph=True, materialize_grads=True))

    def multiply_by_hessian(vector: Tensor) -> Tensor:
        products = torch.autograd.grad(gradient, weights, vector, retain_graph=True, materialize_grads=True)
        return _flatten_gradients(products)

    return multiply_by_hessian


def _measure_autograd_graph_bytes(model: Model, frames: Tensor, labels: Tensor) -> int:
    """Return the size of the tensors that `_build_hessian_product_retaining_graph` retains for these clips."""
    return measure_autograd_saved_bytes(lambda: _build_hessian_product_retaining_graph(model, frames, labels))


def build_hessian_vector_product(model: Model, frames: Tensor, labels: Tensor) -> Callable[[Tensor], Tensor]:
    """Return the function v -> Hv for the cross-entropy, where H is the Jacobian of the surrogate gradient.

    If the graph of all clips exceeds `_MAX_GRAPH_BYTES`, each product rebuilds it in chunks of clips.

    Args:
        frames: [B, T, 2, H, W]
        labels: [B] class indices.
    """
    chunk_size = max(1, _MAX_GRAPH_BYTES // _measure_autograd_graph_bytes(model, frames[:1], labels[:1]))
    if chunk_size >= len(frames):
        return _build_hessian_product_retaining_graph(model, frames, labels)

    def multiply_by_hessian_in_chunks(vector: Tensor) -> Tensor:
        total = torch.zeros_like(vector)
        for chunk, chunk_labels in zip(frames.split(chunk_size), labels.split(chunk_size), strict=True):
            total += _build_hessian_product_retaining_graph(model, chunk, chunk_labels)(vector) * (
                len(chunk) / len(frames)
            )
        return total

    return multiply_by_hessian_in_chunks


def _estimate_eigenvalues_by_arnoldi(
    multiply: Callable[[Tensor], Tensor], start_vector: Tensor, step_count: int
) -> Tensor:
    """Run Arnoldi iteration from the unit `start_vector`. Return the Ritz values' real parts, largest first."""
    basis = start_vector.new_zeros(step_count + 1, len(start_vector))
    hessenberg = start_vector.new_zeros(step_count + 1, step_count)
    basis[0] = start_vector
    for step in range(step_count):
        vector = multiply(basis[step])
        for _ in range(2):  # The second orthogonalisation removes the rounding error of the first.
            coefficients = basis[: step + 1] @ vector
            vector = vector - coefficients @ basis[: step + 1]
            hessenberg[: step + 1, step] += coefficients
        hessenberg[step + 1, step] = vector.norm()
        basis[step + 1] = vector / vector.norm().clamp_min(1e-30)
    return torch.linalg.eigvals(hessenberg[:step_count].cpu()).real.sort(descending=True).values


def estimate_hessian_spectrum(
    model: Model, frames: Tensor, labels: Tensor, step_count: int, seed: int = 0
) -> dict[str, Any]:
    """Estimate the Hessian's top eigenvalues and its trace, each from `step_count` Hessian-vector products.

    The eigenvalues come from Arnoldi iteration, since a surrogate gradient need not give a symmetric Hessian. The
    trace is Hutchinson's estimate.

    Returns:
        `eigenvalues`, `trace`, and the trace's standard error `trace_error`.
    """
    multiply = build_hessian_vector_product(model, frames, labels)
    weights = parameters_to_vector(model.parameters()).detach()
    generator = torch.Generator(weights.device).manual_seed(seed)

    def sample_rademacher_vector() -> Tensor:
        return torch.empty_like(weights).bernoulli_(0.5, generator=generator) * 2 - 1

    eigenvalues = _estimate_eigenvalues_by_arnoldi(
        multiply, sample_rademacher_vector() / len(weights) ** 0.5, step_count
    )
    probes = (sample_rademacher_vector() for _ in range(step_count))
    trace_samples = np.array([float(probe @ multiply(probe)) for probe in probes])
    return {
        "eigenvalues": eigenvalues[:_REPORTED_EIGENVALUE_COUNT].tolist(),
        "trace": trace_samples.mean(),
        "trace_error": trace_samples.std(ddof=1) / step_count**0.5,
    }


@torch.no_grad()
def measure_weight_noise_accuracy(
    model: Model, clips: ClipStore, labels: ndarray, deviations: Sequence[float], draw_count: int, seed: int = 0
) -> list[dict[str, float]]:
    """Measure top-1 accuracy with Gaussian noise on the weights of the convolutions and the head.

    Args:
        labels: [recordings] the class index of each recording in `clips`.
        deviations: the standard deviations of the noise. A row for 0 is put before them.
        draw_count: the number of noise samples at each deviation.

    Returns:
        A row for each `deviation`, with the mean `top1` over the draws and its standard deviation `spread`.
    """
    noisy_model = copy.deepcopy(model)
    generator = torch.Generator(model.device).manual_seed(seed)
    neuron_parameters = set(get_neuron_parameters(model))
    rows = []
    for deviation in (0, *deviations):
        accuracies = []
        for _ in range(draw_count if deviation else 1):
            for noisy_weight, weight in zip(noisy_model.parameters(), model.parameters(), strict=True):
                if weight.ndim > 1 and weight not in neuron_parameters:
                    noisy_weight.normal_(0, deviation, generator=generator).add_(weight)
            accuracies.append(compute_top1_accuracy(predict_probabilities(noisy_model, clips), labels))
        rows.append({"deviation": deviation, "top1": float(np.mean(accuracies)), "spread": float(np.std(accuracies))})
    return rows
