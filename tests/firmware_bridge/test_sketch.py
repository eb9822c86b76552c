"""The example sketch on a simulated ATmega328P, in lock step with the link."""

import math

import pytest

from edge_sa.values import Engagement, Odometry
from tests.firmware_bridge.board import BRAKE, LAMP, RELEASE, SELF_DRIVE, STOP, Board
from tests.firmware_bridge.support import verdict

STEP_S = 0.05


class Cart:
    def __init__(self, board, terminal, link, clock):
        self.board, self._terminal, self.link, self._clock = board, terminal, link, clock
        self.latest = {}

    def run(self, seconds, *status):
        """Drive on, with the monitor repeating one verdict, or silent if there is none."""
        for _ in range(round(seconds / STEP_S)):
            self._clock.now += STEP_S
            sent = self.board.run(self.board.t + STEP_S, self._terminal.read())
            self._terminal.deliver(self.link, sent)
            self.latest.update({type(reading): reading for reading in self.link.receive()})
            if status:
                self.link.send(verdict(*status))
        return self.board.high(BRAKE), self.latest[Engagement].engaged

    def press(self, *status):
        self.board.switch(RELEASE, True)
        self.run(0.1, *status)
        self.board.switch(RELEASE, False)


DRIVING, BRAKING, STANDING_BY = (False, True), (True, False), (False, False)


@pytest.fixture
def cart(firmware, terminal, connect, clock):
    cart = Cart(Board(firmware), terminal, connect(terminal.port), clock)
    assert cart.run(0.3, "standby") == STANDING_BY
    cart.board.switch(SELF_DRIVE, True)
    cart.board.wheels(1.5, 2.0)
    assert cart.run(0.3, "normal") == DRIVING
    return cart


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


def test_the_button_releases_the_brake_and_the_standing_cart_is_no_alarm(cart):
    assert cart.run(0.3, "alarm", "wrong_way") == BRAKING
    cart.board.wheels(0, 0)
    assert cart.run(2, "standby") == BRAKING
    cart.press("standby")
    assert cart.run(2, "standby") == STANDING_BY
    cart.board.wheels(1, 1)
    assert cart.run(0.3, "normal") == DRIVING


def test_an_acknowledged_alarm_does_not_brake_again_but_a_new_one_does(cart):
    cart.run(0.3, "alarm", "off_route")
    cart.board.wheels(0, 0)
    cart.run(0.3, "alarm", "off_route")
    cart.board.switch(RELEASE, True)
    cart.run(0.2, "alarm", "off_route")
    cart.board.wheels(1, 1)
    assert cart.run(0.5, "alarm", "off_route") == DRIVING
    assert cart.run(0.5, "alarm", "wrong_way") == BRAKING


def test_a_planned_stop_is_standby(cart):
    cart.board.switch(STOP, True)
    cart.board.wheels(0, 0)
    assert cart.run(0.1, "normal") == STANDING_BY
    assert cart.run(0.3, "alarm", "speed") == STANDING_BY
    cart.board.switch(STOP, False)
    assert cart.run(0.3, "standby") == STANDING_BY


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


def test_a_test_alert_lights_the_lamp_and_nothing_else(cart):
    cart.link.send_test_alert()
    assert cart.run(0.3, "normal") == DRIVING
    assert cart.board.high(LAMP)
