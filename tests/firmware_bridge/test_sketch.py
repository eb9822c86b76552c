"""The example sketch on a simulated ATmega328P, in lock step with the link."""

import math
import shutil
import subprocess

import pytest

from edge_sa.values import Engagement, Odometry
from tests.firmware_bridge.board import BRAKE, LAMP, RELEASE, SELF_DRIVE, STOP, Board, build
from tests.firmware_bridge.support import ROOT, with_causes

STEP_S = 0.05
FIRST_RELEASE = "fe7f09e"


class Cart:
    def __init__(self, board, terminal, link, clock):
        self.board, self._terminal, self.link, self._clock = board, terminal, link, clock
        self.latest, self.recorded = {}, False

    def run(self, seconds, *status, lost=()):
        """Drive on, with the monitor repeating one verdict, or silent if there is none."""
        for _ in range(round(seconds / STEP_S)):
            self._clock.now += STEP_S
            sent = self.board.run(self.board.t + STEP_S, self._terminal.read())
            self._terminal.deliver(self.link, sent)
            self.latest.update({type(reading): reading for reading in self.link.receive()})
            if status:
                self.link.send(with_causes(*status, lost=lost))
            if self.recorded:
                self.link.announce_recording()
        return self.board.high(BRAKE), self.latest[Engagement].engaged

    def press(self, *status):
        self.board.switch(RELEASE, True)
        self.run(0.1, *status)
        self.board.switch(RELEASE, False)


DRIVING, BRAKING, STANDING_BY = (False, True), (True, False), (False, False)


@pytest.fixture
def park(terminal, connect, clock):
    def park(firmware):
        cart = Cart(Board(firmware), terminal, connect(terminal.port), clock)
        assert cart.run(0.3, "standby") == STANDING_BY
        return cart

    return park


def set_off(cart):
    cart.board.switch(SELF_DRIVE, True)
    cart.board.wheels(1.5, 2.0)
    assert cart.run(0.3, "normal") == DRIVING
    return cart


@pytest.fixture
def cart(park, firmware):
    return set_off(park(firmware))


def test_wheel_odometry_follows_the_arc(cart):
    cart.run(7.7, "normal")
    cart.board.wheels(0, 0)
    cart.run(0.3, "normal")
    radius, yaw = 3.5, 4.0
    odometry = cart.latest[Odometry]
    assert odometry.yaw == pytest.approx(yaw - math.tau, abs=0.02)
    expected = radius * math.sin(yaw), radius * (1 - math.cos(yaw))
    assert (odometry.x, odometry.y) == pytest.approx(expected, abs=0.08)
    assert cart.link.problems == []


def test_only_chosen_alarms_brake(cart):
    assert cart.run(0.3, "warning", "speed") == DRIVING
    assert cart.run(0.3, "alarm", "camera_fault") == DRIVING
    assert cart.board.high(LAMP)
    assert cart.run(0.3, "alarm", "off_route") == BRAKING


def test_a_braking_cause_behind_another_brakes(cart):
    assert cart.run(0.3, "alarm", "camera_fault", "channel:drive") == DRIVING
    assert cart.run(0.3, "alarm", "camera_fault", "wrong_way") == BRAKING


def test_a_lost_sensor_brakes_if_it_leaves_the_motion_unwatched(cart):
    assert cart.run(0.3, "warning", "sensor_lost", lost=("camera", "heading")) == DRIVING
    assert cart.run(0.3, "warning", "sensor_lost", lost=("odometry",)) == BRAKING


@pytest.mark.parametrize("wheels", [(0, 0), (0, 2), (2, 0)])
def test_a_cart_with_dead_wheel_sensors_is_watched_and_then_braked(park, firmware, wheels):
    cart = park(firmware)
    cart.board.wheels(*wheels)
    cart.board.switch(SELF_DRIVE, True)
    assert cart.run(0.1, "starting") == DRIVING
    assert cart.run(2.6, "normal") == DRIVING
    assert cart.run(0.5, "normal") == BRAKING
    cart.press("standby")
    assert cart.run(0.3, "normal") == DRIVING
    assert cart.run(0.3, "alarm", "scene") == BRAKING


def test_the_button_releases_the_brake_and_the_standing_cart_is_no_alarm(cart):
    assert cart.run(0.3, "alarm", "wrong_way") == BRAKING
    cart.board.wheels(0, 0)
    cart.board.switch(STOP, True)
    assert cart.run(2, "standby") == BRAKING
    cart.press("standby")
    assert cart.run(4, "standby") == STANDING_BY
    cart.board.switch(STOP, False)
    assert cart.run(1, "starting") == DRIVING
    cart.board.wheels(1, 1)
    assert cart.run(3, "normal") == DRIVING


def test_an_acknowledged_alarm_does_not_brake_again_but_a_new_one_does(cart):
    cart.run(0.3, "alarm", "off_route")
    cart.board.wheels(0, 0)
    cart.run(0.3, "alarm", "off_route")
    cart.board.switch(RELEASE, True)
    cart.run(0.2, "alarm", "off_route")
    cart.board.wheels(1, 1)
    assert cart.run(0.5, "alarm", "off_route") == DRIVING
    assert cart.run(0.5, "alarm", "off_route", "wrong_way") == BRAKING


def test_a_planned_stop_is_standby(cart):
    cart.board.switch(STOP, True)
    cart.board.wheels(0, 0)
    assert cart.run(0.1, "normal") == STANDING_BY
    assert cart.run(0.3, "alarm", "speed") == STANDING_BY


def test_silence_brakes_until_the_monitor_is_back_and_the_button_is_pressed(cart):
    assert cart.run(0.9) == DRIVING
    assert cart.run(0.3) == BRAKING
    cart.press()
    assert cart.run(0.2) == BRAKING
    assert cart.run(0.3, "standby") == BRAKING
    cart.press("standby")
    assert cart.run(0.3, "normal") == DRIVING


def test_a_person_at_the_wheel_is_never_braked(cart):
    assert cart.run(0.3, "no_data") == BRAKING
    cart.board.switch(SELF_DRIVE, False)
    assert cart.run(0.3, "alarm", "speed") == STANDING_BY
    assert cart.run(1.5) == STANDING_BY


@pytest.mark.parametrize("self_driving", [True, False])
def test_a_recorded_cart_is_engaged_while_it_rolls_whoever_drives(park, firmware, self_driving):
    cart = park(firmware)
    cart.recorded = True
    assert cart.run(1.5) == STANDING_BY
    cart.board.switch(SELF_DRIVE, self_driving)
    assert cart.run(0.5) == STANDING_BY
    cart.board.wheels(1, 1)
    assert cart.run(2) == DRIVING
    cart.recorded = False
    assert cart.run(1.2) == (BRAKING if self_driving else STANDING_BY)


def test_the_first_releases_firmware_still_drives_and_brakes(park, tmp_path):
    archive = tmp_path / "c.tar"
    command = ["git", "archive", "-o", archive, f"{FIRST_RELEASE}:firmware_bridge/c"]
    if not shutil.which("git") or subprocess.run(command, cwd=ROOT).returncode:
        pytest.skip("needs the project's history")
    subprocess.run(["tar", "xf", archive], cwd=tmp_path, check=True)
    cart = set_off(park(build(tmp_path, tmp_path)))
    assert cart.run(1.5, "warning", "sensor_lost", lost=("camera",)) == DRIVING
    assert cart.run(0.3, "alarm", "wrong_way", "camera_fault") == BRAKING
    cart.run(0.2, "standby")
    cart.press("standby")
    assert cart.run(0.3, "normal") == DRIVING
    cart.recorded = True
    assert cart.run(1.2) == BRAKING


def test_a_test_alert_lights_the_lamp_and_nothing_else(cart):
    cart.link.send_test_alert()
    assert cart.run(0.3, "normal") == DRIVING
    assert cart.board.high(LAMP)
