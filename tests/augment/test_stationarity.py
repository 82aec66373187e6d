import numpy as np
import pytest

import eventssl
from tests import factories


@pytest.mark.parametrize(("is_moving", "expected_time_crop"), [(False, 1), (True, 0.5)])
def test_adaptive_views_crop_time_only_if_the_scene_moves(is_moving, expected_time_crop):
    rng = np.random.default_rng(0)
    clips = []
    for _ in range(24):
        events = factories.generate_events(2000, 32, 32, 100_000)
        quarter_indices = events["t"] * 4 // (events["t"].max() + 1)
        corners = rng.integers(24, size=(2, 4))[:, quarter_indices * is_moving]
        events["x"], events["y"] = corners + rng.integers(8, size=corners.shape)
        clips.append(events)
    assert eventssl.pretrain(clips, recipe="debug", sensor=32)["time_crop"] == expected_time_crop
