import numpy as np
import pytest

from eventssl import read_events
from eventssl.events.time_high import repair_time_high_words
from tests import factories
from tests.factories import are_events_equal, generate_events, write_file


def repair_values(values, block_length):
    words = (0x8000 | np.array(values, np.uint16))[:, None]
    blocks = np.split(words, range(block_length, len(words), block_length))
    return (np.concatenate(list(repair_time_high_words(blocks, tick_bits=12))).ravel() & 0xFFF).tolist()


@pytest.mark.parametrize("block_length", [2, 3, 99])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([7, 7, 2055, 7, 8], [7, 7, 7, 7, 8]),
        ([6, 7, 300, 9, 10], [6, 7, 8, 9, 10]),
        ([70, 70, 6, 900, 70], [70] * 5),
        ([4094, 4095, 2048, 0, 1], [4094, 4095, 4095, 0, 1]),
        ([7, 8, 8, 7, 8], [7, 8, 8, 8, 8]),
        ([2, 9, 8, 9, 9], [2, 9, 9, 9, 9]),
        ([7, 7, 3000, 3000, 3001], None),  # a pause
        ([900, 900, 0, 0, 1], None),  # a clock reset
        ([5, 1029, 2053, 3077, 5, 1029], None),  # a long pause, as faery writes it
    ],
)
def test_only_values_that_the_clock_does_not_continue_from_are_replaced(values, expected, block_length):
    assert repair_values(values, block_length) == (expected or values)


@pytest.mark.parametrize(("version", "value_bits"), [("2.0", 28), ("3.0", 12)])
def test_error_in_any_bit_of_a_time_high_word_changes_no_event(tmp_path, version, value_bits):
    events = generate_events(300)
    events["t"] += 9_000_000
    events["t"][99:103] = events["t"][100]  # A camera repeats each TIME_HIGH value.
    if version == "2.0":
        words = factories.encode_evt2_words(events).astype("<u4")
    else:
        words = np.frombuffer(factories.encode_evt3_words(events), "<u2").reshape(-1, 4)
    for bit in range(value_bits):
        corrupted = words.copy()
        corrupted[100, 0] ^= 1 << bit
        path = write_file(tmp_path / "a.raw", f"% evt {version}\n% end\n".encode() + corrupted.tobytes())
        assert are_events_equal(read_events(path), events), bit
