import pickle
from pathlib import Path

import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader

import eventssl
from eventssl import EventSSLError
from tests import factories
from tests.data.target_helpers import write_dot_dataset


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_clips_in_workers_match_the_frames_and_labels_of_their_files(start_method, two_class_dataset, pretrained_run):
    clips = eventssl.Clips(two_class_dataset, pretrained_run, split="test")
    loader = DataLoader(clips, 5, num_workers=2 if start_method == "fork" else 1, multiprocessing_context=start_method)
    counts, labels = (torch.cat(batches) for batches in zip(*loader, strict=True))
    assert counts.equal(eventssl.read_frames(pretrained_run, two_class_dataset / "test"))
    assert [clips.classes[label] for label in labels] == [Path(source.file).parent.name for source in clips.sources]
    assert clips.views(counts).shape == counts.shape
    assert not clips.views(counts[0]).equal(counts[0])


def test_clips_have_the_splits_of_the_run(two_class_dataset, pretrained_run):
    table = pd.read_csv(pretrained_run / "split.csv")
    for split in ("train", "val", "test"):
        files = [source.file for source in eventssl.Clips(two_class_dataset, pretrained_run, split).sources]
        assert sorted(files) == sorted(table["recording"][table["split"] == split])
    assert len(eventssl.Clips(two_class_dataset, pretrained_run, "all")) == len(table)


def test_unlabelled_clips_have_the_held_out_set_as_their_test_split(long_recordings):
    data, _, run = long_recordings
    clips = eventssl.Clips(data, run["out"])
    table = pd.read_csv(Path(run["out"], "split.csv"))
    held_out = table["recording"][table["split"] == "test"].str.extract(r"(.*)@([\d.]+)-([\d.]+)s").dropna()
    assert len(held_out) == 3 and len(clips) == pytest.approx(run["clips"], abs=6)
    for file, start_s, end_s in held_out.itertuples(index=False):
        file_sources = [source for source in clips.sources if source.file == file]
        assert file_sources and all(
            source.end_s <= float(start_s) or source.start_s >= float(end_s) for source in file_sources
        )
    assert clips[-1][1] == -1
    assert clips.sources[0].end_s - clips.sources[0].start_s == pytest.approx(0.1)
    test_sources = eventssl.Clips(data, run["out"], "test").sources
    intervals = {file: (float(start_s), float(end_s)) for file, start_s, end_s in held_out.itertuples(index=False)}
    assert {source.file for source in test_sources} == set(intervals)
    assert all(intervals[file][0] <= start_s < end_s <= intervals[file][1] for file, start_s, end_s in test_sources)
    with pytest.raises(EventSSLError, match='no clips in the split "val"'):
        eventssl.Clips(data, run["out"], "val")


def test_unpickled_clips_detect_changed_events(pretrained_run, tmp_path):
    events = factories.generate_events()
    path = factories.write_npy(tmp_path / "d/0.npy", events)
    serialised = pickle.dumps(eventssl.Clips("d", pretrained_run, "all"))
    events["p"] = 1 - events["p"]
    factories.write_npy(path, events)
    with pytest.raises(EventSSLError, match="the data has changed"):
        pickle.loads(serialised)


def test_keypoints_move_with_the_views(pretrained_run, tmp_path):
    rows = write_dot_dataset(tmp_path / "d")
    clips = eventssl.Clips("d", pretrained_run, "all", size="40x30", sensor="40x30", invariant_to="flip,time")
    counts, points = next(iter(DataLoader(clips, len(clips))))
    assert clips.map_to_sensor(points[:, 0], 0).round().tolist() == [list(row[2:]) for row in rows]
    clips.views = clips.views.changed(drop=0, noise=0, shift=0.2)
    frames, moved_points = clips.augment(counts, points)
    images = frames.sum((1, 2))
    is_visible = moved_points[:, 0, 0].isfinite() & (images.sum((1, 2)) > 0)
    peaks = torch.stack(torch.unravel_index(images.flatten(1).argmax(1), (30, 40))[::-1], 1) + 0.5
    assert is_visible.sum() > 10 and not moved_points[is_visible].allclose(points[is_visible], atol=0.05)
    assert (moved_points[:, 0] * torch.tensor([40, 30]) - peaks)[is_visible].abs().max() < 2
