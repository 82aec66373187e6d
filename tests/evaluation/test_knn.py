import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from eventssl.evaluation import search
from eventssl.evaluation.folds import RecordingLabelsAndGroups
from eventssl.evaluation.knn import KnnSettings, NeighbourSearchResult, evaluate_knn
from tests.evaluation.synthetic_features import generate_overlapping_classes


@pytest.mark.parametrize("use_subprocess", [False, True])
def test_votes_from_a_blockwise_search_match_scikit_learn(monkeypatch, use_subprocess):
    monkeypatch.setattr(search, "USE_SUBPROCESS", use_subprocess)
    monkeypatch.setattr(search, "_MAX_BLOCK_ELEMENTS", 12 * 97)
    features, labels = generate_overlapping_classes()
    reference = KNeighborsClassifier(20, metric="cosine", weights=lambda distance: np.exp((1 - distance) / 0.1))
    expected = reference.fit(features[:300], labels[:300]).predict_proba(features[300:])
    neighbours = NeighbourSearchResult.from_per_fold_knn_search(features, [(np.arange(300), np.arange(300, 400))], 50)
    assert np.allclose(neighbours.compute_weighted_class_votes(labels, 7, 20, 0.1), expected, atol=1e-4)


def test_selected_k_suits_a_rare_class_and_ignores_evaluation_labels():
    labels = np.repeat([0, 1, 0, 1], [200, 5, 50, 50])
    noise = 0.2 * np.random.default_rng(0).normal(size=(305, 3))
    features = (np.array([[9, 0, 0], [9, 1, 0]])[labels] + noise).astype(np.float32)
    folds = [(np.arange(205), np.arange(205, 305))]
    label_set = RecordingLabelsAndGroups(labels, np.arange(305), 2)
    scores = evaluate_knn(features, label_set, folds, KnnSettings()).scores
    assert scores["top1"] > 0.9
    assert evaluate_knn(features, label_set, folds, KnnSettings(k=20)).scores["top1"] == 0.5
    labels[205:] = 0
    assert evaluate_knn(features, label_set, folds, KnnSettings()).scores["k"] == scores["k"]
