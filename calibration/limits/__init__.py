"""Alarm limits from held-out data."""
