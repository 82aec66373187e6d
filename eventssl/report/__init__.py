"""Presentation of results: a headline and a table for the terminal, and one self-contained HTML page."""
