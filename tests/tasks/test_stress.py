import numpy as np
import pytest

import eventssl
from eventssl.data.framing import Framing
from eventssl.data.prepare import prepare_dataset
from eventssl.data.settings import DataSettings
from eventssl.evaluation.prediction_scores import PredictionScorer
from eventssl.tasks.classification import ClassificationTask
from eventssl.tasks.stress import run_stress_test
from eventssl.tasks.stress_sample import StressBudget, sample_stress_clips
from tests import factories
from tests.data.dataset_helpers import load_test_dataset

FRAMING = {"steps": 2, "size": (40, 20), "window_ms": 60}


@pytest.fixture(scope="module")
def model():
    return eventssl.build_encoder("small", FRAMING)


def prepare_spans(root, span_ms):
    """Two spans of ON events at 10 kHz, in rows 8 to 11. All unlabelled time has OFF events."""
    events = factories.generate_events(30_000, 40, 20, 3_000_000)
    events["t"] = 100 * np.arange(30_000)
    events["p"] = (events["t"] >= 1_000_000) & (events["t"] % 1_000_000 < 1000 * span_ms)
    events["y"] = np.where(events["p"], 8 + events["y"] % 4, events["y"])
    factories.write_file(root / "a.dat", factories.encode_dat(events))
    rows = "".join(f"a.dat,u,{start_s},{start_s + span_ms / 1000}\n" for start_s in (1, 2))
    factories.write_file(root / "labels.csv", f"file,label,start_s,end_s\n{rows}")
    return prepare_dataset(load_test_dataset(root), DataSettings(), Framing(**FRAMING), split=False)


def run_with_recorded_frames(model, dataset, seed=0):
    """The stand-in classifier predicts "u" only if most events are in rows 8 to 11."""
    frames = []

    def predict_clips(batch):
        frames.extend(batch.clips.load_frames(np.arange(len(batch.clips))).numpy())
        fractions = [clip[:, :, 8:12].sum() / clip.sum() for clip in frames[-len(batch.clips) :]]
        return [ClassificationTask(["u", "v"]).decode_outputs(np.array([[f, 0.5, 0]]), None) for f in fractions]

    indices = dataset.get_recording_indices("train", labelled=True)
    scores = run_stress_test(
        model, predict_clips, PredictionScorer(["u", "v"]), dataset, indices, StressBudget(99), seed
    )
    return scores, np.array(frames)


def test_windows_are_perturbed_within_their_spans(model, tmp_path):
    dataset = prepare_spans(tmp_path / "data", span_ms=250)
    scores, frames = run_with_recorded_frames(model, dataset)
    assert scores["clips"] == 8  # each span's last 10 ms are a partial window
    counts = frames.sum((1, 3, 4)).reshape(8, 8, 2)  # [clips, conditions, polarities]
    assert not counts[:, :5, 0].any()
    assert counts.sum(2).mean(0) == pytest.approx([600, 600, 150, 200, 1800, 648, 900, 48], abs=12)
    top1 = {name: rates["top1"] for name, rates in scores["perturbations"].items()}
    assert top1 == {**dict.fromkeys(top1, 1), "shift": 0}
    assert scores["perturbations"]["shift"]["wrong_accepted"] == scores["noise_only"]["accepted"] == 1
    assert np.array_equal(run_with_recorded_frames(model, dataset)[1], frames)
    assert not np.array_equal(run_with_recorded_frames(model, dataset, seed=1)[1], frames)


def test_faster_is_not_measured_on_spans_of_fewer_than_three_windows(model, tmp_path):
    scores, _ = run_with_recorded_frames(model, prepare_spans(tmp_path / "data", span_ms=120))
    assert [name for name, rates in scores["perturbations"].items() if rates is None] == ["fast"]


def test_sample_keeps_to_its_budget(model, tmp_path):
    dataset = prepare_spans(tmp_path / "data", span_ms=960)
    indices = dataset.get_recording_indices("train", labelled=True)

    def count_sampled_clips(*budget):
        return len(set(sample_stress_clips(model, dataset, indices, StressBudget(*budget), seed=0)))

    assert (count_sampled_clips(99), count_sampled_clips(12), count_sampled_clips(99, 0.01)) == (32, 12, 0)
    assert any(10 <= count_sampled_clips(99, 0.05 * 1.5**exponent) < 32 for exponent in range(12))
