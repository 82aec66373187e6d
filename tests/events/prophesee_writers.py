"""Writers of Metavision's HDF5 and of ROS event packets, from the formats' bit layouts."""

import struct
from functools import cache
from itertools import groupby

import h5py
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from tests.events.writers import EVENT_ARRAY_TYPE, EVENT_PACKET_TYPE, MESSAGE_DEFINITIONS
from tests.factories import encode_evt3_words, generate_events, get_columns

METAVISION_DTYPE = np.dtype([("x", "<u2"), ("y", "<u2"), ("p", "<i2"), ("t", "<i8")], align=True)
ECF_LAYOUTS = {"masked": 0, "packed_columns": 1, "packed_addresses": 2}


def generate_run_events():
    """Return events with short and long runs of equal t, y and p, with adjacent columns, and with long time steps."""
    events = generate_events(401, 1280, 720)
    events["t"] += 1 << 40
    events["t"][300:] += 70_000
    for name in "typ":
        events[name][100:250] = events[name][100]
    events["x"][100:250] = np.cumsum(np.arange(150) % 3 + 1)
    return events


def _list_runs(values):
    return [(value, len(list(run))) for value, run in groupby(values.tolist())]


def _encode_run(value, length, code_bytes, length_bits):
    escape = 2**length_bits - 1
    code = (value << length_bits | min(length, escape)).to_bytes(code_bytes, "little")
    return code + struct.pack("<H", length) if length >= escape else code


def _encode_ecf_timestamps(t):
    content = struct.pack("<q", t[0])
    previous_us = int(t[0])
    for time_us, length in _list_runs(t):
        step_us = time_us - previous_us
        if step_us >= 15:
            content += bytes(0xF0 | int(digit, 16) for digit in reversed(f"{step_us:x}"))
            step_us = 0
        content += _encode_run(step_us, length, 1, 4)
        previous_us = time_us
    return content


def _pack_values(values, word_bits):
    first, second, third, fourth = np.pad(values, (0, -len(values) % 4)).reshape(-1, 4).T
    radix = 2 ** (word_bits // 4)
    words = [first * radix + second % radix, second // radix * radix**2 + third % radix**2]
    words.append(third // radix**2 * radix**3 + fourth)
    return np.stack(words, 1).astype(f"<u{word_bits // 8}").tobytes()


def _encode_masked_columns(x):
    codes = []
    previous_column = None
    for column in x.tolist():
        if codes and previous_column < column <= (codes[-1] >> 5) + 5:
            codes[-1] |= 32 >> column - (codes[-1] >> 5)
        else:
            codes.append(column << 5)
        previous_column = column
    return np.array(codes, "<u2").tobytes()


def encode_ecf_chunk(events, layout):
    x, y, t, p = (column.astype(np.int64) for column in get_columns(events))
    content = struct.pack("<I", len(events) << 2 | ECF_LAYOUTS[layout]) + _encode_ecf_timestamps(t)
    if layout == "packed_addresses":
        return content + _pack_values(y << 12 | x << 1 | p, 32)
    content += b"".join(_encode_run(*run, 2, 5) for run in _list_runs(y))
    if layout == "packed_columns":
        return content + _pack_values(x << 1 | p, 16)
    return content + _encode_masked_columns(x) + b"".join(_encode_run(*run, 1, 7) for run in _list_runs(p))


def write_metavision_hdf5(path, chunks, event_count, chunk_rows, trigger_count=0):
    """Write the ECF-encoded `chunks` with the datasets and attributes that OpenEB's writer creates."""
    with h5py.File(path, "w") as file:
        file.attrs.update(geometry="1280x720", format="EVT3;height=720;width=1280", version="1.0")
        options = {"chunks": (chunk_rows,), "maxshape": (None,), "compression": 0x8ECF, "allow_unknown_filter": True}
        dataset = file.create_dataset("CD/events", (event_count,), METAVISION_DTYPE, **options)
        for index, chunk in enumerate(chunks):
            dataset.id.write_direct_chunk((index * chunk_rows,), chunk)
        file["EXT_TRIGGER/events"] = np.ones(trigger_count, [("p", "i2"), ("t", "i8"), ("id", "i2")])
        for group in ("CD", "EXT_TRIGGER"):
            file[f"{group}/indexes"] = np.zeros(3, [("id", "u8"), ("ts", "i8")])
    return path


def encode_packet_payload(encoding, events):
    """Return `(time_base_ns, words)`. The time base is the first event's time, except in EVT3, which has none."""
    x, y, t, p = (column.astype(np.uint64) for column in get_columns(events))
    base_us = int(t[0]) if len(t) else 0
    offset_us = t - base_us
    match encoding:
        case "evt3":
            return 5, np.frombuffer(encode_evt3_words(events), "<u2")
        case "libcaer":
            words = np.stack([x << 17 | y << 2 | p << 1 | 1, offset_us], 1).astype("<u4")
        case "libcaer_cmp":
            words = np.stack([offset_us >> 12, 0x1000 | offset_us & 0xFFF, 0x2000 | x, 0x3000 | p << 11 | y], 1)
            words = words.astype("<u2")
        case _:
            words = (p << 63 | y << 48 | x << 32 | offset_us * 1000).astype("<u8")
    return base_us * 1000, words.ravel()


def serialize_ros_message(layout, events, is_ros2, encoding="evt3"):
    """Return a message of a 240x180 sensor with the `layout` "array" or "packet", as rosbags serialises it."""
    store = _create_typestore(is_ros2)
    time_type = store.types["builtin_interfaces/msg/Time"]
    header = store.types["std_msgs/msg/Header"](*([] if is_ros2 else [7]), time_type(1, 2), "cam")
    if layout == "packet":
        message_type = EVENT_PACKET_TYPE
        time_base_ns, words = encode_packet_payload(encoding, events)
        fields = [0, time_base_ns, encoding, False, words.view(np.uint8)]
    else:
        message_type = EVENT_ARRAY_TYPE
        event_type = store.types["dvs_msgs/msg/Event"]
        fields = [[event_type(x, y, time_type(0, t * 1000), bool(p)) for x, y, t, p in events.tolist()]]
    serialize = store.serialize_cdr if is_ros2 else store.serialize_ros1
    return bytes(serialize(store.types[message_type](header, 180, 240, *fields), message_type))


@cache
def _create_typestore(is_ros2):
    store = get_typestore(Stores.ROS2_HUMBLE if is_ros2 else Stores.ROS1_NOETIC)
    for name, definition in MESSAGE_DEFINITIONS.items():
        store.register(get_types_from_msg(definition, name))
    return store


def write_serialized_bag(path, layout, messages_by_topic, ros2_storage=None, package=None):
    """Write a bag of serialised messages. `package` replaces the package of the message type, in ROS 1 only."""
    message_type = EVENT_PACKET_TYPE if layout == "packet" else EVENT_ARRAY_TYPE
    store = _create_typestore(bool(ros2_storage))
    type_options = {"typestore": store}
    if package:
        definition, digest = store.generate_msgdef(message_type)
        original_package = message_type.partition("/")[0]
        message_type = message_type.replace(original_package, package)
        type_options = {"msgdef": definition.replace(original_package, package), "md5sum": digest}
    with rosbag2.Writer(path, version=9, storage_plugin=ros2_storage) if ros2_storage else rosbag1.Writer(path) as bag:
        for topic, messages in messages_by_topic.items():
            connection = bag.add_connection(topic, message_type, **type_options)
            for index, message in enumerate(messages):
                bag.write(connection, index + 1, message)
    return path
