"""A seeded simulator: laps of a courtyard by cart or drone, with scripted events."""

from edge_sa.simulator.drive import Drive
from edge_sa.simulator.events import Event
from edge_sa.simulator.faults import with_camera_faults

__all__ = ["Drive", "Event", "with_camera_faults"]
