"""Maps that minimise a loss must decode to its targets."""

import numpy as np
import torch
from torch.testing import assert_close

import eventssl
from eventssl.models.localization_heads import DetectionHead, DetectionHeadSettings, KeypointHead, KeypointHeadSettings
from eventssl.tasks.detection import select_boxes
from eventssl.tasks.heatmap_losses import compute_detection_loss, compute_keypoint_loss

ENCODER = eventssl.build_encoder("small", layers="4p 4p")
PADDING = [0, 0, 0, 0, -1]


def minimize_loss(compute_loss, maps, targets):
    maps.requires_grad_()
    for lr in np.geomspace(0.5, 0.003, 150):
        (gradient,) = torch.autograd.grad(compute_loss(maps, targets), maps)
        maps.data -= lr * gradient.sign()
    return maps.detach()


def test_keypoints_decode_to_their_targets():
    points = torch.tensor([[[0.13, 0.77], [0.99, 0.02]], [[torch.nan, torch.nan], [0.5, 0.31]]])
    maps = minimize_loss(compute_keypoint_loss, torch.zeros(2, 6, 9, 12), points)
    head = KeypointHead(ENCODER, KeypointHeadSettings(names=["a", "b"], width=4))
    outputs = head.reduce_outputs(maps).view(2, 2, 4)
    is_labelled = ~points.isnan().any(2)
    assert_close(outputs[is_labelled][:, :2], points[is_labelled], atol=2e-3, rtol=0)
    assert (outputs[is_labelled][:, 2] > 0.95).all()
    assert not maps[1, :3].any()
    assert outputs[1, 0, 2] < 0.25
    assert outputs[1, 0, 3] > 1e4 * outputs[1, 1, 3]


def test_boxes_decode_to_their_targets():
    boxes = torch.tensor([[[0.05, 0.1, 0.5, 0.3, 1], [0.7, 0.6, 0.06, 0.3, 0], PADDING], [PADDING] * 3])
    maps = torch.zeros(2, 6, 9, 12)
    maps[:, :2] = -4
    head = DetectionHead(ENCODER, DetectionHeadSettings(classes=["a", "b"], width=4))
    outputs = head.reduce_outputs(minimize_loss(compute_detection_loss, maps, boxes)).numpy()
    found = select_boxes(outputs[0], 0.05)
    assert_close(found[np.argsort(found[:, 0]), :5], boxes[0, :2].double().numpy(), atol=5e-3, rtol=0)
    assert (found[:, 5] > 0.9).all()
    assert not len(select_boxes(outputs[1], 0.05))
