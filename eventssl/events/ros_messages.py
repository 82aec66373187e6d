"""Deserialise the ROS messages that hold events.

rosbags' type system is not used, because it creates an object for each event, and generates code from the definitions
in the file.
"""

import re
import struct
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from .errors import InvalidFileError
from .ros_codecs import EventPacket
from .stream import NO_EVENTS, Events

_KNOWN_LAYOUTS: dict[str, Literal["array", "packet"]] = {
    "dvs_msgs/msg/EventArray": "array",
    "dv_ros_msgs/msg/EventArray": "array",
    "dv_ros2_msgs/msg/EventArray": "array",
    "prophesee_event_msgs/msg/EventArray": "array",
    "event_array_msgs/msg/EventArray": "packet",
    "event_camera_msgs/msg/EventPacket": "packet",
}
_PREFIX_FIELDS = "Header header;uint32 height;uint32 width;"
_PACKET_FIELDS = "uint64 seq;uint64 time_base;string encoding;bool is_bigendian;uint8[] events;;"
_EVENT_FIELDS_PATTERN = re.compile(r";;Event;uint16 x;uint16 y;[Tt]ime \w+;bool \w+;;")
_EVENT_FIELDS: Any = {"names": ["x", "y", "s", "ns", "p"], "formats": ["<u2", "<u2", "<u4", "<u4", "u1"]}
_ROS1_EVENT_DTYPE = np.dtype(_EVENT_FIELDS)
_ROS2_EVENT_DTYPE = np.dtype(_EVENT_FIELDS | {"offsets": [0, 2, 6, 10, 14], "itemsize": 16})
_MAX_PADDING_BYTES = 8


class ROSMessageParser:
    """Reads the fields of a serialised message in order. The constructor reads up to the sensor's size.

    ROS 2 starts a message with a 4-byte encapsulation header, and aligns each integer to its own size.
    """

    def __init__(self, data: bytes, is_ros2: bool) -> None:
        if is_ros2 and data[1:2] == b"\0":
            raise InvalidFileError("its messages are big-endian, which is not supported")
        self._data = memoryview(data)[4 if is_ros2 else 0 :]
        self._is_ros2 = is_ros2
        self._offset = 8 if is_ros2 else 12  # after the header's timestamp
        self._read_length_prefixed_bytes()  # frame_id
        height = self._read_integer_field("I")
        width = self._read_integer_field("I")
        self.sensor_size = (width, height) if width and height else None

    def _read_integer_field(self, struct_code: str) -> int:
        size = struct.calcsize(struct_code)
        start = self._offset + (-self._offset % size if self._is_ros2 else 0)
        self._offset = start + size
        if self._offset > len(self._data):
            raise InvalidFileError("a message is cut off")
        return struct.unpack_from(f"<{struct_code}", self._data, start)[0]

    def _read_length_prefixed_bytes(self) -> memoryview:
        length = self._read_integer_field("I")
        self._offset += length
        if self._offset > len(self._data):
            raise InvalidFileError("a message is cut off")
        return self._data[self._offset - length : self._offset]

    def read_event_array(self) -> Events:
        """Read the rest of a message with the fields of `dvs_msgs/EventArray`."""
        event_count = self._read_integer_field("I")
        if not event_count:
            return NO_EVENTS
        payload: bytes | memoryview = self._data[self._offset :]
        dtype = _ROS1_EVENT_DTYPE
        if self._is_ros2:
            # Every event but the first has two bytes of padding between y and the time. Pad the first to match.
            payload = b"".join([payload[:4], bytes(2), payload[4:], bytes(1)])
            dtype = _ROS2_EVENT_DTYPE
        if not 0 <= len(payload) - event_count * dtype.itemsize <= _MAX_PADDING_BYTES:
            raise InvalidFileError(
                f"a message of {len(self._data):,} bytes claims {event_count:,} events; "
                "it is damaged, or its events do not have the fields of dvs_msgs/Event"
            )
        records = np.frombuffer(payload, dtype, event_count)
        t = records["s"].astype(np.int64) * 1_000_000 + records["ns"] // 1000
        return Events.from_xytp_columns(records["x"], records["y"], t, records["p"] > 0)

    def read_event_packet(self) -> EventPacket:
        """Read the rest of a message with the fields of `event_camera_msgs/EventPacket`."""
        self._read_integer_field("Q")  # the sequence number
        time_base_ns = self._read_integer_field("Q")
        encoding = bytes(self._read_length_prefixed_bytes()[:32]).rstrip(b"\0").decode("latin-1")
        is_big_endian = bool(self._read_integer_field("B"))
        return EventPacket(encoding, time_base_ns, is_big_endian, self._read_length_prefixed_bytes())


@lru_cache(64)
def identify_message_layout(message_type: str, definition: str) -> Literal["array", "packet"] | None:
    """Return which of the parser's methods reads `message_type`, or None if it does not hold events.

    A driver may copy a message into a package of its own, so an unknown type is identified by its `.msg` `definition`.
    """
    if message_type in _KNOWN_LAYOUTS:
        return _KNOWN_LAYOUTS[message_type]
    lines = (" ".join(line.partition("#")[0].split()) for line in definition.splitlines())
    # The definitions of the message and of the types that it uses are separated by a line of `=` and a `MSG:` line.
    fields = ";".join(line.rpartition("/")[2].strip("=") for line in lines if line) + ";;"
    if fields.startswith(_PREFIX_FIELDS + _PACKET_FIELDS):
        return "packet"
    if fields.startswith(_PREFIX_FIELDS + "Event[] events;;") and _EVENT_FIELDS_PATTERN.search(fields):
        return "array"
    return None
