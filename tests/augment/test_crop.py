import pytest
import torch

from eventssl.augment.settings import ViewSettings
from eventssl.augment.views import Views


def test_crops_with_follow_contain_events():
    counts = torch.zeros(40, 1, 2, 24, 32)
    counts[torch.arange(40), 0, 1, torch.randint(24, (40,)), torch.randint(32, (40,))] = 500

    def measure_nonempty_fraction(follow):
        views = Views(ViewSettings(policy="none", zoom=(0.25, 0.25), follow=follow))
        return views.draw(counts, 1, None, copies=3).frames.flatten(1).any(1).float().mean()

    assert measure_nonempty_fraction(follow=True) > 0.97
    assert measure_nonempty_fraction(follow=False) < 0.2


@pytest.mark.parametrize("follow", [False, True])
def test_shift_moves_an_unzoomed_view_by_at_most_its_fraction(follow):
    counts = torch.zeros(200, 1, 2, 20, 40)
    counts[:, 0, 0, 10, 20] = 1
    views = Views(ViewSettings(policy="none", shift=0.2, follow=follow))
    positions = views(counts, generator=torch.Generator().manual_seed(0))[:, 0, 0].nonzero()[:, 1:]
    assert (positions - torch.tensor([10, 20])).abs().amax(0).tolist() == [4, 8]
