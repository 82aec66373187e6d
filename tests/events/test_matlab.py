import h5py
import numpy as np
import pytest
import scipy.io

from eventssl import read_events
from tests.events.writers import EVENTS, stack_columns
from tests.factories import are_events_equal

MATRIX = stack_columns(EVENTS, "xypt")
X, Y, P, T = MATRIX.T


@pytest.mark.parametrize(
    "variables",
    [
        {"events": MATRIX},
        {"structs": EVENTS},
        {"data": MATRIX.T.astype(float), "K": np.eye(4)},
        {"x": X[:, None], "y": Y[:, None], "ts": T[:, None], "pol": P[:, None]},
        {"TD": {"x": X, "y": Y, "ts": T, "p": P + 1}, "note": "hello"},
        {"EM": {"x": Y, "y": X, "ts": T, "p": P}, "TD": {"x": X, "y": Y, "ts": T, "p": P}},
        {"segment_x": X, "segment_y": Y, "segment_timestamp": T, "segment_polarity": P, "frame_time": T[:9]},
        {"aedat": {"data": {"polarity": {"x": X, "y": Y, "timeStamp": T, "polarity": P > 0}}}},
    ],
    ids=lambda variables: next(iter(variables)),
)
def test_variable_layout_round_trips(tmp_path, variables):
    scipy.io.savemat(tmp_path / "a.mat", variables)
    assert are_events_equal(read_events(tmp_path / "a.mat"), EVENTS)


def test_version_7_3_is_read_as_transposed_hdf5(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        for name in "xytp":
            file[f"TD/{name}"] = EVENTS[name][None].astype(float)
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert are_events_equal(read_events(tmp_path / "a.mat"), EVENTS)


def test_real_atis_file_gives_only_its_contrast_events(vendors_directory):
    events = read_events(vendors_directory / "atis_td_em.mat")
    assert (len(events), events["p"].sum()) == (242_040, 93_516)
    assert (events["y"].sum(), np.ptp(events["t"])) == (38_907_809, 2_999_577)
