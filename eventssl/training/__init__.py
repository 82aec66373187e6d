"""The training loop, on Lightning Fabric, and its components. Start with `trainer.py`."""
