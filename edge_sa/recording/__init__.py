"""Recordings: folders of sensor logs that share one clock."""

from edge_sa.recording.folder import Label, Recording
from edge_sa.recording.writer import write_recording

__all__ = ["Label", "Recording", "write_recording"]
