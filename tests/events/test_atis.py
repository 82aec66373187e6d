import numpy as np
import pytest

from eventssl import EventSSLError, read_events
from tests.factories import EVENT_DTYPE, are_events_equal, encode_atis, write_file


def test_real_n_mnist_files_match_tonic(real_data_directory):
    from tonic.io import read_mnist_file

    for path in sorted((real_data_directory / "n-mnist").rglob("*.bin"))[:20]:
        assert are_events_equal(read_events(path), read_mnist_file(str(path), np.dtype(EVENT_DTYPE)))


def test_overflow_marker_advances_later_timestamps(tmp_path):
    records = np.array([(1, 2, 100, 1), (0, 240, 0, 0), (3, 4, 50, 0)], EVENT_DTYPE)
    path = write_file(tmp_path / "a.bin", encode_atis(records))
    assert read_events(path).tolist() == [(1, 2, 100, 1), (3, 4, 50 + 8192, 0)]


def test_headerless_evt2_is_rejected_with_a_working_remedy(field_directory, tmp_path):
    path = field_directory / "headerless_evt2.bin"
    with pytest.raises(EventSSLError, match=r"not in the ATIS format.*% evt 2.0"):
        read_events(path)
    events = read_events(write_file(tmp_path / "a.raw", b"% evt 2.0\n" + path.read_bytes()))
    assert (len(events), events["p"].sum(), np.ptp(events["t"])) == (119_317, 91_930, 2_947_587)
