import pytest

from eventssl import EventSSLError, read_events
from eventssl.data.dataset import load_dataset
from eventssl.data.settings import DataSettings
from eventssl.events import aedat4
from tests.events.writers import EVENTS, TABLE_EVENTS, write_aedat4_streams
from tests.factories import are_events_equal, write_file


@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
def test_file_from_faery_round_trips(tmp_path, compression):
    path = write_aedat4_streams(tmp_path / "a.aedat4", [("DAVIS240C_1", EVENTS)], compression)
    assert are_events_equal(read_events(path), EVENTS)


@pytest.mark.parametrize("type_identifier", [b"POSE", b"BBOX", b"TKPS"])
def test_other_streams_and_their_packets_are_skipped(tmp_path, type_identifier):
    path = write_aedat4_streams(tmp_path / "a.aedat4", [("A", TABLE_EVENTS), ("A", EVENTS), ("B", None)])
    write_file(path, path.read_bytes().replace(b">EVTS<", b">%s<" % type_identifier, 1))
    assert are_events_equal(read_events(path), EVENTS)


@pytest.mark.parametrize(("sources", "names"), [("AB", ["A", "B"]), ("AA", ["camera0", "camera1"])])
def test_event_streams_are_recordings_of_one_group(tmp_path, sources, names):
    path = write_aedat4_streams(tmp_path / "a.aedat4", list(zip(sources, (EVENTS, TABLE_EVENTS), strict=True)), "lz4")
    assert are_events_equal(read_events(path, select=names[0]), EVENTS)
    assert are_events_equal(read_events(path, select=names[1]), TABLE_EVENTS)
    first, second = load_dataset(tmp_path, DataSettings()).recordings
    assert first.group and first.group == second.group


def test_truncated_file_is_rejected(tmp_path):
    path = write_aedat4_streams(tmp_path / "a.aedat4", [("A", EVENTS)])
    with pytest.raises(EventSSLError, match="cut off"):
        read_events(write_file(path, path.read_bytes()[:-1000]))


@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_packet_is_decompressed_in_blocks_up_to_the_limit(tmp_path, monkeypatch, compression):
    monkeypatch.setattr(aedat4, "_BLOCK_BYTES", 100)
    path = write_aedat4_streams(tmp_path / "a.aedat4", [("A", EVENTS)], compression)
    assert are_events_equal(read_events(path), EVENTS)
    monkeypatch.setattr(aedat4, "_MAX_PACKET_BYTES", 1000)
    with pytest.raises(EventSSLError, match="after decompression"):
        read_events(path)
