"""The lookup of event sources by the names that tables and side files use for them."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from ...events.read import RecordingSource, get_recording_source_path
from .spelling import normalize_unicode_and_strip

_MAX_NAME_LENGTH = 4096  # characters; the longest path on Linux
_MAX_COMPONENT_COUNT = 64
_VIDEO_SUFFIX = re.compile(r"\.(avi|mp4|mov|mkv|webm)$", re.IGNORECASE)
_MAX_OUTSIDE_FILE_COUNT = 200_000  # files outside the dataset that are searched for a name collision


def _normalize_path(path: Path | str) -> str:
    """Return `path` in POSIX form, with a container's member as one more component."""
    return posixpath.normpath(normalize_unicode_and_strip(str(path)).replace("\\", "/").replace("::", "/"))


def _iterate_path_tails(path: str, base_directory: str) -> Iterator[str]:
    """Yield each trailing run of the components of `path` below `base_directory`, with and without the file suffix."""
    components = path.removeprefix(base_directory).strip("/").split("/")
    for start in range(len(components)):
        tail = "/".join(components[start:])
        yield from (tail, posixpath.splitext(tail)[0])


class SourceNameLookup:
    """Looks up the `sources` under `base_directory` by name. The name of a container resolves to all its members."""

    def __init__(self, sources: Iterable[RecordingSource], base_directory: Path) -> None:
        self._sources = sources
        self._base = _normalize_path(base_directory)
        self._outside_tails: dict[Path, set[str] | None] = {}  # None if there are too many files to list

    @cached_property
    def _sources_by_path(self) -> dict[str, list[RecordingSource]]:
        sources = defaultdict(list)
        for source in self._sources:
            for path in {get_recording_source_path(source), str(source)}:
                sources[_normalize_path(path)].append(source)
        return sources

    @cached_property
    def _paths_by_tail(self) -> dict[str, set[str]]:
        paths = defaultdict(set)
        for path in self._sources_by_path:
            for tail in _iterate_path_tails(path, self._base):
                paths[tail].add(path)
        return paths

    def find_sources_by_name(self, name: str, directory: Path) -> list[RecordingSource]:
        """Return the sources that `name` denotes in a table whose relative paths start at `directory`.

        Args:
            name: a relative path, which may begin with the name of `directory`; an absolute path, which may be from
                another machine; or the end of exactly one source's path, in which a video's suffix is ignored.

        Raises:
            ValueError: `name` is the end of several paths.
        """
        if len(name) > _MAX_NAME_LENGTH or "\0" in name or name.count("/") + name.count("\\") > _MAX_COMPONENT_COUNT:
            return []
        name = _normalize_path(name)
        start = _normalize_path(directory)
        components = name.split("/")
        candidates = [posixpath.normpath(posixpath.join(start, name))]
        if re.match(r"/|[A-Za-z]:/", name):
            candidates += [f"{start}/{'/'.join(components[index:])}" for index in range(1, len(components))]
            with suppress(UnicodeError):  # JSON can spell a lone surrogate.
                candidates.append(_normalize_path(os.path.realpath(name)))
        elif components[0] == directory.name:
            candidates.append(f"{start}/{'/'.join(components[1:])}")
        for path in candidates:
            if path in self._sources_by_path:
                return self._sources_by_path[path]
        name = _VIDEO_SUFFIX.sub("", name)
        paths = self._paths_by_tail.get(name, set())
        if (
            paths
            and self._base.startswith(start.rstrip("/") + "/")
            and self._matches_file_outside_dataset(name, directory)
        ):
            return []
        paths = {path for path in paths if path.startswith(start + "/")} or paths
        if len(paths) > 1:
            raise ValueError(
                f"{name!r} could be any of {len(paths)} recordings; give its path from this file's directory"
            )
        return [source for path in paths for source in self._sources_by_path[path]]

    def has_source_with_name(self, name: str, directory: Path) -> bool:
        """Return whether `name` denotes at least one source, even ambiguously."""
        try:
            return bool(name and self.find_sources_by_name(name, directory))
        except ValueError:
            return True

    def is_source_name_or_path(self, token: str) -> bool:
        """Return whether a `token` of arbitrary text ends like a source's path. A bare number does not count."""
        components = _VIDEO_SUFFIX.sub("", normalize_unicode_and_strip(token).replace("\\", "/")).rsplit("/", 2)
        tails = components[-1], "/".join(components[-2:])
        return any(tail in self._paths_by_tail and not tail.isdecimal() for tail in tails)

    def _matches_file_outside_dataset(self, name: str, ancestor: Path) -> bool:
        """Return whether `name` could also denote a file that is under `ancestor` but outside the dataset."""
        if ancestor not in self._outside_tails:
            paths = (f"{_normalize_path(parent)}/{file}" for parent, _, files in os.walk(ancestor) for file in files)
            outside = list(
                islice((path for path in paths if not path.startswith(self._base + "/")), _MAX_OUTSIDE_FILE_COUNT)
            )
            all_tails = {tail for path in outside for tail in _iterate_path_tails(path, _normalize_path(ancestor))}
            self._outside_tails[ancestor] = all_tails if len(outside) < _MAX_OUTSIDE_FILE_COUNT else None
        tails = self._outside_tails[ancestor]
        return tails is None or name in tails
