"""`simulate`: write event recordings of images and videos."""

import os
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from ..config.options import StrPath
from ..config.recipe import parse_set_option
from ..console import create_progress_bar
from ..errors import EventSSLError, Parameter
from ..events.prophesee import write_prophesee_dat
from ..files import compute_digest, require_new_path
from ..results import SimulateResult
from ..settings import validate_settings
from ..simulation.media import list_media_files
from ..simulation.recording import SimulationSettings, simulate_file_events
from .decorator import wrap_api_errors_and_result


def _assign_recording_paths(source: Path) -> dict[Path, Path]:
    """Map the relative path of each recording to its image or video."""
    media_paths: dict[Path, Path] = {}
    for path in list_media_files(source):
        relative_path = path.relative_to(source if source.is_dir() else source.parent).with_suffix(".dat")
        if media_paths.setdefault(relative_path, path) != path:
            raise EventSSLError(
                f"{media_paths[relative_path]} and {path} would both become {relative_path}; rename one"
            )
    return media_paths


def _write_recordings(
    media_paths: dict[Path, Path], directory: Path, settings: SimulationSettings, skip_bad: bool
) -> list[int | str]:
    """Return, for each of `media_paths`, its number of events or the reason why it was skipped."""

    def write_recording(relative_path: Path) -> int | str:
        rng = np.random.default_rng(int(compute_digest(settings.seed, relative_path.as_posix()), 16))
        path = directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            chunks = simulate_file_events(media_paths[relative_path], settings, rng)
            return write_prophesee_dat(path, chunks, settings.sensor, "Simulated by eventssl")
        except EventSSLError as error:
            if not skip_bad:
                raise EventSSLError(error, "\n", Parameter("skip_bad", True), " goes on without it.") from error
            path.unlink()
            return str(error)

    with ThreadPoolExecutor(os.cpu_count()) as pool, create_progress_bar() as progress:
        return list(progress.track(pool.map(write_recording, media_paths), len(media_paths), description="Simulating"))


@wrap_api_errors_and_result
def simulate(
    source: StrPath,
    out: StrPath,
    *,
    sensor: str | int | tuple[int, int] | None = None,
    motion: str | None = None,
    duration_ms: float | None = None,
    seed: int | None = None,
    skip_bad: bool = False,
    set: Mapping[str, Any] | Sequence[str] | None = None,
) -> SimulateResult:
    """Write a simulated recording of each image or video. Directories are kept, so classes and splits are too.

    Args:
        source: a directory of images or videos, or one such file.
        out: a new directory. It appears only once it is complete.
        sensor: the sensor's size. By default, "64x64".
        motion: how the camera moves over an image: "random", which is the default, or "diamond".
        duration_ms: the length of an image's recording. By default, 400.
        seed: with a file's relative path, it determines that file's events.
        skip_bad: continue without the files that cannot be read.
        set: settings of the sensor's model, such as `{"threshold": 0.2}`.

    Example:
        simulate("pictures", "recordings", sensor="128x128")
    """
    options = {"sensor": sensor, "motion": motion, "duration_ms": duration_ms, "seed": seed}
    values = {name: value for name, value in options.items() if value is not None} | parse_set_option(set or {})
    settings = validate_settings(SimulationSettings, values)
    directory = Path(out)
    require_new_path(directory)
    media_paths = _assign_recording_paths(Path(source))
    temporary_directory = directory.with_name(f".partial-{uuid4().hex[:8]}-{directory.name}")
    try:
        outcomes = _write_recordings(media_paths, temporary_directory, settings, skip_bad)
        problems = [outcome for outcome in outcomes if isinstance(outcome, str)]
        if len(problems) == len(outcomes):
            raise EventSSLError(f"no file of {source} can be read; for example, {problems[0]}")
        temporary_directory.rename(directory)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)
    return {
        "command": "simulate",
        "out": str(directory),
        "recordings": len(outcomes) - len(problems),
        "events": sum(outcome for outcome in outcomes if isinstance(outcome, int)),
        "problems": problems,
        "settings": settings.model_dump(mode="json"),
    }
