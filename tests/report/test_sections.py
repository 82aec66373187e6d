from xml.etree import ElementTree

import numpy as np

from eventssl.report.sections import build_label_error_sections, build_per_class_sections


def test_per_class_sections_keep_a_readable_row_for_each_of_101_classes():
    classes = [f"class {index}" for index in range(101)]
    result = {"confusion": (np.eye(101, dtype=int) * 5 + 1).tolist(), "data": {"classes": classes}}
    table_section, matrix_section = build_per_class_sections(result)
    chart = ElementTree.fromstring(matrix_section.charts[0])
    assert len(table_section.table.rows) == 101
    assert set(classes) <= set(chart.itertext())
    assert float(chart.get("height").removesuffix("pt")) > 101 * 9


def test_support_of_a_suspect_stands_beside_the_label_that_it_supports():
    suspect = {"file": "a.dat", "start_s": 0, "end_s": 1, "label": "cat", "suggested": "dog", "support": 0.32}
    (section,) = build_label_error_sections([suspect])
    assert section.table.rows[0][2:] == ["cat", "32%", "dog"]
