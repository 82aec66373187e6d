import pytest
import torch
from torch.testing import assert_close

from eventssl import EventSSLError
from eventssl.augment.settings import ViewSettings
from eventssl.augment.targets import LocalizationViews, find_mirror_indices, move_boxes, move_points
from eventssl.augment.views import Views
from tests.augment.helpers import ALL_INVARIANCES

WIDTH = 96
HEIGHT = 64
SIZE = torch.tensor([WIDTH, HEIGHT])
VIEW_COUNT = 80
CROP_SETTINGS = {"zoom": (0.6, 1.3), "shift": 0.2, "aspect": 1.3}


def draw_view(counts, steps=None, names=(), size=None, **settings):
    views = LocalizationViews.from_views(Views(ViewSettings(**settings), ALL_INVARIANCES), names)
    return views.draw(counts, steps, torch.Generator().manual_seed(0), size)


def render_rectangles(starts_px, size_px):
    """Return counts [V, 1, 2, H, W] with one filled rectangle each."""
    counts = torch.zeros(len(starts_px), 1, 2, HEIGHT, WIDTH)
    for index, (x, y) in enumerate(starts_px.tolist()):
        counts[index, ..., y : y + size_px[1], x : x + size_px[0]] = 1
    return counts


def sample_starts(size_px):
    fractions = torch.rand(VIEW_COUNT, 2, generator=torch.Generator().manual_seed(1))
    return (fractions * (SIZE - torch.tensor(size_px))).long()


@pytest.mark.parametrize("size", [None, (144, 80)])
def test_points_follow_rendered_markers(size):
    starts = sample_starts((3, 3))
    view = draw_view(render_rectangles(starts, (3, 3)), size=size, m=4, n=3, **CROP_SETTINGS)
    moved = move_points(view, ((starts + 1.5) / SIZE)[:, None])[:, 0]
    output_size = torch.tensor(size or (WIDTH, HEIGHT))
    is_shown = ~moved.isnan().any(1)
    assert 20 < is_shown.sum() < VIEW_COUNT
    for frames, visible, point in zip(view.frames[is_shown], view.visible[is_shown], moved[is_shown], strict=True):
        column, row = (point * output_size).long()
        assert frames[0, 0, row, column] == visible[row, column]
    source_pixels = (view.grid + 1) / 2 * SIZE
    shows_centre = view.visible & ((source_pixels - starts[:, None, None] - 1.5).abs() < 0.3).all(-1)
    assert not shows_centre[~is_shown].any()


def test_points_invert_the_sampling_grid():
    view = draw_view(torch.ones(VIEW_COUNT, 1, 2, HEIGHT, WIDTH), m=4, n=3, **CROP_SETTINGS)
    moved = move_points(view, (view.grid.flatten(1, 2) + 1) / 2).view(view.grid.shape)
    pixel_indices = torch.stack(torch.meshgrid(torch.arange(WIDTH), torch.arange(HEIGHT), indexing="xy"), -1)
    expected = ((pixel_indices + 0.5) / SIZE).expand_as(moved)
    assert_close(moved[view.visible], expected[view.visible], atol=1e-5, rtol=0)


@pytest.mark.parametrize("settings", [{"policy": "none", **CROP_SETTINGS}, {"m": 3, "n": 1}])
def test_boxes_enclose_rendered_rectangles(settings):
    has_nda = "m" in settings
    starts = sample_starts((70, 50)) + 22 if has_nda else sample_starts((24, 14))  # NDA's stay clear of the edges.
    view = draw_view(render_rectangles(starts, (24, 14)), **settings)
    boxes = torch.tensor([[0, 0, 24 / WIDTH, 14 / HEIGHT, 3], [0, 0, 0, 0, -1]]).repeat(VIEW_COUNT, 1, 1)
    boxes[:, 0, :2] = starts / SIZE
    moved = move_boxes(view, boxes)
    assert_close(moved[:, 1], boxes[:, 1])
    source_pixels = (view.grid + 1) / 2 * SIZE - starts[:, None, None]
    masks = ((source_pixels > 0) & (source_pixels < torch.tensor([24, 14]))).all(-1)
    assert_close(view.frames[:, 0, 0], (masks & view.visible).float())
    for mask, box in zip(masks, moved[:, 0], strict=True):
        if box[4] < 0:
            assert not box[:4].any() and mask.sum() < 24 * 14 / 0.6**2 / 4
            continue
        pixels = mask.nonzero().flip(1).float()
        assert box[4] == 3
        assert_close(box[:2] * SIZE, pixels.amin(0), atol=1.3, rtol=0)
        assert_close((box[:2] + box[2:4]) * SIZE, pixels.amax(0) + 1, atol=1.3, rtol=0)
    assert (moved[:, 0, 4] < 0).any() != has_nda


def test_time_crops_keep_the_last_bin_last():
    counts = torch.zeros(VIEW_COUNT, 16, 2, 4, 4)
    counts[:, -1] = 1
    view = draw_view(counts, 4, policy="none", time_crop=0.25, speed=(0.3, 3), part=0.5, reverse=True)
    assert view.frames.sum((2, 3, 4)).tolist() == VIEW_COUNT * [[0, 32]]
    assert len(view.stretch[:, 0].unique()) > 2


@pytest.mark.parametrize("settings", [{"time_crop": 0.25}, {"reverse": True}])
def test_view_that_ends_elsewhere_is_refused(settings):
    view = Views(ViewSettings(**settings), ALL_INVARIANCES).draw(torch.ones(VIEW_COUNT, 8, 2, 4, 4), 2)
    with pytest.raises(EventSSLError, match="LocalizationViews"):
        move_points(view, torch.zeros(VIEW_COUNT, 1, 2))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["point"], [0]),
        (["left_eye", "nose", "right_eye"], [2, 1, 0]),
        (["handR", "handL", "LFoot", "RFoot", "collar"], [1, 0, 3, 2, 4]),
        (["LEFT EYE", "RIGHT EYE", "topleft", "topright"], [1, 0, 3, 2]),
        (["left_eye"], None),
        (["left_eye", "right_eye", "left_ear"], None),
        (["p0", "p1"], None),
    ],
)
def test_mirror_indices(names, expected):
    assert find_mirror_indices(names) == expected


def test_flip_swaps_left_and_right_points():
    names = ["left", "right"]
    view = draw_view(torch.ones(VIEW_COUNT, 1, 2, HEIGHT, WIDTH), names=names, n=1)
    moved = move_points(view, torch.tensor([[0.3, 0.5], [0.7, 0.5]]).repeat(VIEW_COUNT, 1, 1), names)
    assert (view.grid[:, 32, 40, 0] > view.grid[:, 32, 50, 0]).any()
    assert (moved[:, 0, 0] < moved[:, 1, 0]).all()
    with pytest.raises(EventSSLError, match="left and right pairs"):
        move_points(view, moved, ["p0", "p1"])


def test_points_without_partners_are_not_flipped():
    view = draw_view(torch.ones(VIEW_COUNT, 1, 2, HEIGHT, WIDTH), names=["p0", "p1"], n=1)
    assert (view.grid[:, 32, 40, 0] < view.grid[:, 32, 50, 0]).all()
