import numpy as np
import pytest

from eventssl.data.annotations.result import Annotations
from eventssl.data.dataset import Dataset
from eventssl.data.discovery.manifest import Manifest
from eventssl.data.discovery.statistics import STATISTICS_DTYPE
from eventssl.data.event_ranges import EventStatisticsTable
from eventssl.data.label_sheet import LabelTableTemplate, read_class_shortcuts
from eventssl.data.recording import Recording, Span
from eventssl.runs.directory import format_csv
from tests.data.dataset_helpers import (
    load_directory_annotations,
    load_field_values,
    load_test_dataset,
    write_directories,
)
from tests.factories import write_file


def test_label_sheet_makes_spans_relative_and_inherits_group_of_containing_recording():
    file = Recording("/d/#a.dat", "#a.dat")
    statistics = np.zeros(1, STATISTICS_DTYPE)
    statistics["first_us"] = 7_000_000
    statistics["length_us"] = 5_000_000
    recordings = (
        file.with_span(Span(7_000_000, 8_500_000, is_absolute=True))._replace(label="wave", group="ann"),
        file.with_span(Span(2_000_000, 5_000_000, is_implicit=True))._replace(group="bo"),
    )
    selected = [file.with_span(Span(3_000_000, 3_000_250))]
    sheet = LabelTableTemplate(
        Dataset(Manifest("d"), Annotations(recordings)), selected, EventStatisticsTable([file], statistics)
    )
    assert sheet.header == ["file", "label", "start_s", "end_s", "group"]
    assert sheet.existing_annotation_rows == [["./#a.dat", "wave", "0", "1.5", "ann"]]
    assert sheet.rows_to_label == [["./#a.dat", "", "3", "3.00025", "bo"]]


def save_existing_annotations(data, path, **settings):
    sheet = LabelTableTemplate(load_test_dataset(data, **settings), [], None)
    return write_file(path, format_csv([sheet.header, *sheet.existing_annotation_rows]))


@pytest.mark.parametrize(
    "names", [["null", "NA", "NaN", "wave"], ["-", "?", "=1", "'null", "wave"], ["1", "01", "0.5", "0;1", "0"]]
)
def test_saved_table_preserves_every_directory_class(tmp_path, names):
    data = write_directories(tmp_path / "d", [*names, "unlabelled"])
    table = save_existing_annotations(data, tmp_path / "saved.csv")
    assert load_directory_annotations(data, label_file=table) == load_directory_annotations(data)


def test_saved_table_preserves_group_named_like_missing_value(tmp_path):
    data = write_directories(tmp_path / "d", ["Nan/a", "Bo/a"])
    table = save_existing_annotations(data, tmp_path / "saved.csv", folders="Nan=group,Bo=group")
    assert load_field_values(data, "group", label_file=table) == ["bo", "nan"]


@pytest.mark.parametrize(("subdirectory", "folders"), [("day1", ""), (".", "day2=skip")])
def test_saved_table_preserves_labels_of_files_that_were_not_explored(tmp_path, subdirectory, folders):
    data = write_directories(tmp_path / "d", ["day1", "day2"])
    table = write_file(data / "labels.csv", "file,label\nday1/0.dat,p\nday2/0.dat,q\n")
    save_existing_annotations(data / subdirectory, table, folders=folders)
    assert load_field_values(data, "label") == ["p", "q"]


def test_shortcuts_are_read_from_a_table_that_a_spreadsheet_saved(tmp_path):
    data = write_directories(tmp_path / "d", ["a", "b", "c", "e"])
    rows = ["file;label;shortcut", "a/0.dat;'=p;2.0", "b/0.dat;q;2", "c/0.dat;r;x", "e/0.dat;s;0"]
    dataset = load_test_dataset(data, label_file=write_file(tmp_path / "saved.csv", "\n".join(rows)))
    assert read_class_shortcuts(dataset.annotations) == {"=p": "2", "s": "0"}
