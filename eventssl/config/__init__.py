"""Recipes and options, their resolution into settings, and the inputs that those settings describe."""
