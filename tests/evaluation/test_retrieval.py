from types import SimpleNamespace

import numpy as np
import pytest

from eventssl.evaluation.retrieval import (
    compute_retrieval_scores,
    find_near_duplicates,
    find_neighbours_of_sampled_queries,
)


def test_retrieval_score_is_the_fraction_of_views_that_find_their_pair():
    views = np.eye(10, dtype=np.float32)
    assert compute_retrieval_scores(views, views[[1, 0, *range(2, 10)]])["retrieval"] == 0.8


def test_find_near_duplicates_lists_each_pair_once_by_descending_similarity():
    features = np.eye(8, dtype=np.float32)
    features[5] = features[0] + 0.05 * features[5]
    features[7] = features[2]
    recordings = [SimpleNamespace(name=f"{index}.bin") for index in range(8)]
    assert find_near_duplicates(find_neighbours_of_sampled_queries(features), recordings) == [
        {"a": "2.bin", "b": "7.bin", "cosine": 1},
        {"a": "0.bin", "b": "5.bin", "cosine": pytest.approx(1 / np.hypot(1, 0.05))},
    ]
