import pytest

from edge_sa.simulator import Drive, Event
from tests.edge_sa.blackbox.boxes import traced


@pytest.fixture(scope="session")
def flight(camera_bundle):
    """The ticks of a drive with two alarms close together, and a third long after."""
    events = [Event("stop", 22, 3), Event("covered", 31, 2), Event("covered", 70, 2)]
    return traced(camera_bundle, Drive(seconds=80, seed=4, events=events).stream())
