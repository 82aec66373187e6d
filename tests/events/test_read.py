"""Every format through the common entry points. Real files are checked against other readers and their publishers."""

import h5py
import numpy as np
import pytest

import eventssl
from eventssl import EventSSLError, read_events
from eventssl.data.dataset import load_dataset
from eventssl.data.settings import DataSettings
from eventssl.errors import Parameter
from eventssl.events.read import open_events
from eventssl.events.stream import ReadingSettings
from tests.events.writers import ENCODERS, EVENT_ARRAY_TYPE, EVENTS, write_bag
from tests.factories import (
    are_events_equal,
    encode_aedat2,
    encode_aedat3,
    encode_atis,
    encode_dat,
    generate_events,
    write_file,
)

RIGHT_EVENTS = generate_events(200, 240, 180, seed=1)
# file name: stated sensor size, event count, ON count, first t, last t, sum of x, sum of y (None if unknown)
REAL_FILES = {
    "dvs128.aedat": ((128, 128), 249_545, 142_164, 597323253, 633767504, 15449495, 20904510),
    "davis240c.aedat": ((240, 180), 162_771, 82_944, 294976755, 297049406, None, 17174673),
    "davis346.aedat4": ((346, 260), 6_676, 3_563, 1589163147368868, 1589163147538809, 721626, 1424056),
    "evt2.raw": ((640, 480), 521_252, 185_861, 913716224, 913812095, 128979953, 216346680),
    "evt3.raw": ((1280, 720), 219_596, 115_532, 11718656, pytest.approx(11727457, abs=10), 159113225, 85638051),
    "dvs.es": ((320, 240), 473_225, 270_001, 0, 999000, 72946016, 56007796),
    "n-caltech101.bin": (None, 67_445, 33_770, 6, 299364, 4337148, 4922131),
    "event.txt": (None, 17, 0, 0, 5748, 1801, 1103),
    "event.hdf5": (None, 17, 0, 0, 5748, None, None),
}


@pytest.mark.parametrize("file_name", REAL_FILES)
def test_real_file_reads_to_known_values(real_data_directory, file_name):
    path = real_data_directory / "formats" / file_name
    expected = REAL_FILES[file_name]
    events = read_events(path)
    sums = [expected_sum and events[axis].sum() for axis, expected_sum in zip("xy", expected[5:], strict=True)]
    sensor_size = open_events(str(path), ReadingSettings()).sensor_size
    assert (sensor_size, len(events), events["p"].sum(), events["t"][0], events["t"][-1], *sums) == expected
    assert events["t"].dtype == np.int64


@pytest.mark.parametrize(
    ("file_name", "event_count", "on_count", "duration_us"),
    [
        ("dvs_gesture_1.bs2", 63_471, 32_164, 1_449_968),
        ("polarity_1_2.csv", 4_681, 2_328, 305_031),
        ("matrix_xypt.mat", 115_839, 58_068, 1_100_005),
        ("slider_depth", 50_000, 21_147, 170_345),
        ("many_recordings.h5", 181_631, 89_465, None),
        ("evt3_ros1.bag", 343_474, 125_183, None),
    ],
)
def test_inspect_gives_known_values_for_field_file(field_directory, file_name, event_count, on_count, duration_us):
    result = eventssl.inspect(field_directory / file_name)
    assert (result["events"], result["on_events"], result["problems"]) == (event_count, on_count, [])
    assert duration_us in (None, round(result["duration_s"]["max"] * 1e6))
    assert result["classes"] == ({"0": 20, "7": 20} if file_name.startswith("many") else {})


@pytest.mark.parametrize("file_name", ENCODERS)
def test_generated_file_round_trips(tmp_path, file_name):
    events = generate_events(width=128, height=100)
    assert are_events_equal(read_events(write_file(tmp_path / file_name, ENCODERS[file_name](events))), events)


@pytest.mark.parametrize(
    ("file_name", "content", "cause"),
    [
        ("a.bin", encode_atis(generate_events())[:-2], "cut off"),
        ("a.dat", encode_dat(generate_events())[:-3], "cut off"),
        ("a.aedat", encode_aedat2(generate_events())[:-1], "cut off"),
        ("a.aedat", encode_aedat3(generate_events())[:-8], "cut off"),
        ("a.dat", b"", "header"),
        ("a.dat", encode_dat(np.tile(generate_events(500, 34, 34, 10_000_000), 2)), "jumps back"),
        ("a.dat", encode_dat(generate_events(), b"% Width 4000000\n% Height 4000000\n"), "limit"),
        ("a.raw", b"% evt 4.0\n% end\n" + bytes(16), "EVT4.0 is not supported; convert"),
        ("a.aedat", b"#!AER-DAT3.0\r\n", "AEDAT 3.0"),
        ("a.aedat4", b"#!AER-DAT4.0\r\n" + bytes(9), "header claims 0 bytes"),
        ("a.es", b"Event Stream", "cannot be decoded"),
        ("a.npz", b"PK", "cannot be decoded"),
        ("a.mp4", b"", "unknown format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_is_rejected_with_name_and_cause(tmp_path, file_name, content, cause):
    with pytest.raises(EventSSLError, match=f"{file_name}: .*{cause}"):
        read_events(write_file(tmp_path / file_name, content))


def test_error_carries_its_parameter_and_keeps_a_flag_like_file_name(tmp_path):
    path = write_file(tmp_path / "take --sensor 2.txt", "1 1 1 0\n2 2 1 1\n3 3 0 1\n")
    with pytest.raises(EventSSLError) as raised:
        read_events(path)
    assert raised.value.parameters == (Parameter("columns"),)
    assert str(raised.value).startswith(f"{path}: ")
    assert raised.value.message.format_for_cli().endswith("say which with --columns, as in txyp")


def write_stereo_hdf5(directory):
    with h5py.File(directory / "a.h5", "w") as file:
        file["davis/left/events"] = EVENTS
        file["davis/right/events"] = RIGHT_EVENTS
        file["davis/left/orientation"] = np.random.default_rng(0).random((99, 4))
    return directory / "a.h5"


def write_stereo_bag(directory):
    events_by_topic = {"/davis/left/events": EVENTS, "/davis/right/events": RIGHT_EVENTS}
    return write_bag(directory / "a.bag", EVENT_ARRAY_TYPE, events_by_topic)


@pytest.mark.parametrize("write_stereo_file", [write_stereo_hdf5, write_stereo_bag])
def test_two_cameras_are_two_recordings_of_one_group_unless_one_is_selected(tmp_path, write_stereo_file):
    path = write_stereo_file(tmp_path)
    with pytest.raises(EventSSLError, match=r"2 sets.*`select`"):
        read_events(path)
    assert are_events_equal(read_events(path, select="right"), RIGHT_EVENTS)
    left, right = load_dataset(path, DataSettings()).recordings
    assert (left.label, right.label) == (None, None)
    assert left.group and left.group == right.group
    assert [eventssl.inspect(path, select=select)["events"] for select in (None, "left")] == [500, 300]


def test_container_groups_count_as_class_directories(tmp_path):
    for split in ("train", "test"):
        with h5py.File(tmp_path / f"{split}.h5", "w") as file:
            for name in ("left/1", "left/2", "right/1"):
                file[name] = generate_events(seed=list(f"{split}{name}".encode()))
    recordings = load_dataset(tmp_path, DataSettings()).recordings
    rows = [(recording.name, recording.label, recording.split, recording.group) for recording in recordings]
    assert rows[2:4] == [("test.h5::right/1", "right", "test", None), ("train.h5::left/1", "left", "train", None)]


def test_malformed_sensor_size_is_rejected_with_the_expected_form(tmp_path):
    with pytest.raises(EventSSLError, match="WIDTHxHEIGHT"):
        read_events(tmp_path / "a.aedat", sensor="big")
