import numpy as np
import pytest
import scipy.io
from numpy.lib.recfunctions import repack_fields

from eventssl import EventSSLError, read_events
from tests.events.writers import EVENTS, stack_columns
from tests.factories import are_events_equal

ON = EVENTS[EVENTS["p"] == 1]
OFF = EVENTS[EVENTS["p"] == 0]
SIDES = {"on": ON, "off": OFF}
LAYOUTS = {
    "ES-ImageNet": {"pos": stack_columns(ON, "yxt"), "neg": stack_columns(OFF, "yxt")},
    "time first": {f"{side}_events": stack_columns(events, "txy") for side, events in SIDES.items()},
    "transposed": {side.upper(): stack_columns(events, "xyt").T for side, events in SIDES.items()},
    "structured": {side: repack_fields(events[["y", "x", "t"]]) for side, events in SIDES.items()},
    "groups": {f"{side}/{name}": events[name] for side, events in SIDES.items() for name in "xyt"},
    "suffixes": {f"{name}_{side}": events[name] for side, events in SIDES.items() for name in "xyt"},
    "constant polarity": {side: stack_columns(events, "txyp") for side, events in SIDES.items()},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_tables_of_each_polarity_are_merged(tmp_path, layout):
    np.savez(tmp_path / "a.npz", **LAYOUTS[layout])
    assert are_events_equal(read_events(tmp_path / "a.npz"), EVENTS)


def test_columns_option_gives_the_order(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"pos": stack_columns(ON, "xyt"), "neg": stack_columns(OFF, "xyt")})
    assert are_events_equal(read_events(tmp_path / "a.mat", columns="xytp"), EVENTS)


def test_one_table_may_be_empty(tmp_path):
    np.savez(tmp_path / "a.npz", on=stack_columns(ON[:0], "xyt"), off=stack_columns(OFF, "xyt"))
    assert are_events_equal(read_events(tmp_path / "a.npz"), OFF)


def test_classes_named_pos_and_neg_stay_separate(tmp_path):
    np.savez(tmp_path / "a.npz", pos=EVENTS, neg=EVENTS[:100])
    assert are_events_equal(read_events(tmp_path / "a.npz", select="neg"), EVENTS[:100])


def test_pair_of_other_matrices_is_not_events(tmp_path):
    positive, negative = np.random.default_rng(0).normal(size=(2, 100, 3))
    np.savez(tmp_path / "a.npz", pos=positive, neg=negative)
    with pytest.raises(EventSSLError, match="not arrays x, y, t and p"):
        read_events(tmp_path / "a.npz")
