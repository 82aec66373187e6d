"""The keypoint and detection tasks on a labelled dataset, with outputs that are written by hand."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import eventssl
from eventssl.commands.datasets import prepare_labelled_dataset
from eventssl.config.inputs import discover_validated_dataset
from eventssl.config.resolve import resolve_config
from eventssl.data.geometry import SensorGeometry
from eventssl.report.task_sections import build_task_sections
from eventssl.tasks.detection import DetectionTask
from eventssl.tasks.keypoints import KeypointTask
from eventssl.tasks.labelled_split import LabelledSplit
from eventssl.tasks.localization import choose_frame_size

TIMES_S = 0.1, 0.2, 0.3


def prepare_split(task, directory, header, cells):
    """Return the recipe and all instants of two 200x100 files. Their events fill the 20x10 box at (40, 60)."""
    events = np.zeros(6000, [(name, "<i4") for name in "xytp"])
    indices = np.arange(len(events))
    events["x"], events["y"], events["p"] = 40 + indices % 20, 60 + indices // 20 % 10, indices // 200 % 2
    rows = []
    for index, split in enumerate(["train", "test"]):
        events["t"] = indices * (50 + index)
        np.save(directory / f"{index}.npy", events)
        rows += [f"{index}.npy,{split},{time_s},{cell}" for time_s in TIMES_S for cell in cells]
    (directory / "labels.csv").write_text("\n".join([f"file,split,t_s,{header}", *rows]))
    recipe = resolve_config({"recipe": "cpu", "sensor": "200x100"}, "supervised")
    discovered = discover_validated_dataset(directory, recipe)
    recipe = task.adapt_recipe(recipe, discovered)
    assert task.adapt_recipe(recipe, discovered) == recipe
    model = eventssl.build_encoder("small", recipe.framing.model_dump())
    dataset = prepare_labelled_dataset(discovered, recipe, model, model)
    indices = dataset.get_recording_indices("train", "val", "test")
    return recipe, LabelledSplit(dataset, indices, task.load_targets(dataset)[indices])


@pytest.mark.parametrize(
    ("sensor", "expected"),
    [((1280, 720), (96, 56)), ((180, 240), (64, 80)), ((34, 34), (32, 32)), ((4000, 8), (1600, 32))],
)
def test_frame_size_follows_the_sensor(sensor, expected):
    assert choose_frame_size(sensor, 80 * 64) == expected


def test_frames_that_cells_do_not_tile_are_refused():
    with pytest.raises(eventssl.EventSSLError, match=r"framing\.size must be a multiple of 4 for keypoints, got 34x32"):
        KeypointTask(["a"]).build_head(eventssl.build_encoder("small", {"size": (34, 32)}))


def test_keypoint_scores_are_in_sensor_pixels_and_tracked_within_each_file(tmp_path):
    task = KeypointTask(["tip", "absent"])
    recipe, split = prepare_split(task, tmp_path, "name,x,y", ["other,1,1", "tip,49.5,69.5"])
    assert (recipe.framing.size, recipe.framing.steps, recipe.framing.find_subject) == ((104, 48), 8, False)
    assert task.score_fixed_baselines(split)["centroid"]["mean_error_px"] == pytest.approx(5, abs=0.2)
    with pytest.raises(eventssl.EventSSLError, match=r"include none of the model's \(a, b\)"):
        KeypointTask(["a", "b"]).load_targets(split.dataset)

    outputs = np.tile(np.float32([0.75, 0.7, 0.1, 1e9]), (6, 2))  # It is 100 px off, and uncertain.
    outputs[0, :4] = 0.265, 0.74, 1, 0  # The first file starts with a certain error of (3, 4).
    scores = task.compute_metrics(outputs, split)
    assert scores["error_px_by_point"] == pytest.approx({"tip": (5 + 100) / 2}, abs=1e-3)
    assert scores["within_10px"] == 0.5
    worst_cases = build_task_sections(task, split, outputs)[0].strips[1].tiles
    assert [(tile.tooltip[:5], tile.caption) for tile in worst_cases] == [("1.npy", "100.0 px"), ("0.npy", "5.0 px")]


@pytest.mark.parametrize(("first_x", "later_x", "expected_factor"), [(0.75, 0.25, 0), (0.25, 0.25, 1)])
def test_calibration_turns_off_a_tracker_that_lags(tmp_path, monkeypatch, first_x, later_x, expected_factor):
    task = KeypointTask(["point"])
    _, split = prepare_split(task, tmp_path, "x,y", ["49.5,69.5"])
    outputs = np.float32(2 * [[first_x, 0.7, 1, 10], [later_x, 0.7, 1, 10], [later_x, 0.7, 1, 10]])
    monkeypatch.setattr(KeypointTask, "predict_recordings", lambda *_: outputs)
    head = torch.nn.Module()
    head.register_buffer("variance_scale_s", torch.tensor(1.0))
    task.calibrate_head(SimpleNamespace(require_head=lambda: head), split)
    assert head.variance_scale_s == expected_factor


def test_boxes_are_scored_by_class_name(tmp_path):
    task = DetectionTask(["van", "bus"])
    _, split = prepare_split(task, tmp_path, "x,y,w,h,label", ["40,60,20,10,bus", "100,10,30,30,ant"])
    assert task.score_fixed_baselines(split)["event_clusters"]["map50"] == 1
    outputs = np.tile(np.float32([0.2, 0.6, 0.1, 0.1, 1, 0.9]), (6, 1))
    assert task.compute_metrics(outputs, split) == {"map": 1, "map50": 1, "ap_by_class": {"bus": 1}}
    outputs[4, 4] = 0
    worst_cases = build_task_sections(task, split, outputs)[0].strips[1].tiles
    assert [(tile.tooltip, tile.caption) for tile in worst_cases] == [("1.npy@0.2s", "1 missed, 1 false")]


def test_predictions_are_mapped_back_through_the_region_and_transposition():
    geometry = SensorGeometry(sensor=(640, 480), roi=(100, 50, 200, 100), transpose=True)
    point = KeypointTask(["a"]).decode_outputs(np.array([[0.25, 0.5, 1, 0]]), geometry)
    assert (point["x"], point["y"]) == (199.5, 74.5)
    candidates = [[0.25, 0.5, 0.5, 0.25, 1, 0.9], [0.26, 0.5, 0.5, 0.25, 1, 0.8], [0, 0, 0.1, 0.1, 0, 0.1]]
    prediction = DetectionTask(["a", "b"]).decode_outputs(np.reshape(candidates, (1, -1)), geometry)
    assert prediction["boxes"] == [{"x": 200, "y": 75, "w": 50, "h": 50, "label": "b", "score": 0.9}]


@pytest.mark.parametrize("task", [KeypointTask(["a"]), DetectionTask(["a"])])
def test_empty_prediction_has_the_same_columns(task):
    outputs = np.array([[0.1, 0.1, 0.5, 0.5, 0, 1][: 4 if task.name == "keypoints" else 6]])
    (row,) = task.flatten_prediction(task.decode_outputs(outputs, SensorGeometry(sensor=(8, 8))))
    assert [list(empty_row.items()) for empty_row in task.flatten_prediction(task.build_empty_prediction())] == [
        [(column, None) for column in row]
    ]
