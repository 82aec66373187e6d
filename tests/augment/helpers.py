"""Inputs and shortcuts that the augmentation tests share."""

import torch

from eventssl.augment.settings import ViewSettings
from eventssl.augment.views import Views

ALL_INVARIANCES = ("flip", "polarity", "time")


def draw_frames(counts, steps, invariant_to=ALL_INVARIANCES, **settings):
    """Return views of `counts` from a fixed seed, with `policy="none"` unless `settings` has a policy."""
    views = Views(ViewSettings(**{"policy": "none"} | settings), invariant_to)
    return views(counts, steps, torch.Generator().manual_seed(0))


def make_indexed_frames(batch_size, height, width):
    """Return frames in which each pixel holds its index plus 1, so that a view shows where each value came from."""
    return torch.arange(1.0, height * width + 1).view(height, width).expand(batch_size, 3, 2, -1, -1)
