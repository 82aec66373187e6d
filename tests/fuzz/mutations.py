"""Random mutations of a valid input."""

import re
from collections.abc import Sequence
from random import Random

_HEADER_BYTES = 256
_MAX_REPEATED_BYTES = 1 << 18
_NUMBER = re.compile(rb"\d+(\.\d+)?")
_BOUNDARY_NUMBERS = b"0 -1 0.5 65536 2147483648 4294967296 9223372036854775808 1e308 1e999 nan inf -inf".split()
_COMMON_TOKENS = (*(bytes([byte]) for byte in b"\0\n\r\t ,;\"'#%-.:[{\xff"), b"\xef\xbb\xbf", b"\xc2\xa0", b"9" * 5000)


def _generate_boundary_integer(rng: Random) -> bytes:
    """Return 1, 2, 4 or 8 bytes that encode an integer at or next to a power of two."""
    byte_count = rng.choice([1, 2, 4, 8])
    bit_count = 8 * byte_count
    exponent = rng.choice([0, bit_count - 1, bit_count, rng.randrange(bit_count)])
    value = (2**exponent + rng.choice([-1, 0, 1])) % 2**bit_count
    return value.to_bytes(byte_count, rng.choice(["little", "big"]))


def _apply_one_mutation(content: bytearray, seeds: Sequence[bytes], tokens: Sequence[bytes], rng: Random) -> None:
    start = rng.randrange(min(len(content), _HEADER_BYTES) if rng.random() < 0.3 else len(content))
    length = rng.choice([1, 2, 4, 8, 16, rng.randint(1, 200)])
    # Most mutations keep the length, because a change of length invalidates every later offset of a binary format.
    match rng.choice(["flip", "integer", "random"] * 3 + ["number", "token", "delete", "repeat", "splice", "truncate"]):
        case "flip":
            content[start] ^= 1 << rng.randrange(8)
        case "integer":
            replacement = _generate_boundary_integer(rng)
            content[start : start + len(replacement)] = replacement
        case "random":
            content[start : start + length] = rng.randbytes(length)
        case "number":
            if number := _NUMBER.search(content, start):
                content[number.start() : number.end()] = rng.choice(_BOUNDARY_NUMBERS)
        case "token":
            token = rng.choice(rng.choice([tokens or _COMMON_TOKENS, _COMMON_TOKENS]))
            content[start : start + rng.choice([0, len(token)])] = token
        case "delete":
            del content[start : start + length]
        case "repeat":
            repeat_count = rng.choice([1, 2, 100, _MAX_REPEATED_BYTES // length])
            content[start:start] = content[start : start + length] * repeat_count
        case "splice":
            other = rng.choice(seeds)
            content[start:] = other[rng.choice([start, rng.randint(0, len(other))]) :]
        case "truncate":
            del content[start:]


def generate_mutated_input(seeds: Sequence[bytes], tokens: Sequence[bytes], rng: Random) -> bytes:
    """Return one of `seeds` with one to eight mutations."""
    content = bytearray(rng.choice(seeds))
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        if content:
            _apply_one_mutation(content, seeds, tokens, rng)
    return bytes(content)
