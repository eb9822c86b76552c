"""Recordings as runs and ticks to learn from."""
