import io
import pickle
import random
import shlex
import zipfile

import pytest

from eventssl import EventSSLError
from tests import factories
from tests.data.dataset_helpers import load_field_values
from tests.factories import write_file


def encode_spreadsheet(*cells):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", "".join(f"<si><t>{cell}</t></si>" for cell in cells))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("protocol.xml", "<test><file>x/a.dat</file><file>y/c.dat</file></test>"),
        ("setup.ini", "[test]\nfiles = a.dat, c.dat"),
        ("my config; v2.yaml", "test:\n- x/a.dat\n- y/c.dat"),
        ("exam.txt", "x/a.dat\ny/c.dat\n"),
        ("parts.json", '{"A": ["a.dat", "c.dat"], "B": ["b.dat", "d.dat"]}'),
        ("assignment.txt", "x/a.dat 0\nx/b.dat 1\ny/c.dat 0\ny/d.dat 1\n"),
        ("people.csv", "file,subject\na.dat,al\nb.dat,bo\n"),
        ("sheet.xlsx", encode_spreadsheet("file", "split", "a.dat", "test", "b.dat", "train")),
        ("list.tsv", "file\tsplit\na.dat\ttest\nb.dat\ttrain\n".encode("utf-16")),
        ("folds.pkl", pickle.dumps([[0, 1], [2, 3]])),
        ("test_ids.txt", "0\n2\n"),
        ("README.md", "We test on x/a.dat, x/b.dat and y/c.dat, and train on the rest."),
        ("x/a.json", '{"camera": "left", "split": "test"}'),
    ],
    ids=lambda value: value[:14] if isinstance(value, str) else "",
)
def test_side_file_that_may_give_split_is_ambiguous_until_skipped(four_recordings, name, content):
    path = write_file(four_recordings / name, content)
    with pytest.raises(EventSSLError, match=f"{path.name}.* labels or .*split") as error:
        load_field_values(four_recordings, "split")
    (folders,) = shlex.split(error.value.with_flags.partition("--folders ")[2])
    assert load_field_values(four_recordings, "split", folders=folders) == [None] * 4


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("MD5SUMS", f"{'0a' * 16}  x/a.dat\n{'1b' * 16}  y/c.dat\n"),
        ("files.txt", "x/a.dat\nx/b.dat\ny/c.dat\ny/d.dat\n"),
        ("cameras.csv", "file,camera\na.dat,left\nb.dat,right\n"),
        ("durations.json", '{"a.dat": {"seconds": 3}, "b.dat": {"seconds": 4}}'),
        ("README.md", "A test of the camera. See x/a.dat for an example."),
        ("config.yaml", "input: x/a.dat\ntest: {batch_size: 8}\nclasses: [x, y]"),
        ("x/a.json", '{"camera": "left", "user": "root"}'),
        ("model.onnx", random.Random(0).randbytes(50_000)),
        ("names.txt", "a\nb\n"),
        ("run.json", "[" * 200_000),
    ],
    ids=lambda value: value[:14] if isinstance(value, str) else "",
)
def test_side_file_without_annotations_is_ignored(four_recordings, name, content):
    write_file(four_recordings / name, content)
    assert load_field_values(four_recordings, "label") == list("xxyy")


def test_side_file_is_ignored_if_dataset_declares_test_split_and_labels(tmp_path):
    data = factories.write_recordings(tmp_path / "d", ["train/x/a.dat", "train/y/b.dat", "test/x/c.dat"], count=20)
    write_file(data / "info.json", '{"train": ["a.dat", "b.dat"], "test": ["c.dat"]}')
    assert load_field_values(data, "split") == ["test", "train", "train"]


def test_side_file_that_lists_test_groups_is_ambiguous(four_recordings):
    write_file(four_recordings / "labels.csv", "file,label,group\na,p,anna\nb,q,anna\nc,p,ben\nd,q,ben\n")
    write_file(four_recordings / "protocol.yaml", "test_people: [Ben]")
    with pytest.raises(EventSSLError, match=r"protocol\.yaml: it may give"):
        load_field_values(four_recordings, "split")
