from eventssl.report.notebook import NotebookResult


def test_notebook_display_truncates_a_long_table():
    prediction = {"name": "a.bin", "label": "cat", "probability": 0.9, "idle": False, "unknown": False}
    html = NotebookResult(command="predict", out=None, predictions=[prediction] * 60)._repr_html_()
    assert "These are the first 50 of 60 rows." in html
    assert html.count("a.bin") == 50
