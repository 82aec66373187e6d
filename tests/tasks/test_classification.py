import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.metrics import accuracy_score, confusion_matrix
from torch import nn
from torch.nn.functional import cross_entropy

from eventssl import Batch, Views, build_encoder
from eventssl.tasks.classification import ClassificationTask
from eventssl.tasks.labelled_split import LabelledSplit
from eventssl.tasks.objective import TaskObjective
from eventssl.training.settings import SupervisedLossSettings

TASK = ClassificationTask(["a", "b"])


def test_decode_outputs_averages_logits_and_takes_the_majority_ood_flag():
    prediction = TASK.decode_outputs(np.array([[3, 0, 1], [0, 1, 1], [0, 5, 0]], np.float32), None)
    assert (prediction["label"], prediction["unknown"], prediction["idle"]) == ("b", True, False)
    assert list(prediction["probabilities"].values()) == pytest.approx(softmax([1, 2]))
    assert prediction["probability"] == prediction["probabilities"]["b"]


def test_decode_outputs_without_clips_is_idle():
    assert TASK.decode_outputs(np.empty((0, 3)), None) == TASK.build_empty_prediction() | {"idle": True}


def test_flatten_prediction_has_the_same_columns_for_an_empty_prediction():
    expected = ["idle", "label", "probability", "p(a)", "p(b)", "unknown"]
    assert list(TASK.flatten_prediction(TASK.decode_outputs(np.zeros((1, 3)), None))[0]) == expected
    assert list(TASK.flatten_prediction(TASK.build_empty_prediction())[0]) == expected


def test_metrics_match_scikit_learn_and_have_a_majority_baseline():
    labels = np.array([0, 1, 1, 1, 1, 0, 1, 1])
    probabilities = softmax(np.random.default_rng(0).normal(size=(8, 2)), 1)
    metrics = TASK.score_test_split(probabilities, LabelledSplit(None, np.arange(8), labels))
    assert metrics["top1"] == accuracy_score(labels, probabilities.argmax(1))
    assert metrics["confusion"] == confusion_matrix(labels, probabilities.argmax(1)).tolist()
    assert metrics["baselines"]["majority"]["top1"] == 0.75


@pytest.mark.parametrize("tet", [False, True])
def test_loss_is_the_cross_entropy_of_the_mean_or_of_each_step(tet):
    model = build_encoder("small", {"steps": 3})
    counts = torch.poisson(torch.ones(4, 3, 2, 8, 8))
    labels = torch.tensor([0, 1, 2, 1])
    task = ClassificationTask(list("abc"), SupervisedLossSettings(cutmix=0, tet=tet, smoothing=0.1))
    model.set_head(task.build_head(model))
    assert not model.classify(counts).any()
    nn.init.normal_(model.head.weight)
    objective = TaskObjective(model, Views().changed(policy="none"), task)
    step_logits = model.head(model.per_step(counts)).unbind(1) if tet else [model.classify(counts)]
    expected = sum(cross_entropy(logits, labels, label_smoothing=0.1) for logits in step_logits) / len(step_logits)
    assert torch.allclose(objective(Batch(counts, labels, 3, torch.Generator())), expected, atol=1e-5)


def test_clips_below_min_probability_count_as_unknown_and_keep_their_label():
    task = ClassificationTask(["a", "b"], min_probability=0.7)
    certain = [0, np.log(0.71 / 0.29), 0]
    uncertain = [0, np.log(0.69 / 0.31), 0]
    for clips, expected in ([certain], False), ([uncertain], True), ([uncertain, certain, certain], False):
        prediction = task.decode_outputs(np.array(clips), None)
        assert (prediction["label"], prediction["unknown"]) == ("b", expected)
