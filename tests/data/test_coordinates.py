import numpy as np
import pytest

from eventssl.data import coordinates
from eventssl.data.geometry import SensorGeometry
from eventssl.events.stream import Events


@pytest.mark.parametrize("roi", [None, (4, 2, 20, 10)])
@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("rotate", [False, True])
def test_points_and_boxes_follow_the_events(roi, transpose, rotate):
    geometry = SensorGeometry(sensor=(40, 30), roi=roi, transpose=transpose, rotate=rotate)
    corners = np.array([[7, 3], [12, 5]])  # the first and the last pixel of the box
    box = np.array([7.0, 3, 6, 3])
    events = geometry.map_to_canvas(Events.from_xytp_columns(*corners.T, np.arange(2), np.ones(2, bool)))
    pixels = np.stack([events.x, events.y], 1)
    canvas_size = np.array(geometry.get_canvas_size((40, 30)))

    points = coordinates.map_points_to_frame(corners, geometry)
    assert points * canvas_size == pytest.approx(pixels + 0.5)
    assert coordinates.map_points_to_sensor(points, geometry) == pytest.approx(corners)
    frame_box = coordinates.map_boxes_to_frame(box, geometry)
    assert frame_box * np.tile(canvas_size, 2) == pytest.approx([*pixels.min(0), *np.ptp(pixels, 0) + 1])
    assert coordinates.map_boxes_to_sensor(frame_box, geometry) == pytest.approx(box)
