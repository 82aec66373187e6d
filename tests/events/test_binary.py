import numpy as np
import pytest

from eventssl import read_events
from tests.events.writers import ENCODERS
from tests.factories import are_events_equal, generate_events, write_file


def test_record_that_starts_with_the_comment_prefix_is_an_event(tmp_path):
    words = [[ord("#") << 24 | 10 << 12, 0x0A], [5 << 22, 0x0A0A]]
    content = b"#!AER-DAT2.0\r\n# AEChip: DAVIS240C\r\n" + np.array(words, ">u4").tobytes()
    assert read_events(write_file(tmp_path / "a.aedat", content)).tolist() == [(229, 39, 10, 0), (239, 174, 2570, 0)]


@pytest.mark.parametrize(
    ("file_name", "start_us", "duration_us"),
    [
        ("a.bin", 0, 30e6),
        ("a.dat", 2**32 - 1e6, 3e6),
        ("a.aedat", 2**32 - 1e6, 3e6),
        ("b.aedat", 2**31 - 1e6, 3e6),
        ("a.RAW", 0, 60e6),
    ],
)
def test_wrapped_counter_is_unwrapped_across_chunks(tmp_path, small_chunks, file_name, start_us, duration_us):
    events = generate_events(3000, 34, 34, int(duration_us))
    events["t"] += int(start_us)
    assert are_events_equal(read_events(write_file(tmp_path / file_name, ENCODERS[file_name](events))), events)
