"""Supervised tasks: the `Task` interface, classification, and the algorithms that train and apply a head."""
