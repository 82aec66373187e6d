import numpy as np
import pytest

from eventssl.evaluation import search
from eventssl.evaluation.active_learning import select_by_margin, select_representative
from tests.evaluation.synthetic_features import generate_gaussian_blobs


@pytest.mark.parametrize("use_subprocess", [False, True])
def test_select_representative_prefers_clusters_without_labels(monkeypatch, use_subprocess):
    monkeypatch.setattr(search, "USE_SUBPROCESS", use_subprocess)
    features, labels = generate_gaussian_blobs([200, 200, 200], 0.3)
    assert set(labels[select_representative(features, 8, 0)]) == {0, 1, 2}
    assert set(labels[select_representative(features, 3, 0, features[labels == 1][:20])]) == {0, 2}


def test_select_representative_returns_distinct_indices_for_identical_features():
    assert len(set(select_representative(np.ones((50, 4), np.float32), 10, 0))) == 10


def test_select_by_margin_selects_among_the_smallest_margins():
    features, _ = generate_gaussian_blobs([100], 1)
    logits = np.column_stack([np.arange(100.0), np.zeros(100)])
    assert select_by_margin(features, logits, 5, 0).max() < 20
