"""Names, locks, lists and clears the directories of the cache. Only files that eventssl wrote are ever deleted."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from ..console import log_info
from ..errors import EventSSLError
from ..files import write_json

_CACHE_VERSION = 6  # increment it whenever a reader, the framing or the cache's format changes
METADATA_FILE = "about.json"  # written last, so a directory without it is incomplete
DISK_SPACE_HINT = "free some space (`eventssl cache clear`), or set EVENTSSL_CACHE to another directory"
_MARKER_FILE = ".eventssl-cache"  # written first; it identifies a directory as a cache
_CACHE_FILE_PATTERN = re.compile(
    r"(\.partial-)?(about\.json|index\.npz)|entries[-\d]*\.bin|(train|test)/[a-z]+/\d{3}\.npy"
)


def get_cache_root() -> Path:
    return Path(os.environ.get("EVENTSSL_CACHE") or user_cache_path("eventssl"))


def get_cache_directory(*key: Any) -> Path:
    """Return the directory for `key`, whose `ascii()` must be the same in every process."""
    return get_cache_root() / hashlib.sha256(ascii((_CACHE_VERSION, *key)).encode()).hexdigest()[:24]


def get_source_stamp(path: str) -> tuple[int, str]:
    """Return the size in bytes of the file at `path`, and `path:size:mtime:ctime`, or only `path` if it is missing."""
    try:
        status = os.stat(path)  # noqa: PTH116 (pathlib is measurably slower on many small files)
    except OSError:
        return 0, path
    return status.st_size, f"{path}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold the inter-process lock of `directory`, and report an `OSError` in the block as an unwritable cache."""
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{directory}.lock"):
            yield
    except OSError as error:
        raise EventSSLError(
            f"cannot write the cache in {directory.parent}: {error.strerror}; {DISK_SPACE_HINT}"
        ) from error


def create_cache_directory(directory: Path) -> None:
    """Create `directory` if it is missing, and mark it as a cache."""
    directory.mkdir(exist_ok=True)
    (directory / _MARKER_FILE).touch()


def _list_cache_files(directory: Path) -> list[Path]:
    paths = directory.rglob("*")
    return [path for path in paths if _CACHE_FILE_PATTERN.fullmatch(path.relative_to(directory).as_posix())]


def _remove_cache_directory(directory: Path) -> None:
    for path in [*_list_cache_files(directory), directory / _MARKER_FILE]:
        path.unlink(missing_ok=True)
    for path in [*directory.glob("t*/*/"), directory / "train", directory / "test", directory]:
        with suppress(OSError):  # it is missing, or holds a file that eventssl did not write
            path.rmdir()


@contextmanager
def build_cache_directory_or_roll_back(directory: Path) -> Iterator[None]:
    """Empty the locked `directory` before the block, and remove it if the block raises."""
    _remove_cache_directory(directory)
    create_cache_directory(directory)
    try:
        yield
    except BaseException:
        _remove_cache_directory(directory)
        raise


def compute_with_disk_cache(name: str, file_count: int, key: Any, compute: Callable[[], Any]) -> Any:
    """Return the small result of `compute()` after a round trip through JSON, computing it once for each `key`.

    `name` and `file_count` describe it in `eventssl cache list`.
    """
    directory = get_cache_directory("value", key)
    with lock_directory(directory):
        if "value" not in _read_cache_metadata(directory):
            with build_cache_directory_or_roll_back(directory):
                write_json(directory / METADATA_FILE, {"name": name, "recordings": file_count, "value": compute()})
        return _read_cache_metadata(directory)["value"]


def _read_cache_metadata(directory: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((directory / METADATA_FILE).read_text("utf-8")))
    return {}


def _describe_cache(directory: Path) -> dict[str, Any]:
    metadata = _read_cache_metadata(directory)
    byte_count = 0
    for path in _list_cache_files(directory):
        with suppress(FileNotFoundError):  # another process has just removed a stale shard
            byte_count += path.stat().st_size
    return {
        "folder": str(directory),
        "name": metadata.get("name", "(unfinished)"),
        "recordings": metadata.get("recordings", 0),
        "bytes": byte_count,
    }


def list_caches() -> list[dict[str, Any]]:
    """Return the `folder`, `name`, `recordings` and `bytes` of each cache."""
    markers = sorted(get_cache_root().glob(f"{'[0-9a-f]' * 24}*/{_MARKER_FILE}"))
    return [_describe_cache(marker.parent) for marker in markers if not marker.parent.is_symlink()]


def clear_caches() -> list[dict[str, Any]]:
    """Remove every cache that no process is building, and return the removed ones as `list_caches` describes them."""
    removed = []
    for cache in list_caches():
        try:
            with FileLock(f"{cache['folder']}.lock", timeout=0):
                _remove_cache_directory(Path(cache["folder"]))
            removed.append(cache)
        except Timeout:
            log_info(f"{cache['folder']} is being built, and is kept.")
    return removed
