import numpy as np
import pytest
import scipy.io

from eventssl import EventSSLError, read_events
from eventssl.events.contents import classify_file_contents
from eventssl.events.read import open_events
from eventssl.events.stream import ReadingSettings
from tests.events.writers import EVENTS, TABLE_EVENTS
from tests.factories import are_events_equal


def list_member_names(path):
    return classify_file_contents(str(path), ReadingSettings()).member_names


@pytest.mark.parametrize("template", ["{side}_{name}", "{name}_{side}", "{side}_event_{name}"])
def test_each_affix_is_a_member(tmp_path, template):
    sides = {"left": EVENTS, "right": TABLE_EVENTS}
    arrays = {template.format(side=side, name=name): events[name] for side, events in sides.items() for name in "xytp"}
    np.savez(tmp_path / "a.npz", **arrays)
    assert list_member_names(tmp_path / "a.npz") == ("left", "right")
    assert are_events_equal(read_events(tmp_path / "a.npz", select="right"), TABLE_EVENTS)


def test_exposure_measurements_are_excluded_only_beside_contrast_events(tmp_path):
    np.savez(tmp_path / "atis.npz", td_events=EVENTS, aps_events=TABLE_EVENTS)
    assert are_events_equal(read_events(tmp_path / "atis.npz"), EVENTS)
    np.savez(tmp_path / "initials.npz", ab=EVENTS, em=TABLE_EVENTS)
    assert list_member_names(tmp_path / "initials.npz") == ("ab", "em")
    np.savez(tmp_path / "exposures.npz", EM=EVENTS)
    with pytest.raises(EventSSLError, match="not arrays x, y, t and p"):
        read_events(tmp_path / "exposures.npz")


@pytest.mark.parametrize(
    ("metadata", "expected_size"),
    [
        ({"width": 346, "height": 260}, (346, 260)),
        ({"resolution": [260, 346]}, (346, 260)),
        ({"resolution": [48, 48]}, None),
    ],
)
def test_sensor_size_beside_the_events_applies_if_they_fit(tmp_path, metadata, expected_size):
    arrays = {name: EVENTS[name] for name in "xytp"} | metadata
    np.savez(tmp_path / "a.npz", **arrays)
    scipy.io.savemat(tmp_path / "a.mat", arrays)
    assert [open_events(str(path), ReadingSettings()).sensor_size for path in tmp_path.iterdir()] == [expected_size] * 2
