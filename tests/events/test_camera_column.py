import numpy as np
import pytest
import scipy.io

from eventssl import EventSSLError, read_events
from tests.events.writers import EVENTS
from tests.factories import are_events_equal, write_file

CAMERA_INDICES = np.arange(len(EVENTS)) % 2


def write_csv(directory, camera_values):
    rows = (f"{x},{y},{t},{p},{value}\n" for (x, y, t, p), value in zip(EVENTS.tolist(), camera_values, strict=True))
    return write_file(directory / "a.csv", "x,y,t,p,camera\n" + "".join(rows))


def write_matlab(directory, camera_values):
    scipy.io.savemat(directory / "a.mat", {name: EVENTS[name] for name in "xytp"} | {"cam": camera_values})
    return directory / "a.mat"


@pytest.mark.parametrize(
    ("write_table", "values", "second_name"),
    [(write_csv, [0, 1], "camera1"), (write_csv, ["left", "right"], "right"), (write_matlab, [1.0, 2.0], "camera2")],
)
def test_interleaved_cameras_are_not_merged(tmp_path, write_table, values, second_name):
    path = write_table(tmp_path, np.array(values)[CAMERA_INDICES])
    with pytest.raises(EventSSLError, match=r"several cameras.*select="):
        read_events(path)
    assert are_events_equal(read_events(path, select=second_name), EVENTS[1::2])
    assert are_events_equal(read_events(write_table(tmp_path, np.array(values[:1] * len(EVENTS)))), EVENTS)
