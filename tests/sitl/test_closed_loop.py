"""The monitor and its actions against ArduCopter, ArduRover and PX4 in simulation."""

from math import dist

import pytest

from edge_sa.firmware_bridge.mavlink.packets import mav
from edge_sa.firmware_bridge.mavlink.reports import TEXT_S
from tests.sitl.pilot import DETOUR, LAP

pytestmark = pytest.mark.realtime

HOLDS = {"copter": "BRAKE", "rover": "HOLD", "px4": "HOLD"}
RETURN = {"any": "return"}


def states_since(pilot, t):
    return {verdict.state for verdict in pilot.verdicts if verdict.t >= t}


@pytest.mark.parametrize("kind", ["copter", "px4"])
def test_a_mission_is_left_alone_and_so_is_a_false_alarm_at_touchdown(start, kind):
    pilot = start(kind)
    pilot.until(lambda: pilot.height > 15)
    pilot.until(lambda: pilot.height < 0.5, 300)
    pilot.forced = "alarm", "channel:imu"
    pilot.until(lambda: not pilot.vehicle.armed, 10)
    assert pilot.commands == []
    assert "hold withheld: already landing" in pilot.texts


@pytest.mark.parametrize("kind", ["copter", "rover", "px4"])
def test_a_detour_after_an_ordinary_launch_is_stopped_once_and_can_be_resumed(start, kind):
    pilot = start(kind, DETOUR, {"any": "hold"})
    pilot.reach(DETOUR[0])
    pilot.hear(f"hold: now in {HOLDS[kind]}")
    stopped_at = pilot.now
    pilot.wait(10)
    assert pilot.travel(5) < 1
    assert "standby" not in states_since(pilot, stopped_at)
    pilot.select(pilot.mission_mode)
    pilot.hear("hold withheld: pilot took over")
    assert pilot.travel(20) > 20
    assert len(pilot.commands) == 1


def test_hold_becomes_land_when_a_motor_fails_in_the_hover(start):
    pilot = start("copter", DETOUR)
    pilot.hear("hold: now in BRAKE", 60)
    pilot.wait(15)
    assert pilot.vehicle.mode == "BRAKE"
    pilot.weaken_motor(0.7)
    pilot.hear("land: now in LAND", 10)
    pilot.until(lambda: not pilot.vehicle.armed)


def test_a_motor_that_fails_on_the_way_home_is_seen_and_landed(start):
    pilot = start("copter")
    pilot.reach(LAP[1])
    pilot.set("RTL_SPEED", 300)
    pilot.select("RTL")
    pilot.wait(12)
    assert (pilot.vehicle.mode, pilot.commands) == ("RTL", [])
    pilot.weaken_motor(0.7)
    pilot.hear("land: now in LAND", 10)
    pilot.wait(TEXT_S + 1)
    assert any("channel:outputs" in text for text in pilot.texts)


@pytest.mark.parametrize(
    ("kind", "mode", "reason"),
    [
        ("copter", "LOITER", "manual mode LOITER"),
        ("copter", "AUTO", "pilot took over"),
        ("rover", "AUTO", "pilot took over"),
        ("px4", "MISSION", ""),  # which may itself hand over to the sticks, in POSCTL
    ],
)
def test_a_pilot_on_the_sticks_keeps_the_vehicle(start, kind, mode, reason):
    pilot = start(kind)
    pilot.reach(LAP[0])
    pilot.select(mode)
    pilot.steer(roll=0.8)
    pilot.wait(0.6)
    pilot.forced = "alarm", "channel:attitude"
    pilot.hear(f"hold withheld: {reason}")
    assert pilot.travel(5) > 5
    assert pilot.vehicle.mode in (mode, "POSCTL")
    assert pilot.commands == []


def test_px4s_pilot_is_not_crossed_between_two_heartbeats(start):
    pilot = start("px4")
    pilot.reach(LAP[0])
    pilot.forced = "warning", "scene"
    heard_at = pilot.vehicle.heard_at
    pilot.until(lambda: pilot.vehicle.heard_at > heard_at)
    pilot.command(mav.MAV_CMD_DO_SET_MODE, 1, 3)
    pilot.wait(0.6)
    pilot.forced = "alarm", "scene"
    pilot.hear("hold withheld: manual mode POSCTL")
    assert pilot.commands == []


@pytest.mark.parametrize(
    ("finished", "reason"), [(False, "already in HOLD"), (True, "vehicle is standing")]
)
def test_a_standing_rover_whose_gps_drifts_is_not_sent_home(start, finished, reason):
    pilot = start("rover", LAP[:1], RETURN, launch=False)
    if finished:
        pilot.forced = ("normal",)  # this mission ends where the learned one doesn't
        pilot.select("AUTO")
        pilot.reach(LAP[0])
        pilot.wait(15)
        pilot.forced = ()
    place = pilot.place
    pilot.drift_gps(0.5, 24)
    pilot.forced = "alarm", "off_route"
    pilot.hear(f"return withheld: {reason}")
    pilot.wait(5)
    assert pilot.commands == []
    assert pilot.place == pytest.approx(place, abs=0.5)


@pytest.mark.parametrize(
    ("kind", "rules", "outcome"),
    [("rover", RETURN, "HOLD"), ("copter", {"position_jump": "land"}, "LAND")],
)
def test_a_gps_jump_ends_the_journey(start, kind, rules, outcome):
    pilot = start(kind, rules=rules)
    pilot.reach(LAP[1])
    pilot.shift_gps(33)
    pilot.until(lambda: pilot.vehicle.mode == outcome, 30)
    pilot.wait(40)
    assert any("channel:gps" in text for text in pilot.texts)
    assert pilot.vehicle.mode == outcome
    assert pilot.travel(5) < 0.5


def test_px4_with_a_stuck_gps_is_not_left_to_fly_away_in_hold(start):
    pilot = start("px4")
    pilot.reach(LAP[0])
    pilot.wait(5)
    failed_at, place = pilot.now, pilot.place
    pilot.fail_gps("stuck")
    pilot.until(lambda: pilot.vehicle.mode == "LAND" or pilot.vehicle.in_failsafe, 30)
    pilot.until(lambda: pilot.height < 0.5)
    assert "standby" not in states_since(pilot, failed_at)
    assert dist(pilot.place, place) < 150  # against over 250 m in HOLD


@pytest.mark.parametrize("kind", ["copter", "px4"])
def test_a_lost_gps_is_reported_and_the_failsafe_is_left_to_land(start, kind):
    pilot = start(kind, rules={"scene": "return"})
    pilot.reach(LAP[0])
    pilot.fail_gps("off")
    pilot.until(lambda: pilot.vehicle.in_failsafe, 30)
    pilot.wait(2)
    since = pilot.now
    pilot.wait(10)
    assert states_since(pilot, since) == {"no_data"}
    assert any(" lost " in text and "odometry" in text for text in pilot.texts)
    pilot.forced = "alarm", "scene"
    pilot.hear("return withheld: ")
    assert pilot.commands == []
