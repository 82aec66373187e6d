"""Example events, and the writers that several test modules of this directory share."""

import struct

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from tests import factories

EVENTS = factories.generate_events(300, 240, 180)
TABLE_EVENTS = factories.generate_events(60, 240, 180)
ENCODERS = {
    "a.bin": factories.encode_atis,
    "a.dat": factories.encode_dat,
    "a.aedat": factories.encode_aedat2,
    "b.aedat": factories.encode_aedat3,
    "a.RAW": lambda events: factories.EVT3_HEADER + factories.encode_evt3_words(events),
}
EVENT_ARRAY_TYPE = "dvs_msgs/msg/EventArray"
EVENT_PACKET_TYPE = "event_camera_msgs/msg/EventPacket"
MESSAGE_DEFINITIONS = {
    "dvs_msgs/msg/Event": "uint16 x\nuint16 y\ntime ts\nbool polarity",
    EVENT_ARRAY_TYPE: "std_msgs/Header header\nuint32 height\nuint32 width\ndvs_msgs/Event[] events",
    EVENT_PACKET_TYPE: "std_msgs/Header header\nuint32 height\nuint32 width\nuint64 seq\n"
    "uint64 time_base\nstring encoding\nbool is_bigendian\nuint8[] events",
}


class FakeEventStore:
    """Has the `numpy` method of dv-processing's `EventStore`, which returns padded records."""

    def __init__(self, events):
        self._array = np.zeros(len(events), np.dtype("i8,i2,i2,i1", align=True))
        self._array.dtype.names = "timestamp", "x", "y", "polarity"
        self._array[:] = events[["t", "x", "y", "p"]]

    def numpy(self):
        return self._array


def stack_columns(events, order):
    """Return a matrix [n, 4] with the columns in `order`, such as "xytp"."""
    return np.stack([events[name] for name in order], 1)


def format_table(format_row, header=""):
    """Return `header`, followed by `format_row(x, y, t, p)` for each of `TABLE_EVENTS`."""
    return header + "".join(format_row(*event) for event in TABLE_EVENTS.tolist())


def encode_aedat2_addresses(addresses, t, chip=None):
    header = "#!AER-DAT2.0\r\n" + (f"# AEChip: ch.unizh.ini.jaer.chip.{chip}\r\n" if chip else "")
    return header.encode() + np.column_stack([addresses, t]).astype(">u4").tobytes()


def encode_aedat3_packet(events, source_id, packet_type=1):
    x, y, t, p = factories.get_columns(events)
    words = np.column_stack([x << 17 | y << 2 | p << 1 | 1, t]).astype("<u4")
    return struct.pack("<HHIIIIII", packet_type, source_id, 8, 4, 0, *[len(events)] * 3) + words.tobytes()


def write_aedat4_streams(path, streams, compression=None):
    """Write `streams`, a list of (source name, events or None), with faery. Each event stream has two packets."""
    from faery import aedat

    def build_node(node_path, attributes, children=()):
        typed_attributes = {
            key: aedat.DescriptionAttribute("int" if isinstance(value, int) else "string", value)
            for key, value in attributes.items()
        }
        return aedat.DescriptionNode(node_path.split("/")[-2], node_path, typed_attributes, list(children))

    nodes = [
        build_node(
            f"/outInfo/{index}/",
            {"typeIdentifier": "EVTS", "originalOutputName": "events"},
            [build_node(f"/outInfo/{index}/info/", {"sizeX": 240, "sizeY": 180, "source": source})],
        )
        for index, (source, _) in enumerate(streams)
    ]
    with aedat.Encoder(path, [build_node("/outInfo/", {}, nodes)], compression and (compression, 1)) as encoder:
        for rows in (slice(20), slice(20, None)):
            for index, (_, events) in enumerate(streams):
                if events is not None:
                    encoder.write(index, factories.to_faery_events(events[rows]))
    return path


def write_bag(path, message_type, events_by_topic, ros2_storage=None, frame_id="cam"):
    """Write a bag with four messages on each topic, of which one is empty. Without `ros2_storage` it is ROS 1."""
    store = get_typestore(Stores.ROS2_HUMBLE if ros2_storage else Stores.ROS1_NOETIC)
    for name, definition in MESSAGE_DEFINITIONS.items():
        store.register(get_types_from_msg(definition, name))
    time_type = store.types["builtin_interfaces/msg/Time"]
    event_type = store.types["dvs_msgs/msg/Event"]
    ros1_fields = {} if ros2_storage else {"seq": 7}
    header = store.types["std_msgs/msg/Header"](**ros1_fields, stamp=time_type(1, 2), frame_id=frame_id)
    serialize = store.serialize_cdr if ros2_storage else store.serialize_ros1

    def build_payload_fields(index, events):
        if message_type == EVENT_PACKET_TYPE:
            return index, 5, "evt3", False, np.frombuffer(factories.encode_evt3_words(events), np.uint8)
        rows = events.tolist()
        return ([event_type(x, y, time_type(t // 10**6, t % 10**6 * 1000), bool(p)) for x, y, t, p in rows],)

    with rosbag2.Writer(path, version=9, storage_plugin=ros2_storage) if ros2_storage else rosbag1.Writer(path) as bag:
        for topic, events in events_by_topic.items():
            connection = bag.add_connection(topic, message_type, typestore=store)
            for index, chunk in enumerate(np.split(events, [1, 1, 100])):
                message = store.types[message_type](header, 180, 240, *build_payload_fields(index, chunk))
                bag.write(connection, index + 1, serialize(message, message_type))
    return path
