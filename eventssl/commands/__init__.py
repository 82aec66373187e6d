"""The Python API. Each command resolves its settings, calls the packages below, and writes its result."""
