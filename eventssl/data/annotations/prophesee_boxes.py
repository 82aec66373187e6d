"""Prophesee's detection labels: `NAME_bbox.npy` beside `NAME_td.dat`, and `label_map_dictionary.json` above them."""

import json
import re
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy import ndarray

from ...errors import EventSSLError
from ...events.errors import InvalidFileError
from ...events.npy import read_npy_rows
from ...events.read import wrap_read_errors
from ..recording import MAX_TIME_US, Span
from ..targets import Target
from .spelling import normalize_unicode_and_strip
from .table import LabelTable, TableRow
from .table_cells import MAX_TABLE_BYTES, read_table_text

BOX_FILE_SUFFIX = "_bbox.npy"
RECORDING_STEM_SUFFIXES = ("_td", "_cd", "")
_CLASS_MAP_NAME = "label_map_dictionary.json"
_MAX_CLASS_MAP_BYTES = 1 << 20
_TIME_FIELDS = ("t", "ts")  # the second is the name in the first release of the Gen1 dataset
_VALUE_FIELDS = ("x", "y", "w", "h")


def find_class_map(box_path: Path) -> Path | None:
    """Return the class map in the nearest directory above `box_path` that has one."""
    paths = (directory / _CLASS_MAP_NAME for directory in box_path.parents)
    return next((path for path in paths if path.is_file()), None)


@lru_cache(4)
def _parse_class_map(text: str) -> dict[int, str] | None:
    """Return the class names by ascending `class_id`, or None if `text` does not map IDs to names."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not isinstance(document, dict):
        return None
    if not all(re.fullmatch(r"[0-9]{1,10}", key) and isinstance(name, str) and name for key, name in document.items()):
        return None
    return dict(sorted((int(key), normalize_unicode_and_strip(name)) for key, name in document.items()))


def _read_class_map(path: Path) -> dict[int, str]:
    names = _parse_class_map(read_table_text(path, _MAX_CLASS_MAP_BYTES))
    if names is None:
        raise EventSSLError(f'{path}: it must be JSON that maps each class_id to a name, as in {{"0": "car"}}')
    return names


def _read_box_columns(path: Path) -> ndarray:
    """Return the time in microseconds, x, y, w, h and class_id [N, 6] of each box."""
    with wrap_read_errors(path.as_posix()), path.open("rb") as file:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InvalidFileError(f"it is larger than the limit of {MAX_TABLE_BYTES >> 20} MiB for labels")
        boxes = read_npy_rows(file)
    present = boxes.dtype.names or ()
    fields = next((name for name in _TIME_FIELDS if name in present), "t"), *_VALUE_FIELDS, "class_id"
    if not len(boxes):
        return np.empty((0, len(fields)))
    if boxes.ndim != 1 or not all(name in present and boxes.dtype[name].kind in "iuf" for name in fields):
        raise EventSSLError(
            f"{path}: it needs the numeric fields {', '.join(fields)}, and holds an array of {present or boxes.shape}"
        )
    columns = np.stack([boxes[name].astype(np.float64) for name in fields], 1)
    invalid_rows = np.flatnonzero(~(np.abs(columns) < MAX_TIME_US).all(1))
    if len(invalid_rows):
        raise EventSSLError(f"{path}, row {invalid_rows[0]}: it has a value that is not finite, or is out of range")
    return columns


def read_box_file(path: Path, recording_name: str) -> LabelTable:
    """Return a row for each timestamp that has a box. Rows are numbered from 0, as numpy indexes them."""
    columns = _read_box_columns(path)
    class_ids = columns[:, 5].astype(np.int64)
    class_map_path = find_class_map(path)
    class_names = {class_id: str(class_id) for class_id in np.unique(class_ids).tolist()}
    declared_names: tuple[str, ...] = ()
    if class_map_path:
        class_names = _read_class_map(class_map_path)
        declared_names = tuple(class_names.values())
    unknown_rows = np.flatnonzero(~np.isin(class_ids, list(class_names)))
    if len(unknown_rows):
        raise EventSSLError(
            f"{path}, row {unknown_rows[0]}: its class_id {class_ids[unknown_rows[0]]} is not in {class_map_path}"
        )
    table = LabelTable(
        path, path.parent, [], {"label", "span"}, row_noun="row", task="detection", target_names=declared_names
    )
    origin = table.row_origin
    order = np.argsort(columns[:, 0], kind="stable")
    times_us = columns[order, 0].round().astype(np.int64)
    values = columns[order, 1:5]
    names = [class_names[class_id] for class_id in class_ids[order].tolist()]
    starts = np.unique(times_us, return_index=True)[1].tolist()
    for start, stop in pairwise([*starts, len(order)]):
        span = Span(int(times_us[start]), int(times_us[start]) + 1, is_absolute=True, is_instant=True)
        target = Target(names[start:stop], values[start:stop], origin, order[start:stop])
        table.rows.append(TableRow(int(order[start]), recording_name, span=span, target=target))
    return table
