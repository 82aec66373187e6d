"""Datasets, splits, events -> frames, and the frame cache."""
