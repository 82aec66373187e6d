"""The fuzz target type. Each module `*_targets.py` of this directory defines `TARGETS`, a dict of them by name."""

from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from eventssl.events.contents import classify_file_contents
from eventssl.events.read import open_events
from eventssl.events.stream import EVENT_DTYPE, Events, ReadingSettings


def assert_valid_chunks(chunks: Iterable[Events]) -> None:
    for chunk in chunks:
        assert [column.dtype for column in chunk] == [EVENT_DTYPE[name] for name in "xytp"]
        assert len({len(column) for column in chunk}) == 1, "the columns differ in length"
        assert (chunk.t[1:] >= chunk.t[:-1]).all(), "t is not sorted"
        assert ((chunk.p == 0) | (chunk.p == 1)).all(), "p is not 0 or 1"


def parse_recording(path: Path) -> None:
    """Classify and read `path` as dataset discovery does."""
    reading = ReadingSettings()
    classify_file_contents(str(path), reading)
    assert_valid_chunks(open_events(str(path), reading).chunks)


class FuzzTarget(NamedTuple):
    file_name: str  # the relative path that each input is written to
    # Takes the working directory, in which it may also write fixed files, and returns the contents of valid inputs.
    build_seeds: Callable[[Path], Iterable[bytes]]
    parse: Callable[[Path], object] = parse_recording  # takes the input's path, and returns or raises EventSSLError
    tokens: tuple[bytes, ...] = ()  # keywords of the format, which mutations insert


def load_targets() -> dict[str, FuzzTarget]:
    targets = {}
    for path in sorted(Path(__file__).parent.glob("*_targets.py")):
        targets |= import_module(f"tests.fuzz.{path.stem}").TARGETS
    return targets
