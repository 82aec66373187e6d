import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from eventssl.simulation.motion import render_frames, sample_camera_path


def test_frames_match_scipy_along_a_random_path():
    rng = np.random.default_rng(0)
    image = rng.uniform(0, 255, (20, 30)).astype(np.float32)
    path = sample_camera_path("random", (30, 20), 130_000, rng)
    rows, columns = np.mgrid[:20, :30]
    points = columns + 1j * rows + path.offsets_px[:, None, None]
    expected = map_coordinates(image, [points.imag, points.real], order=1, mode="nearest")
    assert render_frames(image, path.offsets_px) == pytest.approx(expected, abs=0.01)
    assert np.abs(np.diff(points, axis=0)).max() <= 0.75
    assert path.times_us[[0, -1]].tolist() == [0, 130_000]


def test_diamond_is_closed_every_200_ms():
    path = sample_camera_path("diamond", (64, 64), 400_000, np.random.default_rng(0))
    assert np.abs(path.offsets_px.real) + np.abs(path.offsets_px.imag) == pytest.approx(3, abs=1e-3)
    assert path.offsets_px[np.isin(path.times_us, [0, 200_000, 400_000])] == pytest.approx([3, 3, 3])
