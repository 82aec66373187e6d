import numpy as np
import pytest

from eventssl import EventSSLError
from tests.data.target_helpers import prepare_targets, write_dot_dataset, write_noise_files, write_table

NAN = float("nan")


@pytest.fixture
def recording(tmp_path):
    return write_noise_files(tmp_path, ["a.dat"])


@pytest.mark.parametrize("framing", [{}, {"roi": "4,6,34,22"}, {"transpose": True}], ids=str)
def test_frame_targets_lie_on_their_events_with_mixed_sensors(tmp_path, framing):
    rows = write_dot_dataset(tmp_path, 1) + write_dot_dataset(tmp_path, 1, size=(44, 34))
    prepared = prepare_targets(write_table(tmp_path, "file,t_s,x,y", rows), framing | {"size": (200, 200)})
    assert prepared.targets[:, 0].tolist() == [list(row[2:]) for row in rows]
    images = prepared.clips.load_frames(np.arange(len(rows))).sum((1, 2)).numpy()
    centres = (np.arange(200) + 0.5) / 200
    centroids = np.stack([images.sum(1) @ centres, images.sum(2) @ centres], 1) / 20
    assert prepared.frame_targets[:, 0] == pytest.approx(centroids, abs=0.01)


def test_missing_points_and_those_outside_the_region_are_nan(recording):
    rows = [(0.1, "nose", 5, 6), (0.1, "tail", 30, 6), (0.2, "tail", 7, 8), (0.2, "nose", "", ""), (0.3, "tail", 31, 6)]
    write_table(recording, "file,t_s,name,x,y", [("a.dat", *row) for row in rows])
    prepared = prepare_targets(recording, {"roi": "0,0,20,20"})
    assert prepared.target_names == ["nose", "tail"]
    assert prepared.get_recording_indices("train").tolist() == [0, 1]
    np.testing.assert_equal(prepared.targets[:2], [[[5, 6], [NAN, NAN]], [[NAN, NAN], [7, 8]]])


def test_boxes_are_clipped_and_padded(recording):
    rows = [(0.1, -4, 2, 10, 5, "van"), (0.1, 35, 25, 10, 10, "car"), (0.2, "", "", "", "", "")]
    write_table(recording, "file,t_s,x,y,w,h,label", [("a.dat", *row) for row in rows])
    padding = [0, 0, 0, 0, -1]
    prepared = prepare_targets(recording)
    assert prepared.classes == ["car", "van"]
    assert prepared.targets.tolist() == [[[0, 2, 6, 5, 1], [35, 25, 5, 5, 0]], [padding, padding]]
    in_region = prepare_targets(recording, {"roi": "20,10,20,20"})
    assert in_region.frame_targets.tolist() == [[[0.75, 0.75, 0.25, 0.25, 0]], [padding]]


@pytest.mark.parametrize(
    ("header", "valid", "invalid", "message"),
    [
        ("x,y", "1,2", "12,30", "the point x=12, y=30 lies outside the 40x30 sensor of a.dat"),
        ("x,y", "1,2", "-1,-1", "the point x=-1, y=-1 lies outside"),
        ("x,y,w,h", "1,2,3,4", "-5,2,5,4", "the box x=-5, y=2, w=5, h=4 lies outside"),
        ("x,y,w,h", "1,2,3,4", "5,2,0,4", "the box x=5, y=2, w=0, h=4 has no area"),
    ],
)
def test_label_outside_its_sensor_is_an_error_that_names_its_row(recording, header, valid, invalid, message):
    write_table(recording, f"file,t_s,{header}", [("a.dat", 0.2, invalid), ("a.dat", 0.1, valid)])
    with pytest.raises(EventSSLError, match=f"labels.csv, line 2: {message}"):
        prepare_targets(recording)
    assert prepare_targets(recording, skip_bad=True).targets[0, 0, :2].tolist() == [1, 2]


def test_fractions_are_not_taken_for_pixels(recording):
    with pytest.raises(EventSSLError, match=r"line 2: .* give sensor pixels"):
        prepare_targets(write_table(recording, "file,t_s,x,y", [("a.dat", 0.1, 0.25, 0.5)]))


def test_fingerprint_covers_the_values(recording):
    datasets = [prepare_targets(write_table(recording, "file,value", [("a.dat", value)])) for value in (1.5, 2.5, 1.5)]
    first, second, third = (prepared.compute_recordings_fingerprint(np.arange(1)) for prepared in datasets)
    assert first == third != second
    assert datasets[1].targets.tolist() == [[2.5]]
