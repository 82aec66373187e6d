import pytest

from eventssl import EventSSLError
from tests import factories
from tests.data.dataset_helpers import load_directory_annotations, load_field_values, write_directories
from tests.factories import write_file

LOOKALIKES = [
    ("left arm", "left\N{NO-BREAK SPACE}arm"),
    ("left arm", "left  arm"),
    ("wave", "wa\N{ZERO WIDTH SPACE}ve"),
    ("wave", "wave\N{LEFT-TO-RIGHT MARK}"),
    ("t-shirt", "t\N{NON-BREAKING HYPHEN}shirt"),
    ("o'neil", "o\N{RIGHT SINGLE QUOTATION MARK}neil"),
    ("car", "\N{CYRILLIC SMALL LETTER ES}ar"),
    ("caf\N{LATIN SMALL LETTER E WITH ACUTE}", "cafe\N{COMBINING ACUTE ACCENT}"),
]


@pytest.mark.parametrize(("plain", "variant"), LOOKALIKES, ids=ascii)
def test_lookalike_names_in_two_tables_are_one_class_and_one_group(tmp_path, plain, variant):
    data = factories.write_recordings(tmp_path / "d", ["x/a.dat", "y/b.dat", "y/c.dat"], count=20)
    write_file(data / "x/labels.csv", f"file,label,group\na,{plain},{plain}\n")
    write_file(data / "y/labels.csv", f"file,label,group\nb,{variant},{variant}\nc,{variant},{variant}\n")
    assert load_field_values(data, "label") == load_field_values(data, "group") == [plain] * 3


@pytest.mark.parametrize(("plain", "variant"), [*LOOKALIKES[::2], ("wave", "wave ")], ids=ascii)
def test_lookalike_directories_are_one_class(tmp_path, plain, variant):
    data = write_directories(tmp_path / "d", [f"train/{plain}", "train/other", f"test/{variant}"])
    assert load_directory_annotations(data)[f"test/{variant}"] == (plain, "test")


@pytest.mark.parametrize(
    ("first", "second", "cause"), [("Cat", "cat", "only in case"), ("A", "\N{CYRILLIC CAPITAL LETTER A}", "u0410")]
)
def test_confusable_directories_are_ambiguous(tmp_path, first, second, cause):
    with pytest.raises(EventSSLError, match=cause):
        load_directory_annotations(write_directories(tmp_path / "d", [f"train/{first}", "train/b", f"test/{second}"]))


def test_visibly_different_names_stay_distinct(four_recordings):
    names = ["x2", "x\N{SUPERSCRIPT TWO}", "cote", "c\N{LATIN SMALL LETTER O WITH CIRCUMFLEX}te"]
    write_file(four_recordings / "labels.csv", "file,label\n" + "".join(map("{},{}\n".format, "abcd", names)))
    assert load_field_values(four_recordings, "label") == names
