import pytest

from eventssl import EventSSLError
from eventssl.data.recording import Span
from tests.data.dataset_helpers import load_field_values
from tests.factories import write_file


def test_table_named_after_recording_gives_its_spans(four_recordings):
    write_file(four_recordings / "tags/a.csv", "id,label,start_s,end_s\n1,p,0,1\n2,q,1.5,2\n")
    write_file(four_recordings / "y/c_labels.csv", "class,startTime_usec,endTime_usec\n3,70,90\n")
    assert load_field_values(four_recordings, "label") == ["p", "q", None, "3", None]
    spans = [Span(0, 1_000_000), Span(1_500_000, 2_000_000), None, Span(70, 90, is_absolute=True), None]
    assert load_field_values(four_recordings, "span") == spans


def test_span_in_event_indices_is_rejected(four_recordings):
    write_file(four_recordings / "tags/a.csv", "class,startTime_ev,endTime_ev\n1,0,9\n")
    with pytest.raises(EventSSLError, match=r"a\.csv, line 1: its column 'startTime_ev' .* in events"):
        load_field_values(four_recordings, "label")
