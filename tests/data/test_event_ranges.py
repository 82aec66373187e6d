import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from eventssl.data.event_ranges import compute_range_overlap_mask

event_range = st.builds(
    lambda file, start_us, length_us: (file << 60, start_us, start_us + length_us),
    st.integers(0, 2),
    st.integers(0, 9),
    st.integers(1, 5),
)


@given(st.lists(event_range, max_size=8), st.lists(event_range, max_size=8))
def test_overlap_mask_equals_pairwise_comparison(ranges, other_ranges):
    expected = [any(a[0] == b[0] and a[1] < b[2] and b[1] < a[2] for b in other_ranges) for a in ranges]
    arrays = (np.array(rows, np.int64).reshape(-1, 3) for rows in (ranges, other_ranges))
    assert compute_range_overlap_mask(*arrays).tolist() == expected
