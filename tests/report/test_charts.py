from xml.etree import ElementTree

import pytest

from eventssl.report.charts import plot_lines, widen_axis_range


@pytest.mark.parametrize(
    ("limits", "is_fraction", "expected"),
    [
        ((0.5, 0.506), True, (0.403, 0.603)),
        ((0.98, 0.99), True, (0.8, 1)),
        ((0.01, 0.02), True, (0, 0.2)),
        ((0.1, 0.9), True, (0.1, 0.9)),
        ((-10, -9.9), False, (-10.95, -8.95)),
    ],
)
def test_narrow_axis_is_widened_within_the_valid_range(limits, is_fraction, expected):
    assert widen_axis_range(*limits, is_fraction) == pytest.approx(expected)


def test_chart_does_not_magnify_a_small_change_of_accuracy():
    chart = ElementTree.fromstring(plot_lines({"": ([1, 2], [0.95, 0.956])}, "epoch", "accuracy", as_percent=True))
    ticks = [float(text[:-1]) for text in chart.itertext() if text.endswith("%")]
    assert (min(ticks), max(ticks)) == (80, 100)
