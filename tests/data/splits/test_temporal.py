from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import eventssl
from eventssl.data.recording import Recording, Span
from tests import factories
from tests.data.splits.helpers import split_recordings


def create_labelled_spans(file, labels):
    """Return consecutive one-second spans of `file`, one for each of `labels`."""
    return [Recording(file, file, label).with_span(Span(i * 10**6, (i + 1) * 10**6)) for i, label in enumerate(labels)]


def find_divided_files(recordings):
    split_counts = Counter(file for file, _ in {(recording.source, recording.split) for recording in recordings})
    return {file for file, count in split_counts.items() if count > 1}


@pytest.mark.parametrize(("file_count", "splits_per_file"), [(5, 1), (1, 4)])
def test_spans_stay_with_their_file_unless_it_is_the_only_one(file_count, splits_per_file):
    spans = [
        Recording(f"{file}", f"{file}@{index}", "ab"[index % 2], span=Span(index, index + 1))
        for file in range(file_count)
        for index in range(20)
    ]
    assigned = split_recordings(spans).recordings
    assert len({(recording.source, recording.split) for recording in assigned}) == file_count * splits_per_file
    assert sum(recording.split == "test" for recording in assigned) == 4 * file_count


@pytest.mark.parametrize(
    ("rare_labels", "expected_files", "expected_note"),
    [
        (["carr"], set(), "No test recording is of 'carr'"),
        (["carr"] * 3, set(), "No test recording is of 'carr'"),
        (["tram"] * 6, {"odd"}, "odd is the only file of 'tram'"),
    ],
)
def test_file_of_a_single_file_class_is_divided_unless_the_label_is_a_typo(rare_labels, expected_files, expected_note):
    recordings = [span for i in range(12) for span in create_labelled_spans(str(i), [("car", "bike")[i % 2]] * 5)]
    splits = split_recordings(recordings + create_labelled_spans("odd", ["car", *rare_labels]))
    assert find_divided_files(splits.recordings) == expected_files
    assert expected_note in splits.notes[0]


@given(st.lists(st.sampled_from("abc"), min_size=2, max_size=40))
def test_divided_file_has_a_gap_around_its_test_spans(labels):
    assigned = split_recordings(create_labelled_spans("f", labels)).recordings
    test_spans = [recording.span for recording in assigned if recording.split == "test"]
    train_spans = [recording.span for recording in assigned if recording.split in ("train", "val")]
    assert all(max(a.start_us - b.stop_us, b.start_us - a.stop_us) >= 500_000 for a in test_spans for b in train_spans)
    if len(set(labels)) > 1:
        test_labels = {recording.label for recording in assigned if recording.split == "test"}
        assert test_labels == {label for label in labels if labels.count(label) > 1}


def test_one_long_file_per_class_is_split_in_time_with_a_note(tmp_path):
    for kind, label in enumerate("ab"):
        events = factories.generate_events(20_000, length_us=10_000_000, seed=kind, kind=kind)
        factories.write_file(tmp_path / f"d/{label}/long.dat", factories.encode_dat(events))
    run = eventssl.pretrain("d", recipe="debug", window_ms=100)["out"]
    result = eventssl.knn(run, "d")
    assert (result["tested"], result["split"]["name"]) == (8, "test")
    assert "a/long.dat is the only file of 'a', so it is cut in time" in result["data"]["notes"][0]
    assert eventssl.load_encoder(run).provenance.training_data_provenance.trained_ranges[:, 2].max() < 7_500_000
