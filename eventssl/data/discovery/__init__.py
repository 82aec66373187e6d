"""Stage 1: `discover_dataset(data, settings) -> Manifest` finds the event sources of a dataset."""
