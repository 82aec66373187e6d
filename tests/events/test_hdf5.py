import h5py
import hdf5plugin
import numpy as np
import pytest

from eventssl import EventSSLError, read_events
from eventssl.events.hdf5 import _read_ecf_rows
from eventssl.events.read import open_events
from eventssl.events.stream import ReadingSettings
from tests.events.prophesee_writers import (
    ECF_LAYOUTS,
    METAVISION_DTYPE,
    encode_ecf_chunk,
    generate_run_events,
    write_metavision_hdf5,
)
from tests.events.writers import EVENTS, stack_columns
from tests.factories import EVENT_DTYPE, are_events_equal, run_cli


def test_dsec_layout_with_blosc_is_read_and_its_sidecar_is_skipped(tmp_path):
    with h5py.File(tmp_path / "events.h5", "w") as file:
        for name, dtype in zip("xytp", ("u2", "u2", "u4", "u1"), strict=True):
            file.create_dataset(f"events/{name}", data=EVENTS[name].astype(dtype), **hdf5plugin.Blosc("zstd"))
        file["ms_to_idx"] = np.arange(300)
        file["t_offset"] = 49_599_300_523
    with h5py.File(tmp_path / "rectify_map.h5", "w") as file:
        file["rectify_map"] = np.zeros((18, 24, 2))
    process = run_cli("inspect", tmp_path)  # In a new process, the codec is not yet loaded.
    assert "2 files: 1 used, 1 passed over, 0 with problems" in process.stdout.splitlines()[0]
    assert are_events_equal(read_events(tmp_path / "events.h5"), EVENTS)


def test_time_unit_is_read_from_an_attribute(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["xy"] = stack_columns(EVENTS, "xy")
        file["p"] = EVENTS["p"]
        file["t"] = EVENTS["t"] * 1000
        file["t"].attrs["units"] = "nanoseconds"
    assert are_events_equal(read_events(tmp_path / "a.h5"), EVENTS)


def test_missing_codec_is_named_in_the_error(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("CD/events", (9,), EVENT_DTYPE, compression=0x8EEE, allow_unknown_filter=True)
        dataset.id.write_direct_chunk((0,), b"coded")
    with pytest.raises(EventSSLError, match=r"36590.*convert"):
        read_events(tmp_path / "a.h5")


@pytest.mark.parametrize("trigger_count", [0, 600])
def test_metavision_file_is_one_recording_in_microseconds_with_its_sensor(tmp_path, trigger_count):
    events = EVENTS.copy()
    events["t"] //= 1000  # too dense for the unit to be inferred
    chunks = map(encode_ecf_chunk, np.split(events, [128, 256]), ECF_LAYOUTS)
    path = write_metavision_hdf5(tmp_path / "a.hdf5", chunks, len(events), 128, trigger_count)
    assert are_events_equal(read_events(path), events)
    assert open_events(str(path), ReadingSettings()).sensor_size == (1280, 720)


def test_ecf_rows_are_read_across_compressed_and_unfiltered_chunks(tmp_path):
    events = generate_run_events()[:400]
    chunks = [encode_ecf_chunk(part, "masked") for part in np.split(events, 4)]
    with h5py.File(write_metavision_hdf5(tmp_path / "a.hdf5", chunks, 390, 100), "r+") as file:
        unfiltered = np.array(events[100:200][list("xypt")].tolist(), METAVISION_DTYPE)
        file["CD/events"].id.write_direct_chunk((100,), unfiltered.tobytes(), filter_mask=1)
    with h5py.File(tmp_path / "a.hdf5") as file:
        for rows in (slice(1), slice(50, 250), slice(200, 999)):
            assert are_events_equal(_read_ecf_rows(file["CD/events"], rows), events[:390][rows])


def test_ecf_chunk_with_missing_events_is_rejected(tmp_path):
    path = write_metavision_hdf5(tmp_path / "a.hdf5", [encode_ecf_chunk(EVENTS, "masked")], 301, 400)
    with pytest.raises(EventSSLError, match="row 0 of /CD/events has 300 events"):
        read_events(path)


def test_each_camera_has_the_sensor_size_of_its_nearest_metadata(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs.update(width=640, height=480)
        file["left/events"] = EVENTS
        file["middle/events"] = EVENTS
        file["middle/events"].attrs["sensor_resolution"] = (260, 346)
        for name, values in {"width": 304, "height": 240, **{name: EVENTS[name] for name in "xytp"}}.items():
            file[f"right/{name}"] = values
    streams = [
        open_events(str(tmp_path / "a.h5"), ReadingSettings(select=name)) for name in ("left", "middle", "right")
    ]
    assert [stream.sensor_size for stream in streams] == [(640, 480), (346, 260), (304, 240)]


def test_names_that_are_not_utf8_are_accepted(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file[b"cam\xe9ra/events"] = EVENTS
        file.attrs[b"dur\xe9e"] = 1
    assert are_events_equal(read_events(tmp_path / "a.h5"), EVENTS)
