import h5py
import numpy as np
import pytest

from eventssl import EventSSLError, read_events
from tests.events.writers import EVENTS, TABLE_EVENTS, stack_columns
from tests.factories import are_events_equal


def test_array_layouts_round_trip(tmp_path):
    matrix = stack_columns(TABLE_EVENTS, "xytp")
    np.save(tmp_path / "structured.npy", TABLE_EVENTS)
    np.save(tmp_path / "matrix.npy", matrix.astype(">f8"))
    np.save(tmp_path / "by_column.npy", np.asfortranarray(matrix))
    np.savez_compressed(tmp_path / "table.npz", events=matrix, label=3)
    with h5py.File(tmp_path / "columns.h5", "w") as file:
        for name in "xytp":
            file.create_dataset(f"events/{name}", data=TABLE_EVENTS[name], compression="gzip")
        file["ms_to_idx"] = np.arange(5)
    with h5py.File(tmp_path / "compound.hdf5", "w") as file:
        file["CD/events"] = TABLE_EVENTS
        file["CD/indexes"] = np.zeros(3, [("id", "u8"), ("ts", "i8")])
    assert [are_events_equal(read_events(path), TABLE_EVENTS) for path in tmp_path.iterdir()] == [True] * 6


def test_matrix_column_names_come_from_an_attribute_or_a_sibling_array(tmp_path):
    names = ["t", "y", "x", "p"]
    matrix = stack_columns(EVENTS, names)
    np.savez(tmp_path / "a.npz", events=matrix, columns=names)
    with h5py.File(tmp_path / "attribute.h5", "w") as file:
        file.create_dataset("events", data=matrix).attrs["columns"] = names
    with h5py.File(tmp_path / "strings.h5", "w") as file:
        file["events"] = matrix
        file["column_names"] = names
    with h5py.File(tmp_path / "pandas.h5", "w") as file:
        file["df/block0_values"] = matrix
        file["df/block0_items"] = np.array(names, "S")
    assert [are_events_equal(read_events(path), EVENTS) for path in tmp_path.iterdir()] == [True] * 4


def test_array_of_frames_is_rejected(tmp_path):
    np.savez(tmp_path / "a.npz", frames=np.zeros((10, 2, 8, 8)))
    with pytest.raises(EventSSLError, match="not arrays x, y, t and p"):
        read_events(tmp_path / "a.npz")
