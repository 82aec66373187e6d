import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from eventssl import EventSSLError
from eventssl.events.stream import EVENT_DTYPE
from eventssl.streaming.display import LiveDisplay, open_window_figure
from eventssl.tasks.classification import ClassificationTask


def test_frame_shows_events_and_box_in_sensor_pixels():
    figure = Figure((3.2, 1.8), dpi=200)  # one pixel for 2x2 of the sensor's
    canvas = FigureCanvasAgg(figure)
    display = LiveDisplay(figure, (1280, 720), ClassificationTask.format_prediction)
    display.add_events(np.array([(1000, 600, 0, 1), (1100, 600, 0, 0), (1280, 0, 0, 1), (-1, 0, 0, 1)], EVENT_DTYPE))
    display.set_prediction(
        {"idle": False, "label": r"$\bad{$", "probability": 0.87, "unknown": True, "box": [200, 400, 300, 100]}
    )
    display.draw_frame_if_due()
    pixels = np.asarray(canvas.buffer_rgba())[..., :3]
    assert np.argwhere((pixels == 255).all(2)).tolist() == [[300, 500]]
    assert pixels[300, 550].tolist() == [64, 126, 201]
    box_pixels = np.argwhere((pixels[150:] == (255, 210, 63)).all(2)) + np.array([150, 0])
    assert [*box_pixels.min(0), *box_pixels.max(0)] == pytest.approx([200, 100, 250, 250], abs=4)
    assert figure.axes[0].texts[0].get_text() == r"unknown ($\bad{$ 87%)"

    display.set_prediction({"label": None, "idle": True, "box": None})
    assert (figure.axes[0].texts[0].get_text(), figure.axes[0].patches[0].get_visible()) == ("idle", False)


def test_window_without_display_is_an_error():
    mpl.use("agg")
    with pytest.raises(EventSSLError, match="`show` needs a display"):
        open_window_figure()
