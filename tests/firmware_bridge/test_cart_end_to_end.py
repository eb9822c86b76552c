"""The example sketch in simavr, in real time, against the real `edge-sa run`."""

import subprocess
import sys
import time
from functools import partial

import pytest

from edge_sa.bundle import Bundle
from edge_sa.values import STATES
from tests.firmware_bridge.board import BRAKE, RELEASE, SELF_DRIVE, STOP, Board
from tests.firmware_bridge.support import PATIENCE_S, Terminal, learn_bundle, record_at_speed

# An oval. No speed is a whole number of pulses a sample, so that the laps show that noise.
STRAIGHT_M_S, STRAIGHT_S = (1.803, 1.803), 14
BEND_M_S, BEND_S = (1.537, 2.0606), 6
LEARN_S = 90
ATTEMPTS = 3

pytestmark = pytest.mark.realtime


def drive_laps(board, terminal, start_s, link, clock):
    for step in range(10 * LEARN_S):
        straight = (start_s + step / 10) % (STRAIGHT_S + BEND_S) < STRAIGHT_S
        board.wheels(*STRAIGHT_M_S if straight else BEND_M_S)
        clock.now += 0.1
        terminal.deliver(link, board.run(clock.now, terminal.read()))
        link.announce_recording()  # `record` does, but not as fast as this clock runs


@pytest.fixture
def bundle(firmware, keep, tmp_path):
    """Learned from three power-ups of the sketch, each at another place on the oval."""
    days = {tmp_path / f"day{start_s}": start_s for start_s in (0, 9, 16)}
    for day, start_s in days.items():
        terminal = keep(Terminal())
        command = "record", "-o", day, "--link", terminal.port, "--protocol", "frames"
        record_at_speed(command, partial(drive_laps, Board(firmware), terminal, start_s))
    first, *more = days
    bundle = learn_bundle(first, tmp_path, *more)
    assert Bundle.open(bundle).manifest.odometry.route
    return bundle


class LiveCart:
    def __init__(self, firmware, terminal, bundle):
        self.board, self._terminal, self._log = Board(firmware), terminal, bundle.parent / "log"
        options = "--link", terminal.port, "--protocol", "frames"
        with self._log.open("w") as log:
            command = [sys.executable, "-m", "edge_sa", "run", bundle, *options]
            self.monitor = subprocess.Popen(command, stderr=log)
        self._start = time.monotonic()

    def states(self):
        """The changes of state that `run` has logged."""
        lines = (line.removeprefix("edge-sa: ") for line in self._log.read_text().splitlines())
        return [line for line in lines if line.startswith(STATES)]

    def logged(self, state):
        return any(line.startswith(state) for line in self.states())

    def braking(self):
        return self.board.high(BRAKE)

    def until(self, condition):
        deadline = self.board.t + PATIENCE_S
        while not condition():
            assert self.board.t < deadline, self.states()
            time.sleep(0.005)
            now = min(time.monotonic() - self._start, self.board.t + 0.1)
            self._terminal.write(self.board.run(now, self._terminal.read()))

    def wait(self, seconds):
        end = self.board.t + seconds
        self.until(lambda: self.board.t >= end)

    def press_release(self):
        self.board.switch(RELEASE, True)
        self.wait(0.1)
        self.board.switch(RELEASE, False)
        self.wait(0.1)

    def close(self):
        self.monitor.kill()
        self.monitor.wait()


def test_a_stall_brakes_the_button_releases_and_silence_brakes(firmware, terminal, bundle, keep):
    cart = keep(LiveCart(firmware, terminal, bundle))
    cart.until(lambda: cart.logged("standby"))
    cart.wait(0.5)
    cart.board.switch(SELF_DRIVE, True)

    # A loaded machine can starve the monitor, and the cart then rightly brakes for that instead.
    for _ in range(ATTEMPTS):
        cart.board.wheels(*STRAIGHT_M_S)
        cart.press_release()
        cart.wait(4)
        assert not cart.logged("alarm")
        if not cart.braking():
            cart.board.wheels(0, 0)
            cart.until(cart.braking)
            cart.wait(0.5)
            if cart.logged("alarm"):
                break
    assert cart.logged("alarm speed")

    cart.board.switch(STOP, True)
    cart.until(lambda: cart.states()[-1].startswith("standby"))
    assert cart.braking()
    cart.until(lambda: cart.press_release() or not cart.braking())
    cart.wait(2)
    assert (cart.braking(), cart.states()[-1].split()[0]) == (False, "standby")

    cart.monitor.terminate()
    cart.until(cart.braking)
    assert cart.monitor.wait(PATIENCE_S) == 0
