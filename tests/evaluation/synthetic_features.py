"""Labelled feature vectors for the tests of `eventssl.evaluate`."""

import numpy as np


def generate_gaussian_blobs(class_sizes, noise, seed=0, dim=64):
    """Return float32 features [N, dim] around one random centre per class, and their labels [N] in random order."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(class_sizes)), class_sizes))
    centres = rng.normal(size=(len(class_sizes), dim))
    features = centres[labels] + noise * rng.normal(size=(len(labels), dim))
    return features.astype(np.float32), labels


def generate_overlapping_classes():
    """Return float32 features [400, 12] of 7 overlapping classes that are not centred, and their labels [400]."""
    rng = np.random.default_rng(0)
    labels = rng.integers(7, size=400)
    features = rng.normal(size=(7, 12))[labels] + 1.5 * rng.normal(size=(400, 12)) + 1
    return features.astype(np.float32), labels
