from contextlib import ExitStack, closing

import pytest

from edge_sa.firmware_bridge import LinkSettings, open_link
from tests.firmware_bridge.autopilot import Autopilot
from tests.firmware_bridge.board import build
from tests.firmware_bridge.support import Clock, Terminal


@pytest.fixture
def keep():
    """Close an object when the test ends."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def terminal(keep):
    return keep(Terminal())


@pytest.fixture
def connect(keep, clock):
    def connect(port, protocol="frames", *, settings=None, **options):
        chosen = LinkSettings(str(port), protocol, **settings or {})
        return keep(open_link(chosen, clock=clock, **options))

    return connect


@pytest.fixture
def fly(connect, terminal, clock):
    """Connect to a stand-in autopilot that is armed and on its mission."""

    def fly(kind="copter", **options):
        link = connect(terminal.port, "mavlink", **options)
        autopilot = Autopilot(kind, terminal, link, clock)
        autopilot.beat()
        return autopilot, link

    return fly


@pytest.fixture(scope="session")
def firmware(tmp_path_factory):
    return build(tmp_path_factory.mktemp("firmware"))
