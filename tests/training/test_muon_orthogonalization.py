import pytest
import torch

from eventssl.training.muon import _iterate_newton_schulz, orthogonalize_matrices


@pytest.mark.parametrize("shape", [(32, 144), (64, 18)])
def test_orthogonalize_matrices_keeps_singular_vectors_and_moves_singular_values_near_one(shape):
    matrix = torch.randn(shape)
    u, _, vh = torch.linalg.svd(matrix, full_matrices=False)
    orthogonalize_matrices([matrix], pad=False)
    core = u.T @ matrix @ vh.T
    assert 0.6 < core.diagonal().min() <= core.diagonal().max() < 1.25
    assert (core - core.diagonal().diag()).abs().max() < 0.05


@pytest.mark.parametrize("rank", [3, 300])
def test_float32_gram_iteration_equals_the_direct_one_in_float64(rank):
    generator = torch.Generator().manual_seed(0)
    left = torch.randn(2, 300, rank, generator=generator) * torch.logspace(0, -5, rank)
    matrices = left @ torch.randn(2, rank, 600, generator=generator)
    expected = _iterate_newton_schulz(matrices.double())
    assert (_iterate_newton_schulz(matrices) - expected).norm() < 0.02 * expected.norm()
