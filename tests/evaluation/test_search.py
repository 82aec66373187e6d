import numpy as np
import pytest

from eventssl.evaluation.search import find_nearest_neighbours
from tests.evaluation.synthetic_features import generate_overlapping_classes


def test_find_nearest_neighbours_limits_k_to_the_bank_size():
    features, _ = generate_overlapping_classes()
    _, indices = find_nearest_neighbours(features[:3], features[:1], 20)
    assert sorted(indices[0]) == [0, 1, 2]


def test_find_nearest_neighbours_rejects_nan():
    features, _ = generate_overlapping_classes()
    with pytest.raises(FloatingPointError):
        find_nearest_neighbours(features, features[:1] * np.nan, 5)
