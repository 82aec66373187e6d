import pandas as pd
import torch

import eventssl
from tests import factories


def test_out_of_distribution_clip_is_unknown_and_still_has_a_label(classifier_run, two_class_dataset, tmp_path):
    for index in range(10):
        events = factories.generate_events(seed=index)
        for axis in "xy":
            events[axis][:-1] = 24 + events[axis][:-1] // 4
        factories.write_file(tmp_path / f"corner/{index}.bin", factories.encode_atis(events))
    model_path = eventssl.export(classifier_run, "model.safetensors")["out"]
    eventssl.predict(model_path, ["corner", two_class_dataset / "test"], "rows.csv")
    rows = pd.read_csv("rows.csv")
    assert rows["unknown"][:10].all()
    assert rows["unknown"][10:].sum() <= 2
    assert rows["label"].notna().all()


def test_rates_outside_the_span_of_the_examples_lower_the_score_although_whitening_hides_them(classifier_run):
    detector = eventssl.load_encoder(classifier_run).ood_detector
    basis = detector.rate_basis
    rates = detector.examples[:1] @ basis.T
    features = torch.zeros(1, len(detector.space.mean))
    residual = torch.randn(rates.shape)
    residual -= residual @ basis @ basis.T
    assert detector.compute_score(features, rates + residual) < detector.compute_score(features, rates) - 1
