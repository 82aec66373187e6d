import numpy as np

from eventssl.report.overlays import Overlay, build_overlay, draw_overlay


def find_colour_bounds(image, colour):
    rows, columns = np.nonzero((np.asarray(image) == colour).all(-1))
    return columns.min(), rows.min(), columns.max(), rows.max()


def test_labels_and_predictions_are_drawn_at_their_positions():
    labels = build_overlay("keypoints", np.array([[0.25, 0.5]]), ["pupil"])
    predictions = Overlay(boxes=np.array([[0.5, 0.25, 0.25, 0.5], [0, 0, 0, 0], [np.nan] * 4]))
    image = draw_overlay(np.zeros((2, 2, 20, 40), np.float32), labels, predictions, min_width=200)
    assert image.size == (200, 100)
    assert find_colour_bounds(image, (0, 160, 32)) == (45, 45, 55, 55)
    assert find_colour_bounds(image, (224, 0, 224)) == (100, 25, 150, 75)
