import pytest
import torch
from torch.nn.functional import grid_sample
from torch.testing import assert_close

from eventssl import EventSSLError
from eventssl.augment.settings import ViewSettings
from eventssl.augment.views import CustomViews, Views
from tests.augment.helpers import ALL_INVARIANCES


@pytest.mark.parametrize("size", [None, (7, 5), (40, 31)])
def test_view_geometry_reproduces_its_frames(size):
    counts = torch.rand(30, 12, 2, 13, 17)
    settings = ViewSettings(m=4, time_crop=0.3, zoom=(0.4, 1.2), aspect=2, polarity=True, reverse=True)
    view = Views(settings, ALL_INVARIANCES).draw(counts, 3, torch.Generator().manual_seed(0), size)
    assert view.frames.shape[:2:-1] == (size or (17, 13))
    for i, (start, stop) in enumerate((view.stretch * 12).round().int().tolist()):
        frames = counts[i, start:stop].unflatten(0, (3, -1)).sum(1)
        flipped_axes = [axis for axis, is_flipped in enumerate((view.reversed[i], view.swapped[i])) if is_flipped]
        grid = view.grid[i].expand(3, -1, -1, -1)
        expected = grid_sample(frames.flip(flipped_axes), grid, "nearest", align_corners=False)
        assert_close(view.frames[i], expected * view.visible[i])


@pytest.mark.parametrize("name", ["grid", "visible", "stretch", "reversed", "swapped"])
def test_custom_view_has_no_geometry(name):
    view = CustomViews(lambda counts, steps, generator: counts).draw(torch.ones(2, 2, 2, 4, 4), 2, torch.Generator())
    with pytest.raises(EventSSLError, match="geometry"):
        getattr(view, name)
