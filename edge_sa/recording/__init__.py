"""Recordings: folders of sensor logs that share one clock, and logs in other formats."""

from edge_sa.recording.base import Label, Sources
from edge_sa.recording.reader import Recording
from edge_sa.recording.writer import write_recording

__all__ = ["Label", "Recording", "Sources", "write_recording"]
