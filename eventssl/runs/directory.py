"""The run directory. One process locks it, and no run overwrites the files of another."""

import csv
import io
import json
import os
import pickle
import platform
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from importlib.metadata import version
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from ..console import is_main_process
from ..errors import EventSSLError, Message, Parameter
from ..files import check_format_version, write_atomically, write_json, write_text
from ..results import CommonReportKeys
from .migrations import migrate_checkpoint, migrate_manifest
from .tracker import ExperimentTracker

RUN_FORMAT_VERSION = 1
MANIFEST_FILE_NAME = "run.json"
REPORT_FILE_NAME = "report.json"
MODEL_FILE_NAME = "encoder.safetensors"
RunManifest = dict[str, Any]  # the contents of `run.json`

_CHECKPOINT_FILE_NAME = "checkpoint.pt"
_RUN_PATH_VARIABLE = "EVENTSSL_RUN"  # passes the directory to the processes that Lightning starts
_RECORDED_PACKAGES = "eventssl", "torch", "lightly", "spikingjelly", "pytorch-lightning", "numba", "numpy"
_CHOOSE_ANOTHER_OUT = Message("choose another ", Parameter("out"))


class RunDirectory:
    """The output directory of one command. Constructing it checks the directory and writes nothing.

    Args:
        command: the name that `run.json` and the report record. Only the same command can resume the run.
        out: the directory. By default, a new one under `runs/`.
        resume: continue the run in `out`, if there is one. Its manifest becomes `saved_manifest`.
        tracker: receives the run's settings and metrics.
    """

    def __init__(
        self,
        command: str,
        out: str | PathLike[str] | None,
        resume: bool = False,
        tracker: ExperimentTracker | None = None,
    ) -> None:
        if out is None and resume:
            raise EventSSLError(
                Parameter("resume", True), " needs ", Parameter("out"), ", the directory of the run to continue"
            )
        self.command = command
        self.path = _choose_default_run_directory(command) if out is None else Path(out)
        self.tracker = tracker or ExperimentTracker()
        self._resume = resume
        self.saved_manifest = self._check_directory_unused_or_resumable()

    def _check_directory_unused_or_resumable(self) -> RunManifest | None:
        """Return the manifest of the run to resume, or None if the directory is unused. Otherwise, raise."""
        has_checkpoint = (self.path / _CHECKPOINT_FILE_NAME).exists()
        if self._resume and has_run_manifest(self.path):
            saved = read_manifest(self.path)
            if saved.get("command") != self.command:
                raise EventSSLError(f"{self.path} is a {saved.get('command')} run, so {self.command} cannot resume it")
            is_linear_probe = saved.get("inputs", {}).get("linear")  # a linear probe writes no checkpoint
            if (self.path / MODEL_FILE_NAME).exists() and not (has_checkpoint or is_linear_probe):
                raise EventSSLError(
                    f"{self.path} is finished and its checkpoint is gone, so ",
                    Parameter("resume", True),
                    " would replace its encoder. To train it further, pass it as the encoder of a new run",
                )
            return saved
        has_files = any(not path.name.startswith((".lock", ".partial-")) for path in self.path.glob("*"))
        if (has_files or self.path.is_file()) and is_main_process():
            hint = Message(", or continue it with ", Parameter("resume", True)) if has_checkpoint else ""
            raise EventSSLError(f"{self.path} already exists; ", _CHOOSE_ANOTHER_OUT, hint)
        return None

    @contextmanager
    def open_run_for_writing(self, manifest: RunManifest) -> Iterator[None]:
        """Lock the directory, write `manifest` to `run.json` and start the tracker, in the main process only."""
        if not is_main_process():
            yield
            return
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise EventSSLError(f"another process is using {self.path}; stop it, or ", _CHOOSE_ANOTHER_OUT) from None
        except OSError as error:
            raise EventSSLError(f"cannot write to {self.path}: {error.strerror}; ", _CHOOSE_ANOTHER_OUT) from error
        with lock:
            if self._check_directory_unused_or_resumable() != self.saved_manifest:
                raise EventSSLError(f"another process has just used {self.path}; ", _CHOOSE_ANOTHER_OUT)
            os.environ[_RUN_PATH_VARIABLE] = str(self.path)
            versions = {"python": platform.python_version()} | {name: version(name) for name in _RECORDED_PACKAGES}
            header = {"format_version": RUN_FORMAT_VERSION, "command": self.command, "versions": versions}
            self.manifest = header | manifest
            write_json(self.path / MANIFEST_FILE_NAME, self.manifest)
            with self.tracker.track_run(self.path, self.manifest):
                yield

    def build_report_header(self) -> CommonReportKeys:
        """Return the keys that every result with a report starts with."""
        return {"format_version": RUN_FORMAT_VERSION, "command": self.command, "out": str(self.path)}

    def write_csv_table(self, file_name: str, rows: Iterable[Sequence[Any]]) -> None:
        write_text(self.path / file_name, format_csv(rows))

    def save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        buffer = io.BytesIO()  # torch's file writer reports a full disk as an unrelated error
        torch.save({"format_version": RUN_FORMAT_VERSION, **checkpoint}, buffer)
        with write_atomically(self.path / _CHECKPOINT_FILE_NAME) as temporary_path:
            temporary_path.write_bytes(buffer.getbuffer())

    def load_checkpoint(self) -> dict[str, Any] | None:
        """Return the migrated checkpoint of a resumed run, or None if there is none. Loading executes no code."""
        path = self.path / _CHECKPOINT_FILE_NAME
        if self.saved_manifest is None or not path.exists():
            return None
        try:
            if zipfile.ZipFile(path).testzip():
                raise ValueError("a checksum is wrong")
            checkpoint = dict(torch.load(path, "cpu", weights_only=True))
        except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, OSError, ValueError, TypeError) as error:
            raise EventSSLError(
                f"{path} is damaged; restore it from a copy, or remove it to start the run again"
            ) from error
        check_format_version(path, checkpoint.get("format_version"), RUN_FORMAT_VERSION)
        return migrate_checkpoint(checkpoint)


def _choose_default_run_directory(command: str) -> Path:
    """Return an unused path under `runs/` or, in a worker process, the path that the main process chose."""
    if is_main_process():
        stem = f"runs/{command}-{datetime.now():%Y%m%d-%H%M%S}"
        candidates = (Path(stem if index == 1 else f"{stem}-{index}") for index in count(1))
        return next(path for path in candidates if not path.exists())
    if not os.environ.get(_RUN_PATH_VARIABLE):
        raise EventSSLError("with several processes, name the run's directory with ", Parameter("out"))
    return Path(os.environ[_RUN_PATH_VARIABLE])


def has_run_manifest(directory: str | PathLike[str]) -> bool:
    return Path(directory, MANIFEST_FILE_NAME).is_file()


def read_manifest(directory: str | PathLike[str]) -> RunManifest:
    """Return the migrated contents of a run's `run.json`."""
    path = Path(directory, MANIFEST_FILE_NAME)
    try:
        return migrate_manifest(_read_versioned_json(path))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise EventSSLError(f"{path} is damaged ({error!r})") from error


def read_run_report(directory: str | PathLike[str]) -> dict[str, Any]:
    """Return the contents of a finished run's `report.json`."""
    return _read_versioned_json(Path(directory, REPORT_FILE_NAME))


def _read_versioned_json(path: Path) -> dict[str, Any]:
    try:
        values = dict(json.loads(path.read_text("utf-8-sig")))
    except FileNotFoundError:
        raise EventSSLError(f"{path.parent} is not a finished run: it has no {path.name}") from None
    except (OSError, ValueError, TypeError) as error:
        raise EventSSLError(f"{path} is damaged ({error})") from error
    check_format_version(path, values.get("format_version"), RUN_FORMAT_VERSION)
    return values


def format_csv(rows: Iterable[Sequence[Any]]) -> str:
    """Return `rows` as CSV. Text that a spreadsheet would evaluate as a formula gets a leading apostrophe."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(_escape_formula, row) for row in rows)
    return buffer.getvalue()


def _escape_formula(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.lstrip("'").startswith(tuple("=+-@\t\r")) else value
