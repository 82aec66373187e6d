import re

import pytest
from rosbags import rosbag2

import eventssl
from eventssl import EventSSLError, read_events
from tests.events.prophesee_writers import serialize_ros_message, write_serialized_bag
from tests.events.writers import EVENT_ARRAY_TYPE, EVENT_PACKET_TYPE, EVENTS, write_bag
from tests.factories import are_events_equal, write_file


@pytest.mark.parametrize("frame_id", ["", "cam", "camera"])  # Each length aligns the later fields differently.
@pytest.mark.parametrize("message_type", [EVENT_ARRAY_TYPE, EVENT_PACKET_TYPE])
@pytest.mark.parametrize("ros2_storage", [None, *rosbag2.StoragePlugin])
def test_bag_round_trips(tmp_path, ros2_storage, message_type, frame_id):
    path = tmp_path / ("take" if ros2_storage else "take.bag")
    write_bag(path, message_type, {"/dvs/events": EVENTS}, ros2_storage, frame_id)
    assert are_events_equal(read_events(path), EVENTS)


def test_ros2_bag_directory_is_one_recording_and_not_a_class(tmp_path):
    for name in ("cat/one", "cat/two", "dog/one"):
        write_bag(tmp_path / "data" / name, EVENT_ARRAY_TYPE, {"/events": EVENTS}, rosbag2.StoragePlugin.SQLITE3)
    result = eventssl.inspect("data")
    assert (result["classes"], result["sensor"]) == ({"cat": 2, "dog": 1}, (240, 180))
    assert result["data"]["files"] == {"found": 6, "used": 6, "passed_over": 0, "problems": 0}
    assert eventssl.inspect("data/cat/one")["events"] == len(EVENTS)


def test_real_libcaer_cmp_bag_reads_to_known_values(real_data_directory):
    path = real_data_directory / "vendors/libcaer_cmp_bag"
    if not path.exists():
        pytest.skip("needs the directory `vendors` in EVENTSSL_TEST_DATA")
    events = read_events(path)
    summary = len(events), events["p"].sum(), events["y"].sum(), events["t"][-1] - events["t"][0]
    assert summary == (571_266, 211_043, 78_763_572, 999_996)


@pytest.mark.parametrize("ros2_storage", rosbag2.StoragePlugin)
def test_storage_is_identified_from_the_files_if_its_identifier_is_empty(tmp_path, ros2_storage):
    messages = [serialize_ros_message("packet", EVENTS, True, "mono")]
    path = write_serialized_bag(tmp_path / "take.bag", "packet", {"/events": messages}, ros2_storage)
    metadata = (path / "metadata.yaml").read_text()
    (path / "metadata.yaml").write_text(re.sub("storage_identifier: .*", 'storage_identifier: ""', metadata))
    assert are_events_equal(read_events(path), EVENTS)


def test_triggers_are_identified_by_encoding_or_topic_name_but_not_by_namespace(tmp_path):
    encodings = {"/triggered_camera/events": "libcaer", "/sync": "trigger", "/camera/trigger": "evt3"}
    messages = {topic: [serialize_ros_message("packet", EVENTS, False, name)] for topic, name in encodings.items()}
    assert are_events_equal(read_events(write_serialized_bag(tmp_path / "a.bag", "packet", messages)), EVENTS)


@pytest.mark.parametrize("layout", ["array", "packet"])
def test_message_copied_to_another_package_is_identified_by_its_definition(tmp_path, layout):
    messages = {"/events": [serialize_ros_message(layout, EVENTS, False)]}
    path = write_serialized_bag(tmp_path / "a.bag", layout, messages, package="lab_msgs")
    assert are_events_equal(read_events(path), EVENTS)
    path.write_bytes(path.read_bytes().replace(b"uint32 height", b"uint16 height"))
    with pytest.raises(EventSSLError, match=r"lab_msgs/msg/Event.* not supported"):
        read_events(path)


@pytest.mark.parametrize(("encodings", "cause"), [(["evt9"], "known encodings"), (["mono", "libcaer"], "both")])
def test_unknown_or_mixed_encoding_is_rejected(tmp_path, encodings, cause):
    messages = [serialize_ros_message("packet", EVENTS, False, encoding) for encoding in encodings]
    with pytest.raises(EventSSLError, match=cause):
        read_events(write_serialized_bag(tmp_path / "a.bag", "packet", {"/events": messages}))


@pytest.mark.parametrize(("byte_count", "cause"), [(14, "cut off"), (1000, "claims 300"), (9000, "claims 300")])
def test_event_array_of_the_wrong_length_is_rejected(tmp_path, byte_count, cause):
    message = serialize_ros_message("array", EVENTS, False)[:byte_count].ljust(byte_count)
    with pytest.raises(EventSSLError, match=cause):
        read_events(write_serialized_bag(tmp_path / "a.bag", "array", {"/events": [message]}))


def test_corrupt_record_length_is_reported_and_not_allocated(tmp_path):
    path = write_file(tmp_path / "a.mcap", b"\x89MCAP0\r\n\x01" + (1 << 60).to_bytes(8, "little") + bytes(99))
    with pytest.raises(EventSSLError, match="Truncated record"):
        read_events(path)


def test_deeply_nested_metadata_is_rejected(tmp_path):
    write_file(tmp_path / "take/metadata.yaml", "rosbag2_bagfile_information:\n" + "- " * 2000)
    with pytest.raises(EventSSLError, match="nested too deeply"):
        read_events(tmp_path / "take")
