import numpy as np
import pytest

from eventssl.evaluation.localization_baselines import compute_event_centroid, find_event_clusters


def test_centroid_weights_pixel_centres_by_their_counts():
    image = np.zeros((10, 20), np.float32)
    assert compute_event_centroid(image).tolist() == [0.5, 0.5]
    image[2, 4] = 3
    image[6, 16] = 1
    assert compute_event_centroid(image) == pytest.approx([7.5 / 20, 3.5 / 10])


def test_clusters_are_the_dense_regions():
    image = np.zeros((50, 100), np.float32)
    assert find_event_clusters(image).shape == (0, 5)
    image[5:15, 10:40] = 2
    image[30:45, 70:80] = 1
    image[40, 20] = 1
    assert find_event_clusters(image) == pytest.approx(np.array([[0.1, 0.1, 0.3, 0.2, 600], [0.7, 0.6, 0.1, 0.3, 150]]))
