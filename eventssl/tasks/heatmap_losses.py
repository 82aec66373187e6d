"""The losses of the keypoint and detection heads. Targets are in fractions of the frame."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ..models.heatmap import build_cell_centres, get_map_size
from ..models.localization_heads import DetectionHead, KeypointHead

_KEYPOINT_SIGMA_CELLS = 0.7
_OFFSET_SIGMA_CELLS = 1.0
_BOX_SIGMA_FRACTION = 0.1  # of a box's side
_MIN_BOX_SIGMA_CELLS = 0.6
_BOX_LOSS_WEIGHT = 4


def compute_keypoint_loss(maps: Tensor, points: Tensor) -> Tensor:
    """Return the cross-entropy with a Gaussian around each point, plus the L1 error of nearby cells' estimates.

    Args:
        maps: the output of a `KeypointHead`.
        points: [B, K, 2]. A point that is NaN does not count.
    """
    logits, estimates = KeypointHead.split_maps(maps)
    is_labelled = ~points.isnan().any(2)
    targets = (points.nan_to_num() * get_map_size(maps))[:, :, None]
    log_density = -(targets - build_cell_centres(maps)).square().sum(3) / 2
    cross_entropies = -((log_density / _KEYPOINT_SIGMA_CELLS**2).softmax(2) * logits.log_softmax(2)).sum(2)
    offset_errors = ((log_density / _OFFSET_SIGMA_CELLS**2).softmax(2) * (estimates - targets).abs().sum(3)).sum(2)
    return ((cross_entropies + offset_errors) * is_labelled).sum() / is_labelled.sum().clamp_min(1)


def _compute_areas(starts: Tensor, stops: Tensor) -> Tensor:
    width, height = (stops - starts).clamp_min(0).unbind(-1)
    return width * height


def _compute_iou_and_giou(boxes: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Compare corners [..., 4] pairwise. torchvision's loss does not return the IoU, and its masks wait for the GPU."""
    inner_starts, outer_stops = torch.maximum(boxes, targets).chunk(2, -1)
    outer_starts, inner_stops = torch.minimum(boxes, targets).chunk(2, -1)
    intersections = _compute_areas(inner_starts, inner_stops)
    unions = _compute_areas(*boxes.chunk(2, -1)) + _compute_areas(*targets.chunk(2, -1)) - intersections + 1e-6
    ious = intersections / unions
    return ious, ious - 1 + unions / (_compute_areas(outer_starts, outer_stops) + 1e-6)


def compute_detection_loss(maps: Tensor, boxes: Tensor) -> Tensor:
    """Return a focal loss on the scores, plus the GIoU loss of the cells around each box's centre.

    A Gaussian around each centre weights the cells, and a cell belongs to the box that weights it most. Its target
    score is that weight times the IoU of its own box, so that scores rank boxes by their accuracy.

    Args:
        maps: the output of a `DetectionHead`.
        boxes: [B, M, 5]: x, y, width, height and the class index, which is -1 in padding.
    """
    logits, predicted_corners = DetectionHead.split_maps(maps)
    logits = logits.flatten(2)
    starts = boxes[..., :2] * get_map_size(maps)
    sizes = boxes[..., 2:4] * get_map_size(maps)
    classes = boxes[..., 4]
    sigmas = (_BOX_SIGMA_FRACTION * sizes).clamp_min(_MIN_BOX_SIGMA_CELLS)[:, :, None]
    log_density = -((build_cell_centres(maps) - (starts + sizes / 2)[:, :, None]) / sigmas).square().sum(3) / 2
    gaussians = (log_density - log_density.amax(2, keepdim=True)).clamp_min(-30).exp() * (classes >= 0)[..., None]
    cell_weights, box_indices = gaussians.max(1)  # [B, cells]

    target_corners = torch.cat([starts, starts + sizes], 2).take_along_dim(box_indices[..., None], 1)
    ious, generalized_ious = _compute_iou_and_giou(predicted_corners, target_corners)
    box_weights = cell_weights / gaussians.sum(2).clamp_min(1).gather(1, box_indices)
    box_loss = (box_weights * (1 - generalized_ious)).sum()

    class_indices = torch.arange(logits.shape[1], device=maps.device)[:, None]
    target_scores = (cell_weights * ious.detach())[:, None] * (classes.gather(1, box_indices)[:, None] == class_indices)
    cross_entropies = binary_cross_entropy_with_logits(logits, target_scores, reduction="none")
    score_loss = (cross_entropies * (logits.sigmoid() - target_scores).square()).sum()
    return (score_loss + _BOX_LOSS_WEIGHT * box_loss) / (classes >= 0).sum().clamp_min(1)
