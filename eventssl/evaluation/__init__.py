"""Evaluation of encoders and classifiers: features, probes, baselines, calibration, active learning and analysis."""
