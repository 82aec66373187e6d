"""The labels of the 3ET+ eye-tracking dataset: `PERSON_TAKE/label.txt`, with a line `(x, y, closed)` every 10 ms."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from ...errors import EventSSLError
from ..recording import Recording, Span
from ..targets import Target
from .table import LabelTable, TableRow
from .table_cells import read_table_text, read_text_head

PUPIL_FILE_NAME = "label.txt"
_POINT_NAMES = ("pupil",)
_PERIOD_US = 10_000
_HEAD_LENGTH = 1000  # characters
_NUMBER = r"([-+]?\d{1,9}(?:\.\d*)?)"
_SEPARATOR = r'[\s,;"]{1,8}'  # a spreadsheet may have saved the file
_PUPIL_LINE = re.compile(rf"\( ?{_NUMBER}{_SEPARATOR}{_NUMBER}{_SEPARATOR}{_NUMBER} ?\)", re.ASCII)
_RECORDING_STEM = re.compile(r"(\d+)_\d+")


def is_pupil_file(path: Path) -> bool:
    return path.name == PUPIL_FILE_NAME and bool(_PUPIL_LINE.search(read_text_head(path, _HEAD_LENGTH)))


def read_pupil_file(path: Path, recording_name: str) -> LabelTable:
    """Return a row for each line. The first is at the timestamp 0, and a closed eye keeps its position."""
    table = LabelTable(path, path.parent, [], {"label", "span"}, task="keypoints")
    origin = table.row_origin
    points = {}
    for line_number, text in enumerate(read_table_text(path).splitlines(), 1):
        line = text.strip(' \t,;"')
        if match := _PUPIL_LINE.fullmatch(line):
            points[line_number] = float(match[1]), float(match[2])
        elif line:
            raise EventSSLError(f"{origin} {line_number}: it must be (x, y, closed), not {line[:80]!r}")
    values = np.array(list(points.values()))
    for index, line_number in enumerate(points):
        span = Span(index * _PERIOD_US, index * _PERIOD_US + 1, is_absolute=True, is_instant=True)
        target = Target(_POINT_NAMES, values[index : index + 1], origin, (line_number,))
        table.rows.append(TableRow(line_number, recording_name, span=span, target=target))
    return table


def group_recordings_by_person(recordings: Sequence[Recording]) -> tuple[list[Recording], list[str]]:
    """Make each person a group, if every file is named `PERSON_TAKE` and two or more people may be trained on.

    The official split has the same people in several splits. Such a person is one group in each.

    Returns:
        The recordings, and a note if a person is in several splits.
    """
    splits_by_file = {recording.file_name: recording.split for recording in recordings}
    matches = {name: _RECORDING_STEM.fullmatch(PurePosixPath(name).stem) for name in splits_by_file}
    people = {name: str(int(match[1])) for name, match in matches.items() if match}
    training_people = {person for name, person in people.items() if splits_by_file[name] != "test"}
    if len(people) < len(matches) or len(training_people) < 2 or any(recording.group for recording in recordings):
        return list(recordings), []
    splits_by_person = defaultdict(set)
    for name, person in people.items():
        splits_by_person[person].add(splits_by_file[name])
    shared_people = {person for person, splits in splits_by_person.items() if len(splits) > 1}
    groups = {
        name: f"{person} ({splits_by_file[name] or 'train'})" if person in shared_people else person
        for name, person in people.items()
    }
    note = f"{len(shared_people)} of the {len(splits_by_person)} people are in more than one of the declared splits."
    return [r._replace(group=groups[r.file_name]) for r in recordings], [note] if shared_people else []
