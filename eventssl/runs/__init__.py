"""The run directory, its manifest and digests, the model file, and the migrations of stored formats."""
