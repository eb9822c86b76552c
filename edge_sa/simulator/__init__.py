"""A seeded simulator: laps of a courtyard by cart or drone, with scripted events."""

from edge_sa.simulator.drive import Drive
from edge_sa.simulator.events import Event, labels_of
from edge_sa.simulator.faults import with_camera_faults

__all__ = ["Drive", "Event", "labels_of", "with_camera_faults"]
