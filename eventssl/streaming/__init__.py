"""Inference on one clip at a time: from a live stream's events to a prediction for each window."""
