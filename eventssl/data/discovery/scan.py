"""The scan of a directory or a file: its event sources, and the reason why each other file is not one."""

import json
import mimetypes
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...errors import EventSSLError, Message, Parameter
from ...events.contents import FileInspectionResult, classify_file_contents, needs_file_content_inspection
from ...events.read import (
    SUPPORTED_SUFFIXES,
    ContainerMember,
    RecordingSource,
    find_container_reader,
    get_suffix,
    select_container_members,
)
from ...events.ros import is_bag_directory
from ...events.stream import ReadingSettings
from ..cache_directory import compute_with_disk_cache, get_source_stamp
from ..settings import DataSettings, DirectoryPath, get_configured_directory_role
from .manifest import Manifest, NonEventFileInventory
from .registry_match import detect_public_dataset

LABEL_FILE_NAMES = ("labels.csv", "labels.tsv")
_NON_ANNOTATION_SUFFIXES = (".zip", ".tar", ".7z", ".rar", ".bak", ".part", ".tmp", ".tmp_index", "~", ".pdf", ".log")
_MAX_RUN_MANIFEST_BYTES = 16 << 20
OUTPUT_FILE_REASON = "eventssl wrote it"
# The reason to skip a file or a directory, by a pattern for the start of its name.
_IGNORED_NAMES = {
    r"\.": "it is hidden",
    r"~\$|__MACOSX$": "an office program or an archiver left it",
    r"Caltech101_annotations$": "it is an annotation of N-Caltech101",
    r"frames_number_\d+_split_by_\w+$": "it holds spikingjelly's frames",
}
_IGNORED_NAME_PATTERN = re.compile("|".join(f"({pattern})" for pattern in _IGNORED_NAMES))


def is_run_directory(directory: str | Path) -> bool:
    """Return whether `directory` has a `run.json` that eventssl wrote."""
    path = Path(directory, "run.json")
    with suppress(OSError, ValueError, TypeError, RecursionError):
        if path.is_file() and path.stat().st_size <= _MAX_RUN_MANIFEST_BYTES:
            return {"format_version", "command", "versions"} <= set(json.loads(path.read_bytes()))
    return False


def _may_hold_annotations(path: str) -> bool:
    """Return False for an image, a video, a sound, an archive or a backup."""
    mime_type, encoding = mimetypes.guess_type(f"file{get_suffix(path)}")
    is_media = (mime_type or "").startswith(("image/", "video/", "audio/"))
    return not (is_media or encoding or path.lower().endswith(_NON_ANNOTATION_SUFFIXES))


def _list_files(directory: str) -> list[str]:
    """Return the sorted POSIX paths of all files under `directory`."""
    return sorted(f"{parent}/{name}".replace(os.sep, "/") for parent, _, names in os.walk(directory) for name in names)


def _inspect_file_contents(
    dataset_name: str, paths: list[str], reading: ReadingSettings
) -> dict[str, FileInspectionResult]:
    """Return what each of `paths` holds. The result is cached until a file or `reading` changes."""
    if not paths:
        return {}
    reading = reading.model_copy(update={"transform": None, "select": None})
    cache_key = ("contents", [get_source_stamp(path) for path in paths], reading.model_dump())
    rows = compute_with_disk_cache(
        f"{dataset_name} (file types)",
        len(paths),
        cache_key,
        lambda: [classify_file_contents(path, reading) for path in paths],
    )
    return {path: FileInspectionResult(tuple(names), *rest) for path, (names, *rest) in zip(paths, rows, strict=True)}


class _EventSourceFinder:
    """Finds event sources, and collects the fields of a `NonEventFileInventory` for all other files."""

    def __init__(self, settings: DataSettings) -> None:
        self._settings = settings
        self.skipped: dict[str, str | Message] = {}
        self.problems: dict[str, str] = {}
        self.bags: dict[str, tuple[str, ...]] = {}
        self.candidate_tables: list[str] = []
        self.excluded: set[str] = set()

    def find_event_sources(self, root: Path) -> Iterator[RecordingSource]:
        """Yield the sources under `root`. If `root` is a file, it is a source whatever it appears to hold."""
        if root.is_dir():
            paths = list(self._walk_directory(root.as_posix().rstrip("/"), (), ()))
            inspected = _inspect_file_contents(
                root.name, list(filter(needs_file_content_inspection, paths)), self._settings.reading
            )
        else:
            paths = [root.as_posix()]
            inspected = _inspect_file_contents(
                root.name, list(filter(find_container_reader, paths)), self._settings.reading
            )
            inspected = {path: FileInspectionResult(contents.member_names) for path, contents in inspected.items()}
        for path in paths:
            contents = inspected.get(path)
            if contents is None or not any(contents):
                yield path
            elif contents.problem:
                self.problems[path] = contents.problem
            elif contents.skip_reason:
                self.skipped[path] = contents.skip_reason
                if _may_hold_annotations(path):
                    self.candidate_tables.append(path)
            else:
                selected = select_container_members(list(contents.member_names), self._settings.reading.select)
                yield from (ContainerMember(path, name) for name in selected)
                if len(selected) < len(contents.member_names):
                    self.excluded.add(path)
                if not selected:
                    self.skipped[path] = Message(
                        Parameter("select"), f" chooses none of its events, such as {list(contents.member_names[:4])}"
                    )

    def _walk_directory(self, directory: str, relative: DirectoryPath, ancestors: tuple[str, ...]) -> Iterator[str]:
        """Yield the paths under `directory` that may be recordings, sorted by name within each directory.

        Args:
            directory: an absolute POSIX path.
            relative: the same directory, relative to the dataset's root.
            ancestors: the real paths of the directories that were entered to reach it, to detect link cycles.
        """
        real_path = os.path.realpath(directory)
        if real_path in ancestors:
            self.skipped[directory] = "it is a link to a directory that contains it"
            return
        try:
            entries = {entry.name: entry for entry in os.scandir(directory)}
        except OSError as error:
            self.problems[directory] = f"{directory}: {error.strerror}"
            return
        if "metadata.yaml" in entries and is_bag_directory(directory):
            self.bags[directory] = tuple(_list_files(directory))
            yield directory
            return
        for name, entry in sorted(entries.items(), key=lambda item: item[0]):
            path = f"{directory}/{name}"
            ignored = _IGNORED_NAME_PATTERN.match(name)
            is_broken_link = entry.is_symlink() and not os.path.exists(path)  # noqa: PTH110 (it never raises)
            is_directory = not is_broken_link and entry.is_dir()
            if ignored and ignored.lastindex:
                reason = list(_IGNORED_NAMES.values())[ignored.lastindex - 1]
                self.skipped |= dict.fromkeys(_list_files(path) if is_directory else [path], reason)
            elif (is_directory or is_broken_link) and get_configured_directory_role(
                (*relative, name), self._settings
            ) == "skip":
                excluded = dict.fromkeys(
                    _list_files(path) if is_directory else [path], Message(Parameter("folders"), " skips it")
                )
                self.skipped |= excluded
                self.excluded.update(excluded)
            elif is_broken_link and _may_hold_annotations(path):  # It may stand for a class, a split or a table.
                self.problems[path] = f"{path}: it is a broken link to {Path(path).readlink()}; restore or remove it"
            elif is_directory:
                yield from self._walk_directory(path, (*relative, name), (*ancestors, real_path))
            elif name in ("metrics.csv", "split.csv", "files.csv") and is_run_directory(directory):
                self.skipped[path] = OUTPUT_FILE_REASON
            elif is_broken_link or not entry.is_file():
                self.skipped[path] = "it is not a regular file"
            elif name.lower() in LABEL_FILE_NAMES:  # This reason is shown only if the annotations do not use the file.
                self.skipped[path] = Message(Parameter("label_file"), " replaces it")
                self.candidate_tables.append(path)
            else:
                yield path


def discover_dataset_at_path(path: Path, settings: DataSettings) -> Manifest:
    """Return the manifest of a directory or of one file. Raises `EventSSLError` if it has no event source."""
    if not path.exists():
        raise EventSSLError(f"{path} does not exist; give a recording or a directory of recordings")
    root = Path(os.path.abspath(path))  # noqa: PTH100 (links stay unresolved, since their names may be labels)
    scanner = _EventSourceFinder(settings)
    sources = tuple(scanner.find_event_sources(root))
    if not sources:
        raise EventSSLError(
            f"{path} holds no recordings ({' '.join(SUPPORTED_SUFFIXES)}); unpack any archives first",
            *(f"\n{problem}" for problem in scanner.problems.values()),
            *(Message(f"\n{file} is skipped: ", reason) for file, reason in list(scanner.skipped.items())[:5]),
        )
    inventory = NonEventFileInventory(
        scanner.skipped, scanner.problems, scanner.bags, tuple(scanner.candidate_tables), frozenset(scanner.excluded)
    )
    return detect_public_dataset(Manifest(root.name, sources, path, root.as_posix(), inventory), settings)
