import numpy as np
from PIL import Image

import eventssl
from tests.data.target_helpers import write_dot_dataset, write_table


def test_labels_are_drawn_around_their_events_and_invalid_ones_are_listed(tmp_path):
    rows = write_dot_dataset(tmp_path / "d", 1)
    write_table(tmp_path / "d", "file,t_s,x,y", [*rows, (rows[0][0], 7, 1, 1)])
    result = eventssl.inspect("d")
    assert result["data"]["decisions"][0] == {"subject": "task", "value": "keypoints", "source": "labels.csv"}
    assert [problem.partition("labels.csv, ")[2][:32] for problem in result["problems"]] == [
        "line 12: the time 7 s lies outsi"
    ]
    first_tile = np.asarray(Image.open(result["picture"]), int)[18:198, 4:244]
    label_pixels = np.argwhere((first_tile == (0, 160, 32)).all(-1))
    event_pixels = np.argwhere(first_tile[..., 2] - first_tile[..., 0] > 100)
    assert np.abs(label_pixels.mean(0) - event_pixels.mean(0)).max() < 1
