import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io

import eventssl
from eventssl import EventSSLError
from eventssl.data.framing import Framing
from eventssl.data.prepare import prepare_dataset
from eventssl.data.settings import DataSettings
from tests import factories
from tests.data.dataset_helpers import load_test_dataset
from tests.factories import write_file

EVENTS = factories.generate_events(600, 240, 180)
RNG = np.random.default_rng(0)
ROWS = np.stack([EVENTS[name] for name in "txyp"], 1)
TIMES = np.arange(900)[:, None] * 5000


def format_rows(rows, header=""):
    return header + "".join(" ".join(map(str, row)) + "\n" for row in rows)


def inspect_file_roles(data, **options):
    """Return the table `files.csv` that `inspect` writes for `data`, indexed by file."""
    out = eventssl.inspect(data, recipe="debug", **options)["out"]
    return pd.read_csv(f"{out}/files.csv", keep_default_na=False).set_index("file")


def test_side_files_are_skipped_with_reason(tmp_path):
    data = factories.write_recordings(tmp_path / "d", ["a/0.dat", "b/0.dat"])
    walk = np.cumsum(RNG.integers(-2, 3, (900, 2)), 0) + 99
    side_files = {
        "slider.txt": format_rows(np.c_[TIMES / 1e6, TIMES / 7e6, np.zeros((900, 5)), np.ones(900)]),
        "extra/imu.csv": format_rows(np.c_[TIMES, RNG.normal(size=(900, 6))], "t ax ay az gx gy gz\n"),
        "a/0.txt": format_rows(np.c_[RNG.integers(2, size=30), RNG.random((30, 4))]),
        "a/rects.txt": format_rows(RNG.integers(200, size=(40, 4))),
        "track.csv": format_rows(np.c_[TIMES, walk], "t x y\n"),
        "exposures.txt": format_rows(np.c_[np.arange(900), TIMES, RNG.integers(900, 999, 900), np.ones(900, int)]),
        "gaze.csv": format_rows(np.c_[TIMES, walk, RNG.integers(2, size=900)], "t x y blink\n"),
        "classes.csv": "id,label\n0,a\n1,b\n",
        "T.txt": format_rows(np.eye(4, dtype=int)),
        "calib.bin": RNG.random(9).tobytes(),
        "a/0_trigger.dat": b"% Version 2\n\x0e\x08" + bytes(16),
        "a/0.raw.tmp_index": b"% evt 3.0\n",
        "download.zip": b"PK",
        "empty.txt": "",
        ".git/objects/1.bin": b"x",
        "a/run.json": '{"camera": "left"}',
    }
    for name, content in side_files.items():
        write_file(data / name, content)
    np.save(data / "a/0_bbox.npy", np.ones(9, [(name, "f4") for name in ("t", "x", "y", "w", "h", "class_id")]))
    np.save(data / "depth.npy", RNG.random((18, 24)))
    np.save(data / "calibration.npy", np.array([{"f": 1}]))
    np.savez(data / "stack.npz", frames=np.zeros((3, 2, 8, 8)))
    scipy.io.savemat(data / "camera.mat", {"K": np.eye(3), "q": RNG.random((50, 4))})
    with h5py.File(data / "flow.h5", "w") as file:
        file["x"], file["y"], file["z"], file["t"] = RNG.random((4, 50))
    file_roles = inspect_file_roles(data)
    assert file_roles.index[file_roles["role"] == "used"].tolist() == ["a/0.dat", "b/0.dat"]
    assert len(file_roles.query("role == 'passed over' and reason != ''")) == len(side_files) + 6
    assert eventssl.inspect(data)["classes"] == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", format_rows(ROWS[:, :3]), "polarity"),
        ("a.txt", format_rows(np.add(ROWS, [0, 0.5, 0.5, 0])), "`columns`|whole"),
        ("a.txt", format_rows(ROWS[:, [0, 3, 3, 1, 2, 0]]), "`columns`"),
        ("a.csv", format_rows(ROWS, "when u v which\n").replace("when", "t"), "`columns`"),
        ("a.csv", format_rows(ROWS[:3]) + "9 oops 1 1\n" + format_rows(ROWS[3:]), "line 4"),
        ("a.csv", format_rows(ROWS).encode("utf-16"), "UTF-8"),
        ("a.csv", "t,x,y,p\n", "no events"),
        ("a.txt.gz", gzip.compress(format_rows(ROWS).encode()), "unpack"),
        ("take1", factories.encode_aedat2(factories.generate_events()), "end its name with .aedat"),
        ("a.csv", format_rows(ROWS.T.repeat(4, 1)), "one to a line"),
        ("a.txt", "".join(f"{tuple(row)}\n" for row in ROWS.tolist()), "one to a line"),
        ("take2", format_rows(ROWS, "t x y p\n"), "end its name with .csv"),
        ("events.json", str(ROWS.tolist()), "not supported"),
        ("a.evt", b"1234", "not supported"),
        ("pose_3.bin", factories.encode_atis(EVENTS)[:-1], "cut off"),
        ("a.npy", b"\x93NUMPY", "header is damaged or cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_unreadable_event_file_is_problem_and_not_skipped(tmp_path, name, content, cause):
    data = factories.write_recordings(tmp_path / "d", ["0.dat", "1.dat"])
    write_file(data / name, content)
    assert inspect_file_roles(data)["role"][name] == "problem"
    with pytest.raises(EventSSLError, match=f"{name}: .*({cause})"):
        eventssl.pretrain(data, recipe="debug")


def test_recordings_with_side_file_names_are_used(tmp_path):
    data = factories.write_recordings(tmp_path / "d", ["duration_100/0.dat", "pose/pose_1.dat"])
    write_file(data / "pose/labelled_frames.txt", format_rows(ROWS))
    assert inspect_file_roles(data)["role"].tolist() == ["used"] * 3


def test_damaged_files_are_reported_together_unless_skipped(tmp_path):
    factories.write_split_dataset(tmp_path, 4, 2)
    write_file(tmp_path / "train/across/0.bin", b"1234567")
    write_file(tmp_path / "test/upright/1.bin", b"")
    with pytest.raises(
        EventSSLError, match=r"(?s)2 files.*skip_bad=True.*1.bin: it holds no events.*0.bin: it is cut off"
    ):
        prepare_dataset(load_test_dataset(tmp_path), DataSettings(), Framing(), labelled_only=True)
    assert (
        len(
            prepare_dataset(
                load_test_dataset(tmp_path), DataSettings(skip_bad=True), Framing(), labelled_only=True
            ).clips
        )
        == 10
    )


@pytest.mark.parametrize(
    ("name", "target"), [("b", "absent"), ("0.5", "absent"), ("splits.yaml", "absent"), ("b", "b")]
)
def test_broken_link_is_problem_unless_skipped(tmp_path, name, target):
    data = factories.write_recordings(tmp_path / "d", ["a/0.dat"], count=20)
    (data / name).symlink_to(target)
    (data / "preview.png").symlink_to("absent")
    (problem,) = load_test_dataset(data).manifest.inventory.problems.values()
    assert f"{name}: it is a broken link to {target}" in problem
    assert not load_test_dataset(data, folders={name: "skip"}).manifest.inventory.problems
