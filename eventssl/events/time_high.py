"""Repair of corrupt TIME_HIGH words in Prophesee's encodings, where one such word can shift every later timestamp."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numba
import numpy as np
from numpy import ndarray

TIME_HIGH = 8  # the word type, in the top four bits
_MAX_RESUME_GAP_US = 1 << 18  # the longest time between the valid words on either side of a corrupt run
_MAX_CORRUPT_RUN = 2  # consecutive TIME_HIGH words. Not 3: in a pause, faery spans EVT3's period in four steps
_NO_VALUE = -1


@numba.njit(cache=True, nogil=True)
def _find_time_high_indices(words: ndarray, value_bits: int, max_count: int) -> ndarray:
    indices = np.empty(min(len(words), max_count), np.int32)
    count = 0
    for i in range(len(words)):
        if np.int64(words[i]) >> value_bits == TIME_HIGH:
            indices[count] = i
            count += 1
            if count == max_count:
                break
    return indices[:count]


@numba.njit(cache=True, nogil=True)
def _find_repairs(
    words: ndarray, next_words: ndarray, previous: int, value_bits: int, max_gap: int
) -> tuple[ndarray, ndarray, int]:
    """Find the corrupt TIME_HIGH words: those after which a later one resumes the clock from the value before.

    A pause, a wrap and a clock reset are all kept, because the later values continue from them.

    Args:
        words: the block to check.
        next_words: the block after it, which may be empty.
        previous: the last TIME_HIGH value before the block, or `_NO_VALUE`.
        value_bits: the width of a word without its type.
        max_gap: `_MAX_RESUME_GAP_US` in ticks.

    Returns:
        The indices of the corrupt words, their replacements, and `previous` for the next block.
    """
    mask = (1 << value_bits) - 1
    indices = _find_time_high_indices(words, value_bits, len(words))
    next_indices = _find_time_high_indices(next_words, value_bits, _MAX_CORRUPT_RUN + 1)
    values = np.concatenate((words[indices], next_words[next_indices]))
    replacements = np.empty(len(indices), np.int64)
    count = 0
    for i in range(len(indices)):
        value = np.int64(values[i]) & mask
        step = 0 if previous == _NO_VALUE else value - previous & mask
        # A step of 1 is normal, so a corrupt value further ahead must not count against it.
        for j in range(i + 1, min(i + 1 + min(step, _MAX_CORRUPT_RUN), len(values))):
            gap = np.int64(values[j]) - previous & mask
            is_repeated = j + 1 < len(values) and values[j + 1] == values[i]  # Then word j is the corrupt one.
            if gap < step and gap <= max_gap and not is_repeated:
                value = previous + gap // 2 & mask
                indices[count] = indices[i]
                replacements[count] = TIME_HIGH << value_bits | value
                count += 1
                break
        previous = int(value)
    return indices[:count], replacements[:count], previous


def repair_time_high_words(blocks: Iterable[ndarray], tick_bits: int, word_field: int = 0) -> Iterator[ndarray]:
    """Yield `blocks`, with each corrupt TIME_HIGH value replaced by the mean of its valid neighbours.

    Args:
        blocks: unsigned integer arrays [records, fields].
        tick_bits: a TIME_HIGH value counts units of `2**tick_bits` microseconds.
        word_field: the field that holds the word.
    """
    previous = _NO_VALUE
    nonempty_blocks = (block for block in blocks if len(block))
    for block, next_block in pairwise(chain(nonempty_blocks, [None])):
        assert block is not None
        words = block[:, word_field]
        next_words = words[:0] if next_block is None else next_block[:, word_field]
        indices, replacements, previous = _find_repairs(
            words, next_words, previous, 8 * words.itemsize - 4, _MAX_RESUME_GAP_US >> tick_bits
        )
        if len(indices):
            block = block.copy()
            block[indices, word_field] = replacements
        yield block
