import re
from base64 import b64decode
from xml.etree import ElementTree

import pytest

import eventssl
from tests import factories

UNSAFE_CLASS_NAMES = ("<img src=x onerror=alert(1)>$\\frac$", "=1+1 [red]猫")


@pytest.fixture(scope="module")
def knn_run(pretrained_run, tmp_path_factory):
    """The run directory of `knn` on classes whose names resemble HTML, TeX, a formula and console markup."""
    root = tmp_path_factory.mktemp("unsafe_names")
    data = factories.write_class_directories(root / "data", 8, UNSAFE_CLASS_NAMES, seed=7)
    eventssl.knn(pretrained_run, data, root / "knn")
    return root / "knn"


def test_class_names_are_escaped_in_html_charts_and_csv(knn_run):
    html = (knn_run / "report.html").read_text()
    assert "<img src=x" not in html
    assert "&lt;img src=x" in html
    assert not re.findall(r'(?:src|href)="(?!data:)', html)
    charts = [ElementTree.fromstring(b64decode(svg)) for svg in re.findall(r"svg\+xml;base64,([^\"]+)", html)]
    assert set(UNSAFE_CLASS_NAMES) <= {text for chart in charts for text in chart.itertext()}
    assert ",'=1+1" in (knn_run / "split.csv").read_text()


def test_report_renders_headline_and_gallery_in_chromium(knn_run, browser_page):
    browser_page.goto((knn_run / "report.html").as_uri())
    expected_headline = r"^Accuracy \(kNN.* is [\d.]+% on 16 cross-validation recordings.*baseline"
    assert re.search(expected_headline, browser_page.inner_text("h1"))
    assert browser_page.locator("figure").count() == 80
    assert browser_page.locator("[onerror]").count() == 0
