"""Batched data augmentation: NDA, event-specific transforms and CutMix."""
