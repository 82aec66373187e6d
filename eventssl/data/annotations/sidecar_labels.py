"""Finds and reads the label files of public formats that lie beside their recordings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...errors import EventSSLError, Message
from ...events.read import RecordingSource, get_recording_source_path
from ..targets import TaskName
from .eye_tracking import is_pupil_file, read_pupil_file
from .prophesee_boxes import BOX_FILE_SUFFIX, RECORDING_STEM_SUFFIXES, find_class_map, read_box_file
from .table import LabelTable


class SidecarFile(NamedTuple):
    path: Path
    recording_name: str  # of the file in the same directory that it labels
    task: TaskName


class SidecarLabels(NamedTuple):
    tables: Sequence[LabelTable] = ()
    paths: frozenset[Path] = frozenset()  # the label files and their class maps
    errors: tuple[Message, ...] = ()  # one for each label file that cannot be read
    notes: tuple[str, ...] = ()


def find_sidecar_files(paths: Iterable[Path], sources: Sequence[RecordingSource]) -> list[SidecarFile]:
    """Return those of `paths` that are Prophesee's boxes or 3ET's pupil positions, and have a recording."""
    paths = [path for path in paths if path.name.endswith(BOX_FILE_SUFFIX) or is_pupil_file(path)]
    names_by_directory: dict[Path, dict[str, str]] = defaultdict(dict)  # the file names, by stem
    for source in sources if paths else ():
        source_path = Path(get_recording_source_path(source))
        names_by_directory[source_path.parent].setdefault(source_path.name.rpartition(".")[0], source_path.name)
    files = []
    for path in paths:
        names = names_by_directory[path.parent]
        if path.name.endswith(BOX_FILE_SUFFIX):
            stems = [path.name.removesuffix(BOX_FILE_SUFFIX) + suffix for suffix in RECORDING_STEM_SUFFIXES]
            files += [SidecarFile(path, names[stem], "detection") for stem in stems if stem in names][:1]
        else:
            stems = list(names) if len(names) == 1 else [path.parent.name]
            files += [SidecarFile(path, names[stem], "keypoints") for stem in stems if stem in names]
    return files


def read_sidecar_files(files: Sequence[SidecarFile]) -> SidecarLabels:
    """Read `files`. An invalid one does not raise, since a command that needs no labels works without it."""
    tables = []
    errors = []
    for path, recording_name, task in files:
        try:
            tables.append((read_box_file if task == "detection" else read_pupil_file)(path, recording_name))
        except EventSSLError as error:
            errors.append(error.message)
            tables.append(LabelTable(path, path.parent, [], {"label", "span"}, task=task))
    class_maps = (find_class_map(file.path) for file in files if file.task == "detection")
    paths = frozenset([*(file.path for file in files), *filter(None, class_maps)])
    return SidecarLabels(tables, paths, tuple(dict.fromkeys(errors)))
