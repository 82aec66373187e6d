import pytest

from eventssl import EventSSLError
from tests.data.dataset_helpers import load_field_values
from tests.factories import write_file


@pytest.mark.parametrize(
    ("name", "table", "message", "settings"),
    [
        ("labels.csv", "file,label,fold\na,p,1\nb,q,2\n", "'fold' may give a split", {"label_columns": "fold=test:2"}),
        (
            "labels.csv",
            "file,label,first,from_frame\na,p,1,2\nb,q,1,2\n",
            "may give a span",
            {"label_columns": "from_frame=ignore"},
        ),
        (
            "labels.csv",
            "file,label,begin,end\na,p,1,2\nb,q,1,2\n",
            "no unit",
            {"label_columns": "begin=start_s,end=end_s"},
        ),
        ("labels.csv", "Datei,Klasse\na,p\nb,q\n", "label_columns", {"label_columns": "Datei=file,Klasse=label"}),
        ("mine.csv", "file,label\na,p\nb,q\n", "label_file", {"label_file": "d/mine.csv"}),
    ],
)
def test_ambiguous_table_requires_setting(four_recordings, name, table, message, settings):
    write_file(four_recordings / name, table)
    with pytest.raises(EventSSLError, match=message):
        load_field_values(four_recordings, "label")
    assert load_field_values(four_recordings, "label", **settings) == ["p", "q", None, None]
    assert load_field_values(four_recordings, "label", label_file="none") == list("xxyy")


def test_column_override_selects_test_rows_by_value(four_recordings):
    write_file(four_recordings / "labels.csv", "file,label,fold\na,p,1\nb,q,2\n")
    assert load_field_values(four_recordings, "split", label_columns="fold=test:2") == [None, "test", None, None]
