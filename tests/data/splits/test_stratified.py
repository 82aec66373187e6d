from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from eventssl.data.recording import Recording
from tests.data.splits.helpers import split_recordings


def test_splits_are_stratified_seeded_and_independent_of_order():
    recordings = [Recording(f"{index}", f"{index}", "ab"[index >= 100]) for index in range(150)]
    assigned = split_recordings(recordings).recordings
    assert Counter((recording.label, recording.split) for recording in assigned) == {
        ("a", "test"): 20,
        ("a", "val"): 8,
        ("a", "train"): 72,
        ("b", "test"): 10,
        ("b", "val"): 4,
        ("b", "train"): 36,
    }
    assert set(split_recordings(recordings[::-1]).recordings) == set(assigned)
    assert set(split_recordings(recordings, split_seed=1).recordings) != set(assigned)


@given(
    st.lists(st.tuples(st.sampled_from(["a", "b", None]), st.integers(0, 9)), min_size=1, max_size=60),
    st.integers(0, 9),
)
def test_each_group_has_one_split_and_every_class_trains(rows, seed):
    recordings = [Recording(f"{i}", f"{i}", label, group=f"g{group}") for i, (label, group) in enumerate(rows)]
    assigned = split_recordings(recordings, split_seed=seed).recordings
    assert len({(r.group, r.split) for r in assigned}) == len({r.group for r in assigned})
    assert {r.label for r in assigned if r.split == "train"} >= {label for label, _ in rows} - {None}
