"""Classify a file by its name and first bytes, before a dataset is split or its events are read."""

import mimetypes
import re
from collections.abc import Callable
from contextlib import ExitStack
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

from ..errors import EventSSLError
from . import npy, text
from .column_names import match_column_roles, split_name_into_words
from .errors import NotEventDataError, UnrecognisedFormatError
from .heuristics import has_sidecar_name
from .read import CONTAINERS, READERS, find_container_reader, get_suffix, wrap_read_errors
from .stream import ReadingSettings

# For the general-purpose formats: a function that raises unless the file holds events.
_CONTENT_CHECKS: dict[str, Callable[[BufferedReader, ReadingSettings], None]] = {
    ".npy": npy.require_event_array,
    **{suffix: text.require_event_table for suffix, reader in READERS.items() if reader is text.read_text_table},
}
_FILE_SIGNATURES = {
    ".aedat": rb"#!AER-DAT",
    ".raw": rb"(%.*\n)*% (evt \d|format EVT)",
    ".dat": rb"% Data file containing (CD|Event2d|TD)",
    ".es": rb"Event Stream",
    ".bag": rb"#ROSBAG",
}
_UNSUPPORTED_EVENT_SUFFIX = re.compile(r"\.(aer|aedat\d|aedz|dvs|evt\d*|events?|bs[13])$")
_UNSUPPORTED_DATA_SUFFIXES = ".json", ".jsonl", ".pkl", ".pickle", ".pt", ".pth", ".parquet", ".feather", ".arrow"
_COMPRESSED_SUFFIXES = ".gz", ".bz2", ".xz", ".zst", ".lz4"
_ARCHIVE_SUFFIXES = ".zip", ".tar", ".tgz", ".7z", ".rar"
_TEMPORARY_SUFFIXES = ".bak", ".part", ".tmp", ".tmp_index", ".crdownload"
_MIN_UNSUPPORTED_RECORDING_BYTES = 2000  # a smaller file is not reported as events because of its name alone
_SMALL_FILE_BYTES = 1000  # a smaller file with a sidecar's name is skipped, whatever error it raises
_UNKNOWN_SUFFIX_REASON = "its ending is not that of a recording"


class FileInspectionResult(NamedTuple):
    """The result of inspecting a file. With no field set, the file is one recording."""

    member_names: tuple[str, ...] = ()  # its cameras or recordings, if it holds several
    skip_reason: str | None = None  # why it is not a recording
    problem: str | None = None  # the error message for a file that seems to hold events but cannot be read


def needs_file_content_inspection(path: str) -> bool:
    """Return False for a camera format, whose suffix alone makes it a recording unless it has a sidecar's name."""
    suffix = get_suffix(path)
    return suffix not in READERS or suffix in _CONTENT_CHECKS or has_sidecar_name(path)


def _has_event_file_name(path: str) -> bool:
    if not {"event", "events", "ev", "evs"} & set(split_name_into_words(Path(path).stem)):
        return False
    return not has_sidecar_name(path) and Path(path).stat().st_size >= _MIN_UNSUPPORTED_RECORDING_BYTES


def _detect_suffix_from_signature(path: str) -> str | None:
    """Return the suffix of the event format that the file's first bytes show, if they show one."""
    mime_type = mimetypes.guess_type(path)[0] or ""
    if mime_type.startswith(("image/", "video/", "audio/")):
        return None
    with open(path, "rb") as file:  # noqa: PTH123
        first_bytes = file.read(4096)
    for suffix, signature in _FILE_SIGNATURES.items():
        if re.match(signature, first_bytes):
            return suffix
    if get_suffix(path):
        return None
    first_line = first_bytes.partition(b"\n")[0][:40].decode("latin-1")
    return ".csv" if len(match_column_roles(split_name_into_words(first_line))) == 4 else None


def _inspect_unsupported_file(path: str) -> FileInspectionResult:
    """Decide whether a file whose suffix has no reader is skipped or reported as a problem."""
    suffix = get_suffix(path)
    stem = path.removesuffix(Path(path).suffix)
    if suffix in _ARCHIVE_SUFFIXES or (suffix in _COMPRESSED_SUFFIXES and get_suffix(stem) == ".tar"):
        return FileInspectionResult(skip_reason="it is an archive, and archives are not unpacked")
    if suffix in _TEMPORARY_SUFFIXES or path.endswith("~"):
        return FileInspectionResult(skip_reason="it is a backup, an index or an unfinished download")
    if suffix in _COMPRESSED_SUFFIXES and get_suffix(stem) in READERS | CONTAINERS and not has_sidecar_name(path):
        if Path(stem).exists():
            return FileInspectionResult(skip_reason="it is unpacked beside itself")
        return FileInspectionResult(problem=f"{path}: it is compressed; unpack it")
    detected_suffix = _detect_suffix_from_signature(path)
    if detected_suffix:
        return FileInspectionResult(problem=f"{path}: it holds events; end its name with {detected_suffix}")
    if _UNSUPPORTED_EVENT_SUFFIX.search(suffix) or (
        suffix in _UNSUPPORTED_DATA_SUFFIXES and _has_event_file_name(path)
    ):
        return FileInspectionResult(
            problem=f"{path}: its name suggests events, in a format that is not supported; convert it"
        )
    return FileInspectionResult(skip_reason=_UNKNOWN_SUFFIX_REASON)


def _inspect_with_reader(path: str, reading: ReadingSettings) -> FileInspectionResult:
    """Read the start of the file with the reader for its suffix, and let that reader's errors propagate."""
    suffix = get_suffix(path)
    if suffix in READERS:
        with open(path, "rb") as file:  # noqa: PTH123
            if suffix in _CONTENT_CHECKS:
                _CONTENT_CHECKS[suffix](file, reading)
            else:
                next(READERS[suffix](file, reading).chunks, None)
        return FileInspectionResult()
    container_reader = find_container_reader(path)
    if container_reader is None:
        return _inspect_unsupported_file(path)
    with ExitStack() as stack:
        member_names = tuple(container_reader(path, reading, stack))
    return FileInspectionResult(member_names if len(member_names) > 1 else ())


def _classify_read_error(path: str, error: BaseException | None) -> FileInspectionResult:
    """Decide what a file is from the `error` that its reader raised."""
    if isinstance(error, NotEventDataError):
        if re.search(r"events_(xy|[xyp])\.npy$", path):
            return FileInspectionResult(
                problem=f"{path}: it is one column of events; save the columns together as an .npz"
            )
        return FileInspectionResult(skip_reason=str(error))
    if get_suffix(path) not in READERS | CONTAINERS and not Path(path).is_dir():
        return FileInspectionResult(skip_reason=_UNKNOWN_SUFFIX_REASON)
    is_small = Path(path).is_file() and Path(path).stat().st_size < _SMALL_FILE_BYTES
    if has_sidecar_name(path) and (is_small or isinstance(error, UnrecognisedFormatError)):
        return FileInspectionResult(skip_reason="it is named as a side file, and does not read as events")
    return FileInspectionResult()


def classify_file_contents(path: str, reading: ReadingSettings) -> FileInspectionResult:
    """Classify a file. One that cannot be classified counts as a recording, so that reading it reports the cause."""
    try:
        with wrap_read_errors(path):
            return _inspect_with_reader(path, reading)
    except EventSSLError as error:
        return _classify_read_error(path, error.__cause__)
