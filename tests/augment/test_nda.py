import numpy as np
import pytest
import torch

from eventssl import NDA, EventSSLError
from tests import factories
from tests.augment.helpers import make_indexed_frames


@pytest.mark.parametrize("m", range(1, 5))
@pytest.mark.parametrize("n", range(1, 4))
def test_nda_only_moves_or_erases_values_identically_in_every_frame(m, n):
    views = NDA(m, n)(make_indexed_frames(16, 33, 48))
    assert torch.isin(views, torch.arange(33 * 48 + 1)).all()
    assert (views == views[:, :1, :1]).all()
    assert len(views.unique(dim=0)) > 12


@pytest.mark.parametrize(("n", "side", "roll", "cutout"), [(1, 48, 3, 8), (3, 48, 7, 24), (2, 96, 10, 32)])
def test_nda_magnitudes_follow_table_2_and_transforms_are_equally_likely(n, side, roll, cutout):
    frames = make_indexed_frames(1200, side, side)[:, :1, :1]
    source = frames[0, 0, 0]
    views = NDA(1, n, flip=False)(frames)[:, 0, 0]
    centre = side // 2
    is_moved = ((views != source) & (views > 0)).flatten(1).any(1)
    erased_counts = (views == 0).flatten(1).sum(1)
    is_rolled = is_moved & (erased_counts == 0) & (views[:, centre, centre] != source[centre, centre])
    is_cut_out = ~is_moved & (erased_counts > 0)
    assert 0.2 < is_rolled.float().mean() < 0.3
    assert 0.2 < is_cut_out.float().mean() < 0.3
    assert ((views[is_rolled, centre, centre] - 1) % side - centre).abs().max() == roll
    assert erased_counts[is_cut_out].max() == cutout**2


def test_nda_flips_half_of_the_views_unless_flip_is_disabled():
    for flip, min_fraction, max_fraction in ((True, 0.42, 0.61), (False, 0, 0.05)):
        columns = (NDA(1, 1, flip)(make_indexed_frames(600, 48, 48))[:, 0, 0, 20:28].amax(1) - 1) % 48
        assert min_fraction <= (columns[:, 10] > columns[:, 38]).float().mean() <= max_fraction


def test_nda_works_as_a_tonic_transform():
    from tonic import transforms

    transform = transforms.Compose([transforms.ToFrame((34, 34, 2), n_time_bins=5), NDA(3, 2)])
    frames = transform(factories.generate_events())
    assert (type(frames), frames.shape, frames.dtype) == (np.ndarray, (5, 2, 34, 34), np.int16)


@pytest.mark.parametrize(("m", "n"), [(5, 1), (1, 4)])
def test_nda_rejects_parameters_out_of_range(m, n):
    with pytest.raises(EventSSLError, match=f"m={m}, n={n}"):
        NDA(m, n)


def test_nda_rejects_input_that_is_not_frames():
    with pytest.raises(EventSSLError, match=r"got \[4, 4\]"):
        NDA()(torch.ones(4, 4))
    with pytest.raises(EventSSLError, match="not events"):
        NDA()(factories.generate_events())
