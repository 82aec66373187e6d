import io
import struct

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from eventssl import EventSSLError, read_events
from tests.events.writers import EVENTS
from tests.factories import are_events_equal, write_file

COLUMNS = {name: EVENTS[name] for name in "xytp"}


def encode_variables(variables):
    buffer = io.BytesIO()
    scipy.io.savemat(buffer, variables)
    return bytearray(buffer.getvalue())


@pytest.mark.parametrize("is_compressed", [False, True])
def test_variables_of_other_classes_are_valid(tmp_path, is_compressed):
    others = {"cell": np.array([1, "a", []], object), "sparse": scipy.sparse.eye(3) * 1j, "empty": {}, "text": ""}
    scipy.io.savemat(tmp_path / "a.mat", others | COLUMNS, do_compression=is_compressed)
    assert are_events_equal(read_events(tmp_path / "a.mat"), EVENTS)


# In scipy, the first three are segmentation faults, and the last allocates 16 GiB for each field.
@pytest.mark.parametrize(
    ("variables", "offset", "value", "cause"),
    [
        (COLUMNS, 176, 200, "invalid data type 200"),
        (COLUMNS, 176, 14, "invalid data type 14"),
        (COLUMNS, 144, 1 << 11 | 12, "runs past the end"),
        ({"TD": COLUMNS}, 160, 2**31 - 1, "runs past the end"),
    ],
)
def test_invalid_element_is_rejected_before_scipy_reads_it(tmp_path, variables, offset, value, cause):
    content = encode_variables(variables)
    struct.pack_into("<I", content, offset, value)
    with pytest.raises(EventSSLError, match=cause):
        read_events(write_file(tmp_path / "a.mat", content))


def test_deep_nesting_is_rejected(tmp_path):
    variables = COLUMNS
    for _ in range(70):
        variables = {"a": variables}
    with pytest.raises(EventSSLError, match="nested more than 64"):
        read_events(write_file(tmp_path / "a.mat", encode_variables(variables)))
