"""Reader for ROS 1 and 2 bags. rosbags finds the messages, and `ros_messages` deserialises them."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from io import BufferedReader, FileIO
from pathlib import Path
from typing import Any

from .arrays import StreamOpeners
from .binary import peek_first_item
from .errors import InvalidFileError, NotEventDataError
from .ros_codecs import PACKET_DECODERS, TRIGGER_ENCODING, EventPacket
from .ros_messages import ROSMessageParser, identify_message_layout
from .stream import Events, EventStream, FileReadDiagnostics, ReadingSettings

_MAX_UNCHECKED_READ_BYTES = 1 << 20


class _SizeLimitedReader(BufferedReader):
    """A file whose `read` allocates at most the file's size. rosbags passes it record lengths without checking them."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > _MAX_UNCHECKED_READ_BYTES:
            size = min(size, os.fstat(self.fileno()).st_size)
        return super().read(size)


class _SizeLimitedPath(type(Path())):  # type: ignore[misc]
    def open(self, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        return _SizeLimitedReader(FileIO(self)) if mode == "rb" else super().open(mode, *args, **kwargs)


def _decode_packets(packets: Iterator[EventPacket], diagnostics: FileReadDiagnostics) -> Iterator[Events]:
    first_packet, packets = peek_first_item(packet for packet in packets if packet.encoding != TRIGGER_ENCODING)
    if first_packet is None:
        return
    encoding = first_packet.encoding
    if encoding not in PACKET_DECODERS:
        raise InvalidFileError(
            f"its packets are encoded as {encoding!r}; the known encodings are {', '.join(PACKET_DECODERS)}"
        )

    def require_same_encoding(packet: EventPacket) -> EventPacket:
        if packet.encoding != encoding:
            raise InvalidFileError(f"one topic has packets encoded as both {encoding!r} and {packet.encoding!r}")
        return packet

    yield from PACKET_DECODERS[encoding](map(require_same_encoding, packets), diagnostics)


def read_topic_messages(messages: Iterator[ROSMessageParser], layout: str) -> EventStream:
    """Read the messages of one topic, which have the `layout` that `identify_message_layout` returned."""
    first_message, messages = peek_first_item(messages)
    diagnostics = FileReadDiagnostics()
    if layout == "packet":
        chunks = _decode_packets((message.read_event_packet() for message in messages), diagnostics)
    else:
        chunks = (message.read_event_array() for message in messages)
    return EventStream(chunks, first_message.sensor_size if first_message else None, diagnostics)


def is_bag_directory(path: str) -> bool:
    """Return whether `path` is a ROS 2 bag: a directory that holds `metadata.yaml` and the files that it lists."""
    metadata_path = Path(path, "metadata.yaml")
    return metadata_path.is_file() and b"rosbag2_bagfile_information" in metadata_path.read_bytes()


def _create_ros2_reader(path: Path) -> Any:
    from rosbags import rosbag2

    reader: Any = rosbag2.Reader(path)
    if path.is_dir():
        # rosbag2 may leave `storage_identifier` empty, and then identifies the storage from the files.
        plugins = reader.storage.STORAGE_PLUGINS
        reader.storage.STORAGE_PLUGINS = {**plugins, "": lambda file_path: rosbag2.Reader(file_path).storage}
    return reader


def _build_no_events_error(connections: list[Any]) -> InvalidFileError:
    message_types = sorted({connection.msgtype for connection in connections})
    for connection in connections:
        if connection.msgtype.endswith(("EventArray", "EventPacket")) and not _identify_layout(connection):
            return InvalidFileError(
                f"its events are {connection.msgtype} messages, which are not supported; convert them to dvs_msgs"
            )
    return NotEventDataError(f"it holds {message_types[:8]}, and no events")


def _identify_layout(connection: Any) -> str | None:
    return identify_message_layout(connection.msgtype, connection.msgdef.data)


def open_bag(path: str, reading: ReadingSettings, stack: ExitStack) -> StreamOpeners:
    """Return an opener for each topic that has contrast events."""
    if not find_spec("rosbags"):
        raise InvalidFileError("ROS bags need an extra: pip install 'eventssl[ros]'")
    from rosbags import rosbag1

    bag_path = _SizeLimitedPath(path)
    is_ros2 = bag_path.suffix.lower() != ".bag" or bag_path.is_dir()
    try:
        bag = stack.enter_context(_create_ros2_reader(bag_path) if is_ros2 else rosbag1.Reader(bag_path))
    except RecursionError:
        raise InvalidFileError("its YAML metadata is nested too deeply") from None

    def iterate_messages(connections: list[Any]) -> Iterator[ROSMessageParser]:
        return (ROSMessageParser(data, is_ros2) for _, _, data in bag.messages(connections))

    def is_trigger_topic(topic: str, layout: str, connections: list[Any]) -> bool:
        if "trigger" in topic.rpartition("/")[2]:  # Some drivers publish triggers in the message type of events.
            return True
        first_message = next(iterate_messages(connections), None) if layout == "packet" else None
        return bool(first_message and first_message.read_event_packet().encoding == TRIGGER_ENCODING)

    def read_topic(layout: str, connections: list[Any]) -> EventStream:
        return read_topic_messages(iterate_messages(connections), layout)

    topics: dict[tuple[str, str], list[Any]] = {}
    for connection in bag.connections:
        layout = _identify_layout(connection)
        if layout and connection.msgcount:
            topics.setdefault((connection.topic.strip("/"), layout), []).append(connection)
    openers: StreamOpeners = {
        topic: partial(read_topic, layout, connections)
        for (topic, layout), connections in topics.items()
        if not is_trigger_topic(topic, layout, connections)
    }
    if not openers:
        raise _build_no_events_error(bag.connections)
    return openers
