"""Self-supervised methods (heads and losses), and the objectives that feed them views."""
