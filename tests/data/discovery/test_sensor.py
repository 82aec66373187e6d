"""The sensor, the region of interest and the orientation are properties of a dataset, not of a model."""

import shutil
from collections import Counter

import numpy as np
import pytest
import torch

import eventssl
from eventssl import EventSSLError, read_frames
from eventssl.data.clips import cache
from eventssl.data.discovery.sensor import SensorGeometryResolver
from eventssl.data.discovery.statistics import STATISTICS_DTYPE
from eventssl.data.framing import Framing
from eventssl.data.geometry import SensorGeometry
from eventssl.data.provenance import DatasetProvenance, TrainingProvenance
from eventssl.events import read
from tests import factories


def write_dat(path, events, header=b"% Version 2\n"):
    return factories.write_file(path, factories.encode_dat(events, header))


def write_camera_dataset(root, width, height, per_class=6, header=b"% Version 2\n"):
    for kind, label in enumerate("ab"):
        for index in range(per_class):
            events = factories.generate_events(2000, width, height, seed=[*root.name.encode(), kind, index], kind=kind)
            write_dat(root / label / f"{index}.dat", events, header)
    return root


def build_small_encoder():
    return eventssl.build_encoder("small", {"steps": 2, "size": 16, "bins_per_step": 2})


def read_frames_on_sensor(data, sensor):
    return read_frames(build_small_encoder(), data, sensor=sensor)


@pytest.fixture(scope="module")
def vga_classifier(tmp_path_factory):
    """The run of a classifier that was trained on a region of a 640x480 camera."""
    root = tmp_path_factory.mktemp("vga")
    data = write_camera_dataset(root / "d", 640, 480)
    return eventssl.train(data, root / "run", recipe="debug", roi="0,120,640,360")["out"]


@pytest.mark.parametrize("size", [(34, 34), (346, 260), (400, 300), (1280, 720)])
@pytest.mark.parametrize("is_stated", [False, True])
def test_other_camera_gets_its_sensor_and_no_region_in_every_command(vga_classifier, tmp_path, size, is_stated):
    header = "% Version 2\n" + "% Width {}\n% Height {}\n".format(*size) * is_stated
    data = write_camera_dataset(tmp_path / "d", *size, header=header.encode())
    if size == (400, 300) and not is_stated:  # one such file alone passes for the training camera
        with pytest.raises(EventSSLError, match="reach only 400x300 of the 640x480"):
            read_frames(vga_classifier, data)
        return
    assert read_frames(vga_classifier, data).equal(read_frames_on_sensor(data, size))
    sensors = {
        eventssl.knn(vga_classifier, data)["data"]["sensor"],
        eventssl.embed(vga_classifier, data, "f.npz")["data"]["sensor"],
        eventssl.predict(vga_classifier, data)["datasets"][0]["sensor"],
    }
    assert sensors == {"{}x{}, from ".format(*size) + ("the files" if is_stated else "the data's extent")}


def test_new_files_of_the_training_camera_get_its_region_among_other_cameras(vga_classifier, tmp_path):
    data = write_camera_dataset(tmp_path / "d", 640, 480, per_class=2)
    expected = read_frames(vga_classifier, data, roi="0,120,640,360", sensor="640x480")
    small_file = write_dat(data / "small.dat", factories.generate_events(2000, 128, 128))
    assert read_frames(vga_classifier, data).equal(torch.cat([expected, read_frames_on_sensor(small_file, 128)]))
    assert read_frames(vga_classifier, data / "a", set={"framing.roi": None}).sum() == 4000


def test_ambiguous_camera_requires_the_sensor_option(vga_classifier, tmp_path):
    path = write_dat(tmp_path / "corner.dat", factories.generate_events(500, 90, 200))
    with pytest.raises(EventSSLError, match="sensor='640x480"):
        read_frames(vga_classifier, path)
    assert read_frames(vga_classifier, path, sensor="640x480").sum() == (eventssl.read_events(path)["y"] >= 120).sum()


def test_other_camera_without_visible_edges_requires_the_sensor_option(classifier_run, tmp_path):
    for index in range(4):
        write_dat(tmp_path / f"d/{index}.dat", factories.generate_events(500, 70 + index, 60 + index))
    with pytest.raises(EventSSLError, match=r"73x63 without showing its edges.*`sensor`"):
        read_frames(classifier_run, "d")


def test_new_file_is_framed_on_the_training_sensor_and_not_its_extent(classifier_run, tmp_path):
    path = factories.write_file(tmp_path / "corner.bin", factories.encode_atis(factories.generate_events(500, 17, 17)))
    assert read_frames(classifier_run, path)[..., :8, :8].sum() == 500


def test_pooled_datasets_keep_their_geometry_when_moved_and_after_fine_tuning(tmp_path):
    large = write_camera_dataset(tmp_path / "all/large", 100, 80)
    small = write_camera_dataset(tmp_path / "all/small", 60, 60)
    write_dat(large / "corner/0.dat", factories.generate_events(500, 20, 20))
    run = eventssl.pretrain([large, small], recipe="debug", folders="corner=unlabelled")["out"]
    model = eventssl.finetune(run, write_camera_dataset(tmp_path / "third", 200, 200), linear=True)["out"]
    large_frames = read_frames_on_sensor(large, (100, 80))
    assert read_frames(model, "all").equal(torch.cat([large_frames, read_frames_on_sensor(small, 60)]))
    assert read_frames(model, large / "corner").equal(large_frames[-1:])
    assert read_frames(model, shutil.copytree(large / "corner", "moved")).equal(large_frames[-1:])


def test_files_of_another_format_are_not_transposed_like_cifar10_dvs(tmp_path):
    run = eventssl.train(factories.write_cifar10_dvs(tmp_path / "cifar"), recipe="debug")["out"]
    data = write_camera_dataset(tmp_path / "mine", 128, 128, per_class=2)
    assert read_frames(run, data).equal(read_frames_on_sensor(data, 128))


def test_renamed_cifar10_dvs_file_is_framed_as_in_training(tmp_path):
    data = factories.write_cifar10_dvs(tmp_path / "cifar")
    run = eventssl.train(data, recipe="debug")["out"]
    original = data / "airplane/cifar10_airplane_900.aedat"
    shutil.copy(original, "new.aedat")
    frames = read_frames(run, "new.aedat")
    assert frames.equal(read_frames(run, original))
    untransposed = read_frames(run, "new.aedat", set={"framing.transpose": False})
    assert frames.transpose(-1, -2).sum(-1).equal(untransposed.sum(-1))
    assert eventssl.load_encoder(run).provenance.latest_training_dataset.kind == "cifar10-dvs (original)"


def test_sensor_and_transpose_options_are_restored_from_the_encoder(two_class_dataset, tmp_path):
    run = eventssl.pretrain(two_class_dataset, recipe="debug", sensor=128)["out"]
    assert eventssl.knn(run, two_class_dataset)["data"]["sensor"].startswith("128x128")
    transpose = {"framing.transpose": True}
    run = eventssl.train(factories.write_n_mnist(tmp_path / "a"), recipe="debug", set=transpose)["out"]
    for data in ("a", factories.write_n_mnist(tmp_path / "b")):
        assert read_frames(run, data).equal(read_frames(run, data, set=transpose))


def test_a_few_corrupt_files_do_not_set_the_sensor(tmp_path):
    events = factories.generate_events()
    events["x"][::4] = 2047
    write_dat(write_camera_dataset(tmp_path / "d", 50, 40) / "a/0.dat", events)
    result = eventssl.inspect("d")
    assert result["sensor"] == (50, 40)
    assert "2048x40" in result["data"]["notes"][-1]


def test_every_input_has_a_row_even_if_its_region_is_empty(vga_classifier, tmp_path):
    events = factories.generate_events(30_000, 640, 480, 3_000_000, kind=1)
    write_dat(tmp_path / "d/spans.dat", events)
    write_dat(tmp_path / "d/top.dat", events[events["y"] < 120])
    label_table = "file,label,start_s,end_s\nspans.dat,a,0,1\nspans.dat,b,1,9\ntop.dat,a,,\n"
    factories.write_file(tmp_path / "d/labels.csv", label_table)
    rows = eventssl.predict(vga_classifier, "d", "rows.csv", label_file="d/labels.csv")["predictions"]
    expected = [(0, 1, False), (1, (events["t"][-1] + 1) / 1e6, False), (None, None, True)]
    assert [(row.get("start_s"), row.get("end_s"), row["idle"]) for row in rows] == expected
    assert (tmp_path / "rows.csv").read_text().splitlines()[1].split(",")[1:3] == ["0.0", "1.0"]
    eventssl.embed(vga_classifier, "d", "f.npz", label_file="d/labels.csv")
    stored = np.load("f.npz")
    assert (stored["idle"].tolist(), stored["start_s"].tolist()) == ([False, False, True], [0, 1, 0])
    assert read_frames(vga_classifier, "d").sum((1, 2, 3, 4)).bool().tolist() == [True, False]
    assert eventssl.predict(vga_classifier, "d/top.dat", sensor="640x480")["predictions"][0]["idle"]


@pytest.mark.parametrize("sampled_events", [1, 3000, 1 << 20])
def test_files_without_a_known_sensor_are_read_once(tmp_path, monkeypatch, sampled_events):
    data = write_camera_dataset(tmp_path / "d", 50, 40)
    open_counts = Counter()
    read_dat = read.READERS[".dat"]

    def count_and_read(file, reading):
        open_counts[file.name] += 1
        return read_dat(file, reading)

    monkeypatch.setattr(cache, "_MIN_SAMPLED_EVENTS", sampled_events)
    monkeypatch.setitem(read.READERS, ".dat", count_and_read)
    for _ in range(2):
        eventssl.pretrain(data, recipe="debug")
        assert list(open_counts.values()) == [1] * 12


def test_sensor_that_the_sample_misses_is_still_found(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_MIN_SAMPLED_EVENTS", 1)
    data = write_camera_dataset(tmp_path / "d", 50, 40, per_class=20)
    write_dat(data / "a/3.dat", factories.generate_events(2000, 70, 40))
    assert read_frames(build_small_encoder(), data).equal(read_frames_on_sensor(data, (70, 40)))


@pytest.mark.parametrize(("suffix", "expected"), [(".raw", (300, 200)), (".aedat4", (640, 480))])
def test_resolver_keeps_the_extent_of_a_model_that_missed_the_stated_size(suffix, expected):
    source = DatasetProvenance(geometry=SensorGeometry(sensor=(300, 200)), extent=(300, 200))
    resolver = SensorGeometryResolver(Framing(), TrainingProvenance([source]), source, suffixes=frozenset([suffix]))
    rules, _ = resolver.resolve_geometry_rules(np.empty(0, STATISTICS_DTYPE))
    assert rules.resolve_geometry_and_sensor_size((640, 480), (300, 200), True)[1] == expected


@pytest.mark.parametrize(("extent", "is_ambiguous"), [((33, 32), True), ((45, 40), False)])
def test_resolver_asks_about_a_file_that_nearly_fills_a_smaller_known_sensor(extent, is_ambiguous):
    source = DatasetProvenance(geometry=SensorGeometry(sensor=(64, 64)), extent=(64, 64))
    statistics = np.zeros(1, STATISTICS_DTYPE)
    statistics[["events", "width", "height", "full_width", "full_height"]] = 100, *extent, *extent
    resolver = SensorGeometryResolver(Framing(), TrainingProvenance([source]), per_file=True)
    assert bool(resolver.resolve_geometry_rules(statistics)[1]) == is_ambiguous
