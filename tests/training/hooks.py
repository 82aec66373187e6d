from eventssl.training.module import TrainingModule


def call_after_step(monkeypatch, step, action):
    """Call `action` with the `TrainingModule` once `step` optimiser steps are complete."""
    original = TrainingModule.after_step

    def run_with_action(module, current_step, progress):
        original(module, current_step, progress)
        if current_step == step:
            action(module)

    monkeypatch.setattr(TrainingModule, "after_step", run_with_action)
