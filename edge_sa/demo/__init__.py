"""The demo's drives, and the bundle that was learned from the normal ones."""

from pathlib import Path

from edge_sa.simulator import Drive, Event

BUNDLE = Path(__file__).with_name("bundle")
NORMAL_DRIVES = [Drive(seconds=120, seed=seed, start=seed / 3) for seed in (1, 2, 3)]
EVENTS = [
    Event("stop", 20, 4),
    Event("obstacle", 40, 4),
    Event("swerve", 60, 5),
    Event("covered", 80, 3),
    Event("uturn", 100, 12),
    Event("jump", 140, 10),
]
EVENTFUL_DRIVE = Drive(seconds=150, seed=4, events=EVENTS)
