"""Reader for MATLAB's `.mat`. Version 7.3 is HDF5; scipy loads the older versions whole."""

from collections.abc import Iterator
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray

from .array_search import attach_sensor_sizes, find_event_streams_in_arrays
from .arrays import StreamOpeners
from .errors import UnrecognisedFormatError
from .hdf5 import open_hdf5
from .matlab_validation import validate_matlab_elements
from .sensor_metadata import get_sensor_metadata_role
from .stream import ReadingSettings


def _is_struct_of_scalars(item: Any) -> bool:
    return isinstance(item, dict) and all(map(np.isscalar, item.values()))


def _flatten_matlab_variable(value: Any, name: str) -> Iterator[tuple[str, ndarray]]:
    """Yield `(path, array)` for each array in `value`. Struct fields and 1-based cell indices extend `name`."""
    if isinstance(value, dict):
        for field, child in value.items():
            yield from _flatten_matlab_variable(child, f"{name}/{field}")
    elif isinstance(value, list) and value and all(map(_is_struct_of_scalars, value)):  # one struct for each event
        for field in value[0]:
            yield f"{name}/{field}".lstrip("/"), np.array([item[field] for item in value])
    elif isinstance(value, list) or (isinstance(value, ndarray) and value.dtype == object and value.ndim):
        for index, child in enumerate(value, 1):
            yield from _flatten_matlab_variable(child, f"{name}/{index}")
    elif isinstance(value, ndarray) and not value.dtype.hasobject:
        yield name.lstrip("/"), value
    elif isinstance(value, int | float) and get_sensor_metadata_role(name.rpartition("/")[2]):
        yield name.lstrip("/"), np.array([value])


def open_matlab(path: str, reading: ReadingSettings, stack: ExitStack) -> StreamOpeners:
    from scipy.io import matlab

    try:
        major_version, _ = matlab.matfile_version(path)
    except (matlab.MatReadError, IndexError, ValueError):
        raise UnrecognisedFormatError("it has no valid MAT-file header; save it in MATLAB with `save -v7`") from None
    if major_version == 2:
        return open_hdf5(path, reading, stack)
    content = Path(path).read_bytes()
    if major_version == 1:
        validate_matlab_elements(content)
    variables = matlab.loadmat(BytesIO(content), simplify_cells=True)
    arrays = dict(_flatten_matlab_variable(variables, ""))
    return attach_sensor_sizes(find_event_streams_in_arrays(arrays, reading, path), arrays)
