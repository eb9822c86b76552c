"""ArduPilot's own traffic, played into a pseudo-terminal in lock step with the monitor."""

from itertools import groupby
from math import ceil

import pytest

from edge_sa.bundle import Bundle
from edge_sa.firmware_bridge.mavlink.packets import Scanner
from edge_sa.firmware_bridge.mavlink.timing import LogClock
from edge_sa.monitor import Monitor
from edge_sa.runtime.loop import watch
from tests.firmware_bridge.support import learn_bundle

# Seconds since the autopilot's boot.
FIRST_FAULT_S = 168.0
FIRST_JUMP_S = {"rover": 172.09, "copter": 178.21}
MOTOR_FAULT_S, CRASH_S = 238.06, 243.91


@pytest.fixture(scope="module")
def bundle_of(public_data, tmp_path_factory):
    bundles = {}

    def bundle_of(vehicle):
        if vehicle not in bundles:
            laps = public_data / "ardupilot" / f"{vehicle}-laps.tlog"
            bundles[vehicle] = Bundle.open(learn_bundle(laps, tmp_path_factory.mktemp(vehicle)))
        return bundles[vehicle]

    return bundle_of


@pytest.fixture
def play(bundle_of, public_data, connect, terminal, clock):
    def play(vehicle, log):
        """Return the verdicts, and the time and words of each critical text that came back."""
        bundle = bundle_of(vehicle)
        manifest, tick_s = bundle.manifest, bundle.manifest.tick_s
        learned = {"channels": manifest.channels, "modes": manifest.modes}
        link = connect(terminal.port, "mavlink", origin=manifest.odometry.geo_origin, **learned)
        messages = Scanner().feed(
            (public_data / "ardupilot" / f"{vehicle}-{log}.tlog").read_bytes()
        )
        arrival = LogClock()

        def ticks():
            for tick, batch in groupby(
                messages, lambda m: ceil((arrival.advance(m) or 48) / tick_s)
            ):
                clock.now = tick * tick_s
                terminal.deliver(link, b"".join(message.get_msgbuf() for message in batch))
                yield clock.now, link.receive()

        verdicts, texts, scanner = [], [], Scanner()
        for verdict in watch(Monitor(bundle), ticks()):
            link.send(verdict)
            verdicts.append(verdict)
            for message in scanner.feed(terminal.read()):
                if message.get_type() == "STATUSTEXT" and message.severity == 2:
                    texts.append((verdict.t, message.text))
        return verdicts, texts

    return play


def alarms(verdicts, start, end):
    return [(v.t, v.cause) for v in verdicts if v.state == "alarm" and start <= v.t < end]


@pytest.mark.parametrize("vehicle", ["rover", "copter"])
def test_the_first_gps_jump_is_named_and_nothing_comes_before_the_fault(play, vehicle):
    verdicts, texts = play(vehicle, "faults")
    jump = FIRST_JUMP_S[vehicle]
    assert alarms(verdicts, 0, FIRST_FAULT_S) == []
    states = [v.state for v in verdicts if v.t < FIRST_FAULT_S]
    assert states.count("normal") > 0.9 * len(states)
    assert "position_jump" in [cause for _, cause in alarms(verdicts, jump, jump + 3)]
    assert any(jump <= t < jump + 5 and "position_jump" in text for t, text in texts)


def test_the_motor_fault_is_reported_before_the_copter_hits_the_ground(play):
    verdicts, texts = play("copter", "faults")
    assert alarms(verdicts, MOTOR_FAULT_S - 10, MOTOR_FAULT_S) == []
    assert any(MOTOR_FAULT_S <= t < CRASH_S for t, _ in texts)


def test_a_weak_throttle_that_the_autopilot_misses_is_reported(play):
    _, texts = play("rover", "throttle")
    assert FIRST_FAULT_S <= texts[0][0] < FIRST_FAULT_S + 10
