"""Prediction rows that are written by hand."""

CLASSES = "a", "b", "background"


def build_window_rows(windows, window_s=0.1, stride_s=0.1):
    """Return a row for each item of `windows`: "idle", "unknown", a certain class, or probabilities by class."""
    rows = []
    for index, window in enumerate(windows):
        probabilities = window
        if isinstance(window, str):
            probabilities = {name: float(name == window.replace("unknown", "a")) for name in CLASSES}
        label = max(probabilities, key=probabilities.get)
        prediction = {"label": label, "probability": probabilities[label], "probabilities": probabilities}
        times = {"start_s": index * stride_s, "end_s": index * stride_s + window_s}
        flags = {"idle": window == "idle", "unknown": window == "unknown"}
        rows.append(times | flags | (dict.fromkeys(prediction) if window == "idle" else prediction))
    return rows
