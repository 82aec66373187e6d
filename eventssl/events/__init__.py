"""Readers that turn a file into time-ordered chunks of events, with one module for each format."""
