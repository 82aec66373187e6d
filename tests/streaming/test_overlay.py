import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from eventssl.streaming.display import LiveDisplay


def test_live_window_draws_only_the_latest_points_and_boxes():
    figure = Figure((3.2, 2.4), dpi=100)
    canvas = FigureCanvasAgg(figure)
    display = LiveDisplay(figure, (320, 240), lambda row: "")

    def find_overlay_bounds(**keys):
        display.set_prediction({"idle": False, **keys})
        canvas.draw()
        pixels = np.argwhere((np.asarray(canvas.buffer_rgba())[..., :3] == (255, 210, 63)).all(2))[:, ::-1]
        return np.array([pixels.min(0), pixels.max(0)])

    bounds = find_overlay_bounds(boxes=[{"x": 20, "y": 100, "w": 200, "h": 50, "label": "$\\a{$", "score": 0.5}])
    assert [bounds[0, 0], *bounds[1]] == pytest.approx([20, 220, 150], abs=2)
    assert figure.axes[0].texts[-1].get_text() == "$\\a{$ 50%"
    assert find_overlay_bounds(points=[{"x": 250, "y": 60}]).mean(0) == pytest.approx([250, 60], abs=1.5)
