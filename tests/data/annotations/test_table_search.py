import pytest

from eventssl import EventSSLError
from tests import factories
from tests.data.dataset_helpers import load_field_values
from tests.factories import write_file


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("splits.json", '{"first": ["a.dat"]}'),
        ("splits.csv", "train,test\na.dat,b.dat\n"),
        ("x_test_split1.txt", "a.dat 2\n"),
    ],
)
def test_split_file_in_unsupported_form_is_ambiguous(four_recordings, name, content):
    write_file(four_recordings / name, content)
    with pytest.raises(EventSSLError, match=f"{name}: it may give labels or a split"):
        load_field_values(four_recordings, "split")


def test_ancestor_table_applies_only_to_files_that_it_names(four_recordings):
    write_file(four_recordings / "labels.csv", "file,label\nx/a.dat,p\ny/c.dat,q\n")
    assert load_field_values(four_recordings / "x", "label") == ["p", None]
    assert load_field_values(factories.write_recordings(four_recordings / "new", ["p/a.dat", "q/c.dat"]), "label") == [
        "p",
        "q",
    ]
    write_file(four_recordings / "labels.csv", "file,label\nb.dat,p\nd.dat,q\n")
    assert load_field_values(four_recordings / "x", "label") == [None, "p"]
    assert load_field_values(factories.write_recordings(four_recordings / "newer", ["b.dat"]), "label") == [None]
