import pytest

from eventssl import EventSSLError
from tests.data.dataset_helpers import load_field_values
from tests.factories import write_file


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("splits.yaml", "train: [x/a.dat, y/c.dat]\ntest: [x/b.dat]\nval: [y/d.dat]"),
        ("data.yml", "name: mine\nsplits:\n  training:\n    - a\n    - c\n  test: x/b.dat\n  dev:\n    y: [d.dat]\n"),
        ("splits.json", '{"train_files": ["a.dat", "c.dat"], "test_files": ["b.dat"], "val_files": ["d.dat"]}'),
        ("split.json", '{"x/a.dat": "train", "x/b.dat": "Test", "y/c.dat": "train", "y/d.dat": "val"}'),
        ("splits.toml", "[train]\nfiles = ['a.dat', 'c.dat']\n[test]\nfiles = ['b.dat']\n[val]\nfiles = ['d.dat']"),
        (
            "metadata.jsonl",
            '{"path": "a.dat", "label": 0, "subset": "train"}\n{"path": "b.dat", "label": 0, "subset": "test"}\n'
            '{"path": "c.dat", "label": 1, "subset": "train"}\n{"path": "d.dat", "label": 1, "subset": "val"}\n',
        ),
    ],
    ids=lambda value: value[:14],
)
def test_document_gives_splits_and_keeps_directory_labels(four_recordings, name, content):
    write_file(four_recordings / name, content)
    assert load_field_values(four_recordings, "split") == ["train", "test", "train", "val"]
    assert load_field_values(four_recordings, "label") == list("xxyy")
    assert load_field_values(four_recordings / "x", "split") == ["train", "test"]


def test_document_gives_labels_and_groups_as_label_file(four_recordings, tmp_path):
    path = write_file(tmp_path / "mine.yaml", "a.dat: {class: '007', subject: Al}\nc.dat: {class: no, subject: Bo}")
    assert load_field_values(four_recordings, "label", label_file=path) == ["007", None, "no", None]
    assert load_field_values(four_recordings, "group", label_file=path) == ["al", None, "bo", None]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("splits.yaml", "fold0: {train: [a.dat], test: [b.dat]}\nfold1: {train: [b.dat], test: [a.dat]}", "folds"),
        ("splits.yaml", "train: [a.dat]\ntest: [b.dat, e.dat]", "entry 3: there is no recording 'e.dat'"),
        ("splits.yaml", "train: [a.dat]\ntest: y/*", "'test' names no recording"),
        ("splits.yaml", "test: [a.dat]\ntest: [b.dat]", "given twice"),
        ("splits.yaml", "test: [a.dat]\nother: [b.dat]", "write it as a table"),
        ("splits.yaml", "train: &files [a.dat]\ntest: *files", "aliases"),
        ("splits.yaml", "train: [a.dat]\ntest:\n" + "- " * 100_000, "nested"),
        ("splits.json", '["a.dat", ' + "[" * 100_000, "nested"),
        ("splits.toml", "test = ['a.dat']\n" + "a." * 50_000 + "a = 1", "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_unclear_document_error_names_cause(four_recordings, name, content, cause):
    write_file(four_recordings / name, content)
    with pytest.raises(EventSSLError, match=f"{name}.*{cause}"):
        load_field_values(four_recordings, "split")
