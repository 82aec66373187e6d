"""Atomic file writes, digests, and checks on output paths and format versions."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from .errors import EventSSLError


@contextmanager
def write_atomically(path: Path, exclusive: bool = False) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block succeeds. A crash never leaves a partial file.

    Args:
        path: the file to write. Its directory is created if needed.
        exclusive: fail if `path` exists, so that the later of two concurrent writers gets an error.
    """
    temporary_path = path.with_name(f".partial-{uuid4().hex[:8]}-{path.name}" if exclusive else f".partial-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        if exclusive:
            _create_file_exclusively(path)
        temporary_path.replace(path)
    except OSError as error:
        raise EventSSLError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if temporary_path.exists():
            temporary_path.unlink()


def _create_file_exclusively(path: Path) -> None:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise EventSSLError(
            f"{path} already exists: another command has just written it; choose another name"
        ) from None


def write_text(path: Path, text: str, exclusive: bool = False) -> None:
    with write_atomically(path, exclusive) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def compute_digest(*values: Any) -> str:
    """Return 16 hex digits of the SHA-256 of numpy arrays and JSON values. It is the same in every process."""
    text = json.dumps(values, sort_keys=True, default=lambda array: hashlib.sha256(array.tobytes()).hexdigest())
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def require_new_path(path: Path) -> None:
    if path.exists():
        raise EventSSLError(f"{path} already exists; choose another name, or remove it first")


def check_format_version(path: Path, version: Any, max_version: int) -> None:
    if not isinstance(version, int):
        raise EventSSLError(f"{path} has no format version, so eventssl did not write it")
    if version > max_version:
        raise EventSSLError(
            f"{path} has format version {version}, and this release reads up to {max_version}; upgrade eventssl"
        )
