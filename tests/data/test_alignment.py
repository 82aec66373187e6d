"""A trimmed, re-based or converted copy of a recording is aligned with it, and so cannot leak."""

import numpy as np
import pytest

import eventssl
from eventssl import EventSSLError
from eventssl.data import provenance
from eventssl.data.alignment import align_files, extend_ranges
from eventssl.data.discovery.anchors import AnchorSampler
from eventssl.data.framing import Framing
from eventssl.data.prepare import prepare_dataset
from eventssl.data.settings import DataSettings
from eventssl.events.stream import Events
from tests import factories
from tests.data.dataset_helpers import load_test_dataset


def sample_anchors(events, digest):
    sampler = AnchorSampler()
    sampler.add_events(Events.from_xytp_columns(*factories.get_columns(events)))
    return sampler.flush_anchors(digest)


def trim_and_rebase(events, start=20, stop=-30):
    trimmed = events[start:stop].copy()
    trimmed["t"] -= trimmed["t"][0]
    return trimmed


@pytest.mark.parametrize(("start", "stop"), [(0, -1), (1, None), (30_000, 70_000), (51_234, 51_900)])
def test_excerpt_is_aligned_at_its_offset(start, stop):
    events = factories.generate_events(100_000, length_us=30_000_000)
    alignments = align_files(sample_anchors(trim_and_rebase(events, start, stop), 1), sample_anchors(events, 2))
    offset_us = events["t"][start]
    assert alignments.tolist() == [[1, 2, offset_us]]
    assert extend_ranges(np.array([[1, 5, 9]]), alignments).tolist() == [[1, 5, 9], [2, offset_us + 5, offset_us + 9]]


def test_disjoint_parts_and_files_with_a_common_start_up_pattern_are_not_aligned():
    events = factories.generate_events(20_000, length_us=1_000_000)
    assert not len(align_files(sample_anchors(events[:10_000], 1), sample_anchors(events[10_000:], 2)))
    other = factories.generate_events(20_000, length_us=1_000_000, seed=1)
    other = np.concatenate([events[events["t"] < 70_000], other[other["t"] >= 70_000]])
    anchors = sample_anchors(events, 1), sample_anchors(other, 2)
    assert np.intersect1d(anchors[0][:, 2], anchors[1][:, 2]).size
    assert not len(align_files(*anchors))


def test_stored_anchors_are_bounded_and_cover_every_file(monkeypatch):
    monkeypatch.setattr(provenance, "MAX_STORED_ANCHORS", 100)
    anchors = np.random.default_rng(0).integers(1 << 30, size=(5000, 3))
    anchors[:, 0] = np.arange(5000).clip(0, 9)
    digests = np.arange(10)
    stored = provenance.DatasetProvenance(
        digests=provenance.encode_digests_as_base64(digests),
        anchors=provenance.encode_anchors_as_base64(anchors, digests),
    ).file_anchors
    assert 100 <= len(stored) <= 110 and set(stored[:, 0]) == set(digests)
    assert set(map(tuple, stored)) <= set(map(tuple, anchors))


def test_trimmed_copy_of_a_test_file_is_not_trained_on(tmp_path):
    factories.write_split_dataset(tmp_path, 4, 2)
    events = eventssl.read_events(tmp_path / "test/across/0.bin")
    factories.write_npy(tmp_path / "train/across/copy.npy", trim_and_rebase(events))
    prepared = prepare_dataset(load_test_dataset(tmp_path), DataSettings(), Framing())
    assert prepared.notes == ["Left out of training, because test data has the same events: train/across/copy.npy."]


def write_trimmed_copies(source, target):
    for path in source.rglob("*.bin"):
        name = path.relative_to(source).with_suffix(".npy")
        factories.write_npy(target / name, trim_and_rebase(eventssl.read_events(path)))
    return target


def test_trimmed_copies_of_training_files_are_refused_as_a_test_split(two_class_dataset, classifier_run, tmp_path):
    write_trimmed_copies(two_class_dataset / "train", tmp_path / "d/test")
    write_trimmed_copies(two_class_dataset / "test", tmp_path / "d/train")
    with pytest.raises(EventSSLError, match=r"was trained on (36|40) of the 40 test recordings"):
        eventssl.knn(classifier_run, "d")


def test_generated_split_of_trimmed_copies_follows_the_held_out_set(tmp_path):
    factories.write_class_directories(tmp_path / "pool", 15)
    encoder = eventssl.pretrain("pool", recipe="debug", set={"data.split_seed": 5})["out"]
    write_trimmed_copies(tmp_path / "pool", tmp_path / "d")
    expected, actual = (
        {source.file[:-4] for source in eventssl.Clips(data, encoder, "test", set={"data.split_seed": 0}).sources}
        for data in ("pool", "d")
    )
    assert len(actual) == 6 and actual == expected


def test_holdout_option_excludes_trimmed_copies_from_the_pool(two_class_dataset, tmp_path):
    write_trimmed_copies(two_class_dataset / "test/across", tmp_path / "pool")
    factories.write_recordings(tmp_path / "pool", [f"new{index}.dat" for index in range(8)])
    assert eventssl.pretrain("pool", recipe="debug", holdout=two_class_dataset)["clips"] == 8
