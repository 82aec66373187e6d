from dataclasses import replace

import pandas as pd
import pytest
from torch.testing import assert_close

import eventssl
from eventssl.training.validation import EncoderValidationScorer


def test_train_saves_the_weights_with_the_best_validation_score(two_class_dataset, monkeypatch):
    scores = iter([0.2, 0.9, 0.5, 0.1, 0.3])
    snapshots = []
    original = EncoderValidationScorer.__call__

    def validate_with_fixed_scores(validator, encoder, state):
        snapshots.append({name: tensor.clone() for name, tensor in encoder.state_dict().items()})
        return original(replace(validator, compute_score=lambda _: next(scores)), encoder, state)

    monkeypatch.setattr(EncoderValidationScorer, "__call__", validate_with_fixed_scores)
    result = eventssl.train(two_class_dataset, "run", recipe="debug", set={"supervised.validations": 5})
    assert (result["chosen_step"], result["val_top1"]) == (4, 0.9)
    saved = eventssl.load_encoder("run")
    saved.ood_detector = None
    best = snapshots[1]
    expected = best | {name: best[name] * (1 / saved.head.temperature) for name in ("head.weight", "head.bias")}
    assert_close(saved.state_dict(), expected, rtol=0, atol=0)
    assert not best["head.weight"].equal(snapshots[-1]["head.weight"])


def read_validated_steps(run_directory):
    metrics = pd.read_csv(f"{run_directory}/metrics.csv")
    return metrics["step"][metrics["val_knn"].notna()].tolist() if "val_knn" in metrics else []


@pytest.mark.parametrize(
    ("validation_count", "expected_steps"), [(0, []), (3, [4, 7, 10]), (10, [*range(1, 11)]), (None, [2, 4, 6, 8, 10])]
)
def test_validations_are_evenly_spaced(two_class_dataset, validation_count, expected_steps):
    eventssl.pretrain(two_class_dataset, "run", recipe="debug", set={"pretrain.validations": validation_count})
    assert read_validated_steps("run") == expected_steps


def test_validation_continues_when_a_run_is_extended(two_class_dataset):
    settings = {"pretrain.validations": 2, "pretrain.max_steps": None}
    eventssl.pretrain(two_class_dataset, "run", recipe="debug", epochs=2, set=settings)
    eventssl.pretrain(out="run", resume=True, epochs=6)
    assert read_validated_steps("run") == [2, 4, 6, 12]
