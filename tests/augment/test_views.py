import pytest
import torch

from eventssl.augment.settings import ViewSettings
from eventssl.augment.views import Views
from eventssl.kernels import use_kernel_backend
from tests.augment.helpers import ALL_INVARIANCES, draw_frames
from tests.devices import GPU, needs_triton


def test_views_are_integer_counts_and_depend_only_on_the_generator():
    counts = torch.poisson(torch.full((8, 12, 2, 17, 20), 0.4))
    settings = {
        "policy": "nda",
        "m": 3,
        "time_crop": 0.3,
        "zoom": (0.6, 1.1),
        "drop": 0.7,
        "noise": 0.1,
        "polarity": True,
    }
    frames = draw_frames(counts, 3, **settings)
    assert frames.equal(frames.round().abs())
    assert frames.equal(draw_frames(counts, 3, **settings))
    assert draw_frames(counts, 3).equal(counts.unflatten(1, (3, 4)).sum(2))


@pytest.mark.parametrize(
    ("invariant_to", "expected"),
    [((), {(1, 2, 3, 4)}), (("polarity",), {(1, 2, 3, 4), (2, 1, 4, 3)}), (("time",), {(1, 2, 3, 4), (4, 3, 2, 1)})],
)
def test_polarity_swap_and_reversal_apply_only_with_their_invariance(invariant_to, expected):
    counts = torch.arange(1.0, 5).view(1, 2, 2, 1, 1).expand(50, -1, -1, -1, -1)
    frames = draw_frames(counts, 2, invariant_to, polarity=True, reverse=True)
    assert set(map(tuple, frames.flatten(1).tolist())) == expected


@pytest.mark.parametrize("backend", ["numba", pytest.param("triton", marks=needs_triton)])
def test_copies_cycle_through_the_clips_and_kernels_match_the_reference(backend):
    counts = torch.poisson(torch.full((5, 12, 2, 13, 17), 3.0)) + 100 * torch.arange(5).view(5, 1, 1, 1, 1)
    views = Views(ViewSettings(m=2, time_crop=0.3, zoom=(0.3, 0.6), polarity=True, reverse=True), ALL_INVARIANCES)
    device = GPU if backend == "triton" else "cpu"
    with use_kernel_backend(backend):
        actual = views.draw(counts.to(device), 3, torch.Generator().manual_seed(0), (6, 4), copies=3)
    with use_kernel_backend("reference"):
        expected = views.draw(counts, 3, torch.Generator().manual_seed(0), (6, 4), copies=3)
    assert actual.frames.cpu().equal(expected.frames)
    bins_per_frame = (actual.stretch.diff()[:, 0] * 4).round()
    assert (actual.frames.amax((1, 2, 3, 4)) / bins_per_frame // 100).tolist() == [0, 1, 2, 3, 4] * 3
