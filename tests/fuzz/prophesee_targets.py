"""Fuzz targets for Prophesee's formats, HDF5 and ROS bags."""

from functools import partial

import h5py
import numpy as np
from rosbags import rosbag2

from eventssl.events.ecf import decode_ecf_chunk
from eventssl.events.order import sort_chunks_by_time
from eventssl.events.read import wrap_read_errors
from eventssl.events.ros import read_topic_messages
from eventssl.events.ros_codecs import PACKET_DECODERS
from eventssl.events.ros_messages import ROSMessageParser
from tests import factories
from tests.events import prophesee_writers as writers
from tests.fuzz.targets import FuzzTarget, assert_valid_chunks, parse_recording

EVENTS = factories.generate_events(60, 240, 180)
HEADER_TOKENS = b"% end\n", b"% geometry 640x480\n", b"% Width 9\n", b"% Version 1\n", b"% system_ID 49\n"


def build_dat_seeds(directory):
    return [factories.encode_dat(EVENTS), factories.encode_dat(EVENTS, b"% Version 2\n% Width 240\n% Height 180\n")]


def build_evt2_seeds(directory):
    words = factories.encode_evt2_words(EVENTS).astype("<u4").ravel()
    records = np.stack([words, np.resize([0, 0x80000005], len(words))], 1).astype("<u4")
    return [
        b"% evt 2.0\n% system_ID 21\n" + words.tobytes(),
        b"% evt 2.1\n% end\n" + records.tobytes(),
        b"% format EVT21;endianness=little;width=320;height=320\n% end\n" + records[:, ::-1].tobytes(),
    ]


def build_evt3_seeds(directory):
    body = factories.encode_evt3_words(EVENTS) + np.array([0x3820, 0x4A5A, 0x4001, 0x5081] * 8, "<u2").tobytes()
    return [factories.EVT3_HEADER + body, b"% integrator_name Prophesee\n% system_ID 48\n" + body]


def build_ecf_seeds(directory):
    return [writers.encode_ecf_chunk(writers.generate_run_events()[90:310], layout) for layout in writers.ECF_LAYOUTS]


def build_hdf5_seeds(directory):
    chunks = map(writers.encode_ecf_chunk, np.split(EVENTS, 3), writers.ECF_LAYOUTS)
    metavision_path = writers.write_metavision_hdf5(directory / "metavision.h5", chunks, len(EVENTS), 20, 3)
    with h5py.File(directory / "columns.h5", "w") as file:
        file.attrs.update(width=240, height=180, units="us")
        file.update({name: EVENTS[name] for name in "xytp"})
    return [metavision_path.read_bytes(), (directory / "columns.h5").read_bytes()]


def build_message_seeds(directory):
    """Return messages, each after one byte whose bit 0 selects ROS 2 and whose bit 1 selects the packet layout."""
    for is_ros2 in (False, True):
        yield bytes([is_ros2]) + writers.serialize_ros_message("array", EVENTS[:20], is_ros2)
        for encoding in PACKET_DECODERS:
            yield bytes([2 | is_ros2]) + writers.serialize_ros_message("packet", EVENTS, is_ros2, encoding)


def parse_message(path):
    content = path.read_bytes() or b"\0"
    with wrap_read_errors(str(path)):
        messages = iter([ROSMessageParser(content[1:], bool(content[0] & 1))])
        chunks = list(sort_chunks_by_time(read_topic_messages(messages, "packet" if content[0] & 2 else "array")))
    assert_valid_chunks(chunks)


def write_seed_bag(path, ros2_storage):
    messages = [writers.serialize_ros_message("packet", part, bool(ros2_storage)) for part in np.split(EVENTS, 3)]
    return writers.write_serialized_bag(path, "packet", {"/events": messages}, ros2_storage)


def build_bag_seeds(pattern, ros2_storage, directory):
    write_seed_bag(directory / ("take" if ros2_storage else "take.bag"), ros2_storage)
    return [path.read_bytes() for path in directory.glob(pattern)]


TARGETS = {
    "dat": FuzzTarget("a.dat", build_dat_seeds, tokens=HEADER_TOKENS),
    "evt2": FuzzTarget("a.raw", build_evt2_seeds, tokens=HEADER_TOKENS),
    "evt3": FuzzTarget("a.raw", build_evt3_seeds, tokens=HEADER_TOKENS),
    "ecf": FuzzTarget("chunk", build_ecf_seeds, lambda path: decode_ecf_chunk(path.read_bytes())),
    "hdf5": FuzzTarget("a.h5", build_hdf5_seeds),
    "ros_message": FuzzTarget("message", build_message_seeds, parse_message),
    "ros1_bag": FuzzTarget("a.bag", partial(build_bag_seeds, "take.bag", None)),
    "mcap": FuzzTarget("a.mcap", partial(build_bag_seeds, "take/*.mcap", rosbag2.StoragePlugin.MCAP)),
    "bag_metadata": FuzzTarget(
        "take/metadata.yaml",
        partial(build_bag_seeds, "take/metadata.yaml", rosbag2.StoragePlugin.SQLITE3),
        lambda path: parse_recording(path.parent),
    ),
}
