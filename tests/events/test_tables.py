import numpy as np
import pytest

from eventssl import EventSSLError, read_events
from tests.events.writers import EVENTS, TABLE_EVENTS, stack_columns
from tests.factories import are_events_equal, write_file, write_npy


@pytest.mark.parametrize(("column", "value"), [("p", 7), ("x", 2.5), ("t", np.inf)])
@pytest.mark.parametrize("header", ["# x y t p\n", "# no names\n"])
def test_invalid_value_is_reported_with_its_line_or_row(tmp_path, column, value, header):
    matrix = stack_columns(TABLE_EVENTS, "xytp").astype(float)
    matrix[40, "xytp".index(column)] = value
    text_path = write_file(tmp_path / "a.txt", header + "".join("{} {} {} {}\n".format(*row) for row in matrix))
    for path, location in ((text_path, "line 42"), (write_npy(tmp_path / "a.npy", matrix), "row 41")):
        with pytest.raises(EventSSLError, match=f"{location} has {value}"):
            read_events(path)


def test_timedelta_column_is_converted_to_microseconds(tmp_path):
    np.savez(tmp_path / "a.npz", x=EVENTS["x"], y=EVENTS["y"], p=EVENTS["p"], t=(EVENTS["t"] * 1000).astype("m8[ns]"))
    assert are_events_equal(read_events(tmp_path / "a.npz"), EVENTS)


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
def test_non_finite_coordinate_is_rejected(tmp_path, value):
    matrix = stack_columns(EVENTS, "xytp").astype(float)
    matrix[40, 1] = value
    with pytest.raises(EventSSLError, match=f"row 41 has {value}"):
        read_events(write_npy(tmp_path / "a.npy", matrix))


@pytest.mark.parametrize("value", [-5, 2**32 + 7])
def test_event_with_an_out_of_range_coordinate_is_dropped_and_reported(tmp_path, capsys, value):
    matrix = stack_columns(EVENTS, "xytp")
    matrix[40, 0] = value
    assert are_events_equal(read_events(write_npy(tmp_path / "a.npy", matrix)), np.delete(EVENTS, 40))
    assert "dropped 1 event" in " ".join(capsys.readouterr().err.split())
