"""A file's rows depend on the model and the file, and not on how the file is named to `predict` or `embed`."""

import numpy as np
import pytest

import eventssl
from eventssl import EventSSLError
from tests import factories

TRAINING_SENSOR = 34, 34
WINDOW_FIELDS = "start_s", "end_s", "label", "idle"


@pytest.fixture(scope="module")
def classifier(classifier_run):
    return eventssl.load_encoder(classifier_run)


def write_random_dataset(root, rng, sensor):
    """Write files that cover random parts of `sensor`, at random rates and clock origins, and a table of spans."""
    paths = []
    for directory in "ab":
        fraction = rng.choice([1, 1, 0.7, 0.25])
        for index in range(3):
            width, height = (round(side * rng.choice([fraction, fraction, 1])) for side in sensor)
            events = factories.generate_events(rng.choice([60, 4000]), width, height, 250_000, rng.integers(1 << 30))
            events["t"] += rng.integers(1 << 20)
            paths.append(factories.write_file(root / directory / f"{index}.dat", factories.encode_dat(events)))
    factories.write_file(root / "labels.csv", "file,label,start_s,end_s\na/0.dat,a,0.03,0.17\nb/0.dat,b,0.1,0.2\n")
    return paths


def predict_windows(model, data, **options):
    """Return the window rows by file, or nothing if eventssl asks for the sensor."""
    try:
        predictions = eventssl.predict(model, data, window_ms=100, **options)["predictions"]
    except EventSSLError as error:
        assert "--sensor" in error.message.format_for_cli() and not options
        return {}
    return {prediction["file"]: prediction["windows"] for prediction in predictions}


def stream_windows(model, path, **options):
    try:
        stream = eventssl.Stream(model, window_ms=100, **options)
        chunks = np.array_split(eventssl.read_events(path), 3)
        return {str(path): [row for chunk in chunks for row in stream.push(chunk)] + stream.flush()}
    except EventSSLError as error:
        assert "sensor" in str(error) and not options
        return {}


@pytest.mark.parametrize("seed", range(8))
def test_rows_are_equal_through_every_route_or_the_sensor_is_requested(classifier, tmp_path, seed):
    rng = np.random.default_rng(seed)
    sensor = [TRAINING_SENSOR, (128, 128), (60, 50), (24, 20)][seed % 4]
    paths = write_random_dataset(tmp_path / "d", rng, sensor)
    options = {"sensor": sensor} if seed in (5, 6) else {}
    routes = [tmp_path / "d", tmp_path / "d/a", tmp_path / "d/b", paths[::-2], *paths]
    results = [predict_windows(classifier, data, **options) for data in routes]
    results += [stream_windows(classifier, path, **options) for path in paths[::3]]
    assert results[0] or sensor != TRAINING_SENSOR
    for path in map(str, paths):
        outcomes = [result[path] for result in results if path in result]
        for rows in outcomes:
            for row, expected in zip(rows, outcomes[0], strict=True):
                assert [row[name] for name in WINDOW_FIELDS] == [expected[name] for name in WINDOW_FIELDS]
                assert row["probability"] == pytest.approx(expected["probability"], abs=1e-4)


def test_directory_is_refused_if_a_subdirectory_shows_another_sensor(classifier, tmp_path):
    factories.write_recordings(tmp_path / "d", [f"a/{index}.dat" for index in range(3)], width=80, height=80)
    factories.write_recordings(tmp_path / "d", ["b/0.dat"], width=128, height=128)
    with pytest.raises(EventSSLError, match=r"sensor of a is ambiguous.*80x80 by itself, and on 128x128"):
        eventssl.predict(classifier, "d")
    assert len(eventssl.predict(classifier, "d", sensor=128)["predictions"]) == 4


def test_public_dataset_keeps_its_orientation_among_other_files(classifier, tmp_path):
    data = factories.write_cifar10_dvs(tmp_path / "all/cifar", ids=(0,))
    factories.write_recordings(tmp_path / "all", ["other.dat"])
    assert eventssl.read_frames(classifier, "all")[:2].equal(eventssl.read_frames(classifier, data))


def test_embed_cuts_at_spans_only_if_the_table_is_named(classifier, tmp_path):
    factories.write_recordings(tmp_path / "d", ["0.dat", "1.dat"])
    factories.write_file(tmp_path / "d/labels.csv", "file,label,start_s,end_s\n0.dat,a,0,0.1\n1.dat,b,,\n")
    eventssl.embed(classifier, "d", "whole.npz")
    eventssl.embed(classifier, "d", "spans.npz", label_file="d/labels.csv")
    assert np.load("whole.npz")["labels"].tolist() == ["", "b"]
    assert np.load("spans.npz")["labels"].tolist() == ["a", "", "b"]


def test_output_suffix_of_another_format_and_region_off_the_sensor_are_refused(classifier, two_class_dataset):
    path = two_class_dataset / "test/across/0.bin"
    with pytest.raises(EventSSLError, match=r"name it rows\.csv"):
        eventssl.predict(classifier, path, "rows.json")
    with pytest.raises(EventSSLError, match=r"name it features\.npz"):
        eventssl.embed(classifier, path, "features.npy")
    with pytest.raises(EventSSLError, match="outside the 34x34 sensor"):
        eventssl.predict(classifier, path, roi="16,16,640,480")
