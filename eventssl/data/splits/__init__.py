"""Stage 3: assigns each recording to a split. See `assign.assign_splits`."""
