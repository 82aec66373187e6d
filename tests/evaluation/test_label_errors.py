from eventssl.evaluation.label_errors import find_label_errors
from tests.evaluation.synthetic_features import generate_gaussian_blobs


def test_find_label_errors_reports_exactly_the_corrupted_labels():
    features, labels = generate_gaussian_blobs([200] * 5, 1)
    assert not find_label_errors(features, labels, 5)
    corrupted_labels = labels.copy()
    corrupted_labels[:50] = (labels[:50] + 1) % 5
    errors = find_label_errors(features, corrupted_labels, 5)
    assert {(error.sample_index, error.suggested_class) for error in errors} == set(enumerate(labels[:50]))
