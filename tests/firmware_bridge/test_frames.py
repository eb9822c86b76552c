"""The frames link against a controller."""

import logging
import math
import threading

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge_sa.firmware_bridge import messages
from edge_sa.firmware_bridge.controller import Controller
from edge_sa.firmware_bridge.framing import frame
from edge_sa.firmware_bridge.link import MAX_ERRORS
from edge_sa.firmware_bridge.messages import Kind
from edge_sa.values import Advice, Channels, Engagement, Odometry
from tests.firmware_bridge.support import PATIENCE_S, vectors, verdict, wait_for, with_causes

GROUPS = {"battery": ("volts",), "drive": ("speed", "steering")}
HELLO = vectors()["hello"]


def odometry(t, x=0.0, y=0.0, **fields):
    return messages.encode_odometry(Odometry(t, x, y, **fields))


def test_readings_come_in_and_every_verdict_goes_out(keep, connect, clock):
    controller, woken = keep(Controller(GROUPS)), threading.Semaphore(0)
    link = connect(controller.port, channels=GROUPS, on_odometry=woken.release)
    for tick in range(40):
        t = clock.now = 50 + tick / 10
        controller.send(Engagement(t, tick > 5))
        controller.send(Channels(t, "drive", GROUPS["drive"], (2.5, tick)))
        controller.send(Odometry(t, 500_000.01, 9_000_000.02 + tick))
        assert woken.acquire(timeout=PATIENCE_S)
        readings = {type(reading): reading for reading in link.receive()}
        assert readings[Engagement][:2] == (pytest.approx(t, abs=1e-9), tick > 5)
        assert readings[Channels][1:] == ("drive", GROUPS["drive"], (2.5, tick))
        assert readings[Odometry][:3] == pytest.approx(
            (t, 500_000.01, 9_000_000.02 + tick), abs=1e-6
        )
        link.send(verdict("alarm", "channel:drive", health=("stale:channel:battery",)))
        (report,) = controller.poll(PATIENCE_S)
        assert report[:5] == (tick, "alarm", 0.25, "channel:drive", ("stale:channel:battery",))
    assert link.problems == []


@pytest.mark.parametrize("asked", [True, False])
def test_advice_goes_out_by_name_only_if_asked_for_and_soon_goes_stale(keep, connect, clock, asked):
    controller = keep(Controller(GROUPS, clock))
    actions = "drive:steering", "drive:speed"
    link = connect(controller.port, settings={"advice": asked}, actions=actions)
    controller.send(Odometry(1, 0, 0))
    wait_for(link.receive)

    def heard(advice):
        link.send(verdict()._replace(advice=advice))
        assert controller.poll(PATIENCE_S)
        return controller.advice()

    go, values = Advice(False, 0.5, (-0.25, 3.0)), {"drive:steering": -0.25, "drive:speed": 3}
    for stop in (Advice.to_stop(2), None, Advice(False, 1, (0.0, math.inf))):
        assert heard(go) == (values if asked else {})
        assert controller.confidence == 0.5 * asked
        assert heard(stop) == {}
    heard(go)
    clock.now += 0.5
    assert controller.advice() == {}


def test_advice_for_a_channel_that_the_controller_lacks_is_a_stop(connect, terminal, clock):
    link = connect(terminal.port, settings={"advice": True}, actions=["drive:speed", "drive:gear"])
    terminal.deliver(link, HELLO + messages.encode_group(0, "drive", GROUPS["drive"]))
    clock.now += 4
    link.send(verdict()._replace(advice=Advice(False, 1, (1, 2))))
    assert terminal.read().endswith(vectors()["stop"])
    assert link.problems == ["the controller has no channel drive:gear, so all advice is to stop"]


def test_nothing_passes_either_way_before_the_hello(connect, terminal):
    link = connect(terminal.port)
    terminal.deliver(link, b"\xff\x00Optiboot\r\n\x14\x10" + odometry(1))
    link.send(verdict())
    link.repeat()
    link.send_test_alert()
    link.announce_recording()
    assert (link.receive(), terminal.read()) == ([], b"")
    terminal.deliver(link, b"more noise" + HELLO + odometry(2, 7))
    assert [reading.x for reading in link.receive()] == [7]
    assert terminal.read() == vectors()["welcome"]


def test_another_version_is_named_and_not_believed(connect, terminal):
    link = connect(terminal.port)
    terminal.deliver(link, messages.encode(Kind.HELLO, 2) + odometry(1))
    link.send(verdict())
    assert (link.receive(), terminal.read()) == ([], vectors()["welcome"])
    assert "frames version 2, and this program version 1" in link.problems[0]


def test_an_echo_of_our_own_bytes_is_no_controller(connect, terminal):
    link = connect(terminal.port)
    terminal.deliver(link, vectors()["welcome"] + vectors()["verdict"])
    assert (link.peer, terminal.read()) == ("", b"")


@pytest.fixture
def talk(keep, connect):
    """A controller, and a function that gives it a verdict and returns what it heard."""
    controller = keep(Controller(GROUPS))
    link = connect(controller.port)

    def tick(*status, lost=()):
        controller.send(Odometry(1, 0, 0))
        wait_for(link.receive)
        link.send(with_causes(*status, lost=lost))
        return controller.poll(PATIENCE_S)[0]

    return controller, tick


def test_the_controller_hears_every_cause_and_lost_sensor(talk):
    causes = "camera_fault", "wrong_way", "channel:battery", "channel:drive", "sensor_lost"
    report = talk[1]("alarm", *causes, lost=("heading", "channel:unknown"))
    assert (report.cause, report.causes) == ("camera_fault", causes)
    assert report.lost == ("channel", "heading")


def test_an_acknowledgement_lasts_for_its_own_alarm_only(talk, caplog):
    caplog.set_level(logging.INFO)
    controller, tick = talk
    old = tick("alarm", "speed")
    controller.acknowledge(old)
    assert tick("alarm", "speed").acknowledged
    assert "acknowledged the speed alarm" in caplog.text
    assert not tick("alarm", "wrong_way").acknowledged
    controller.acknowledge(tick("normal"))
    assert not tick("alarm", "speed").acknowledged
    controller.acknowledge(old)
    assert not tick("alarm", "speed").acknowledged


def test_an_acknowledgement_covers_no_cause_or_lost_sensor_that_comes_later(talk):
    controller, tick = talk
    blurred, both = ("alarm", "camera_fault"), ("alarm", "camera_fault", "wrong_way")
    seen = tick(*blurred)
    tick(*both)
    controller.acknowledge(seen)  # it crossed the second cause on the wire
    seen = tick(*both)
    assert not seen.acknowledged
    controller.acknowledge(seen)
    assert [tick(*s).acknowledged for s in (both, blurred, both)] == [True, True, False]
    controller.acknowledge(tick(*blurred, "sensor_lost", lost=("heading",)))
    assert tick(*blurred, "sensor_lost", lost=("heading",)).acknowledged
    assert not tick(*blurred, "sensor_lost", lost=("heading", "odometry")).acknowledged


def test_an_error_in_reception_costs_only_that_input_and_a_lasting_one_is_raised(
    connect, terminal, monkeypatch
):
    link, decode = connect(terminal.port), messages.decode_odometry
    errors = threading.Semaphore(0)

    def decode_or_fail(message, *rest):
        if (found := decode(message, *rest)).x < 0:
            errors.release()
            raise ValueError("odd")
        return found

    def fail():
        terminal.write(odometry(1, -1))
        assert errors.acquire(timeout=PATIENCE_S)

    monkeypatch.setattr(messages, "decode_odometry", decode_or_fail)
    terminal.deliver(link, HELLO)
    for x in range(2 * MAX_ERRORS):
        fail()
        terminal.deliver(link, odometry(1, x))
        assert [reading.x for reading in link.receive()] == [x]
    assert link.problems == ["input was dropped on an error: ValueError('odd')"]
    for _ in range(MAX_ERRORS):
        fail()
    with pytest.raises(ConnectionError, match="reception has ended"):
        wait_for(link.receive)


def test_channels_are_matched_to_the_bundle_by_name(connect, terminal, clock):
    link = connect(terminal.port, channels={**GROUPS, "imu": ("ax",), "motor": ("amps",)})
    offered = {
        "drive": ("steering", "extra", "speed"),
        "battery": ("percent",),
        "cabin": ("celsius",),
        "motor": ("amps",),
    }
    described = b"".join(messages.encode_group(i, *item) for i, item in enumerate(offered.items()))
    values = [(1, 2, 3), (4,), (5,), (6, 7)]
    sent = b"".join(messages.encode_channels(1, i, row) for i, row in enumerate(values))
    terminal.deliver(link, HELLO + described + sent)
    clock.now += 4
    terminal.deliver(link, HELLO)
    assert [reading[1:] for reading in link.receive()] == [("drive", GROUPS["drive"], (3, 1))]
    names, count, missing = sorted(link.problems, reverse=True)
    assert "battery has percent, but the bundle was learned with volts" in names
    assert "names 1 channels in the group motor, but sends 2" in count
    assert "group imu, but the controller offers battery, cabin, drive, motor" in missing


def test_a_reboot_restarts_the_clock_and_shows_as_a_reset(connect, terminal, clock):
    link = connect(terminal.port)
    terminal.deliver(link, HELLO + odometry(900))
    clock.now += 2
    terminal.deliver(link, odometry(900)[:20] + b"\xf0boot" + HELLO + odometry(0.1))
    before, after = link.receive()
    assert (before.t, after.t) == pytest.approx((1000, 1002))
    assert before.resets != after.resets


@pytest.mark.parametrize("body_frame", [False, True])
def test_velocities_along_the_wrong_axes_are_reported(connect, terminal, clock, body_frame):
    link = connect(terminal.port)
    terminal.deliver(link, HELLO)
    for tick in range(150):
        clock.now += 0.1
        angle = tick / 50
        vx, vy = (2, 0) if body_frame else (-2 * math.sin(angle), 2 * math.cos(angle))
        x, y = 10 * math.cos(angle), 10 * math.sin(angle)
        terminal.deliver(link, odometry(tick / 10, x, y, vx=vx, vy=vy))
    wait_for(lambda: len(link.problems) == body_frame)
    assert all("velocities disagree" in problem for problem in link.problems)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.lists(st.tuples(st.sampled_from([*Kind, 0, 0x7F]), st.binary(max_size=60)), max_size=8))
def test_no_well_framed_nonsense_stops_the_link(fuzzed, parts):
    terminal, link = fuzzed
    nonsense = b"".join(frame(bytes([kind]) + rest) for kind, rest in parts)
    terminal.deliver(link, nonsense + HELLO + odometry(1, 42))
    link.send(verdict("alarm", "channel:drive"))
    assert link.receive()[-1].x == 42
    terminal.read()


@pytest.fixture
def fuzzed(connect, terminal):
    return terminal, connect(terminal.port, channels=GROUPS)
