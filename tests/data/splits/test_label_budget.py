import numpy as np
import pytest

from eventssl import EventSSLError
from eventssl.data.splits.label_budget import sample_indices_within_label_budget

LABELS = np.repeat([0, 1, 2], [500, 495, 5])


def test_budget_is_balanced_and_seeded():
    assert sorted(np.bincount(LABELS[sample_indices_within_label_budget(LABELS, "100", 0)])) == [5, 47, 48]
    assert set(sample_indices_within_label_budget(LABELS, "10%", 0)) == set(
        sample_indices_within_label_budget(LABELS, 100, 0)
    )
    assert set(sample_indices_within_label_budget(LABELS, 100, 0)) != set(
        sample_indices_within_label_budget(LABELS, 100, 1)
    )


@pytest.mark.parametrize("budget", ["2", "1001", "0.1", "many"])
def test_invalid_budget_is_rejected(budget):
    with pytest.raises(EventSSLError) as caught:
        sample_indices_within_label_budget(LABELS, budget, 0)
    assert "--labels" in caught.value.message.format_for_cli()
