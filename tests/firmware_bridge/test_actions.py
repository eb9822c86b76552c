"""When the monitor commands a mode, and when it must not."""

import pytest
from pymavlink.dialects.v20 import common as mav

from edge_sa.firmware_bridge import LinkSettings
from tests.firmware_bridge.autopilot import joystick, landed, local, radio, throttle

BRAKE, LOITER, RTL, LAND, AUTO = 17, 5, 6, 9, 3
GUIDED = ROVER_HOLD = 4
ROVER_AUTO, ROVER_RTL = 10, 11
PX4_POSITION = 3 << 16
PX4_TAKEOFF, PX4_HOLD, PX4_MISSION, PX4_RETURN, PX4_LAND, PX4_DESCEND = (
    4 << 16 | sub << 24 for sub in (2, 3, 4, 5, 6, 20)
)
TICK = 0.125
OFF_MISSION = {"health": ("health_only",)}
MOTOR = "channel:outputs"
MANUAL = {"position_jump": "land", MOTOR: "land"}  # with `any = "hold"`, the manual's example


def table(action="hold", **causes):
    return {"settings": {"actions": {"alarm": {"any": action, **causes}}}}


def test_the_default_is_to_report_only(fly):
    autopilot, _ = fly()
    autopilot.run(5, "alarm", "off_route")
    assert autopilot.mode_commands() == []


@pytest.mark.parametrize(
    ("kind", "action", "main", "sub", "shown"),
    [
        ("copter", "hold", 17, 0, 17),
        ("copter", "return", 6, 0, 6),
        ("copter", "land", 9, 0, 9),
        ("rover", "hold", 4, 0, 4),
        ("rover", "return", 11, 0, 11),
        ("rover", "land", 4, 0, 4),
        ("px4", "hold", 4, 3, 0x03040000),
        ("px4", "return", 4, 5, 0x05040000),
        ("px4", "land", 4, 6, 0x06040000),
        ("px4 rover", "land", 4, 3, 0x03040000),
    ],
)
def test_each_vehicle_gets_its_own_mode_once(fly, kind, action, main, sub, shown):
    autopilot, _ = fly(kind, **table(action))
    autopilot.run(TICK, "alarm", "off_route")
    (order,) = autopilot.take("COMMAND_LONG", 176)
    assert (order.target_system, order.param1, order.param2, order.param3) == (11, 1, main, sub)
    autopilot.mode = shown
    autopilot.run(5, "alarm", "speed")
    assert autopilot.mode_commands() == []
    assert any(text.startswith(f"{action}: now in") for text in autopilot.texts())


@pytest.mark.parametrize("kind", ["submarine", "generic"])
def test_an_unknown_vehicle_is_refused(fly, kind):
    autopilot, link = fly(kind, **table())
    autopilot.run(5, "alarm", "speed")
    assert autopilot.mode_commands() == []
    assert autopilot.texts().count("hold withheld: unknown vehicle") == 1
    assert "actions will be refused" in link.problems[0]


@pytest.mark.parametrize(
    ("cause", "modes"),
    [("speed", []), ("channel:imu", [LAND]), ("channel:outputs", [RTL]), ("scene", [BRAKE])],
)
def test_the_most_specific_rule_wins(fly, cause, modes):
    autopilot, _ = fly(**table(speed="report", channel="return", **{"channel:imu": "land"}))
    autopilot.run(TICK, "warning", cause)
    autopilot.run(TICK, "alarm", cause)
    assert [order[0] for order in autopilot.mode_commands()] == modes


@pytest.mark.parametrize(("rules", "modes"), [({}, []), ({"position_jump": "land"}, [LAND])])
def test_a_gps_fault_doubts_the_position_and_follows_the_rule_for_a_jump(fly, rules, modes):
    autopilot, _ = fly(**table("hold", **rules))
    autopilot.run(TICK, "alarm", "channel:gps")
    assert autopilot.modes_asked() == modes


def test_retries_are_bounded_and_each_fallback_is_tried(fly):
    autopilot, _ = fly(**table())
    autopilot.run(30, "alarm", "speed")
    expected = [(mode, 0, attempt) for mode in (BRAKE, LOITER, LAND) for attempt in range(3)]
    assert autopilot.mode_commands() == expected
    assert "hold: failed" in autopilot.texts()


@pytest.mark.parametrize(
    ("kind", "result", "modes"),
    [
        ("copter", mav.MAV_RESULT_FAILED, [RTL, BRAKE]),
        ("px4", mav.MAV_RESULT_TEMPORARILY_REJECTED, [PX4_RETURN, PX4_HOLD]),
    ],
)
def test_a_refusal_goes_straight_to_the_fallback(fly, kind, result, modes):
    autopilot, _ = fly(kind, **table("return"))
    autopilot.run(TICK, "alarm", "speed")
    autopilot.answer(176, result)
    autopilot.run(TICK, "alarm", "speed")
    assert autopilot.modes_asked() == modes


def test_accepted_is_not_done_until_the_heartbeat_shows_it(fly):
    autopilot, _ = fly(**table())
    autopilot.run(TICK, "alarm", "speed")
    autopilot.answer(176, 0)
    autopilot.run(1, "alarm", "speed")
    assert autopilot.mode_commands() == [(BRAKE, 0, 0), (BRAKE, 0, 1)]


def test_nothing_is_repeated_without_a_heartbeat_to_show_the_mode(fly):
    autopilot, _ = fly(**table())
    autopilot.run(10, "alarm", "speed", beating=False)
    assert autopilot.mode_commands() == [(BRAKE, 0, 0)]
    assert autopilot.withheld() == ["hold withheld: autopilot is silent"]


def test_the_pilots_mode_change_stops_a_command_in_progress(fly):
    autopilot, _ = fly(**table())
    autopilot.run(TICK, "alarm", "speed")
    autopilot.mode = 0
    autopilot.run(10, "alarm", "speed")
    assert autopilot.mode_commands() == [(BRAKE, 0, 0)]
    assert autopilot.withheld() == ["hold withheld: manual mode STABILIZE"]


@pytest.mark.parametrize(
    ("causes", "modes"),
    [
        (["channel:attitude", MOTOR], [LAND]),
        (["camera_fault"], []),
        (["camera_fault", "wrong_way"], [BRAKE]),
        (["speed", "off_route"], [RTL]),
        ([MOTOR, "off_route", "speed"], [LAND]),
    ],
)
def test_the_most_severe_action_of_all_causes_wins(fly, causes, modes):
    autopilot, _ = fly(**table(camera_fault="report", off_route="return", **MANUAL))
    autopilot.run(TICK, "alarm", causes[0], also=causes[1:])
    assert autopilot.modes_asked() == modes


@pytest.mark.parametrize("state", ["warning", "alarm", "no_data"])
def test_a_worse_state_hides_no_rule_for_a_warning(fly, state):
    rules = {"warning": {"sensor_lost": "land"}, "alarm": {"any": "report"}}
    autopilot, _ = fly(settings={"actions": rules})
    autopilot.run(TICK, state, "scene", also=["sensor_lost"])
    assert autopilot.modes_asked() == [LAND]


@pytest.mark.parametrize(
    ("kind", "hold", "back", "land"),
    [("copter", BRAKE, RTL, LAND), ("px4", PX4_HOLD, PX4_RETURN, PX4_LAND)],
)
def test_actions_escalate_in_our_own_modes_and_never_relent(fly, kind, hold, back, land):
    autopilot, _ = fly(kind, **table(**{"channel:imu": "return", MOTOR: "land"}))
    hovering = {"saying": [landed("IN_AIR"), local(1000)], **OFF_MISSION}
    autopilot.run(TICK, "alarm", "speed")
    for mode, cause in ((hold, "channel:imu"), (back, MOTOR)):
        autopilot.enter(mode)
        autopilot.run(20, "normal", **hovering)
        autopilot.run(2, "alarm", "camera_fault", **hovering)
        autopilot.run(TICK, "alarm", cause, **hovering)
    autopilot.enter(land)
    autopilot.run(5, "alarm", "channel:imu", **hovering)
    assert autopilot.modes_asked() == [hold, back, land]
    told = [text.partition(": now in")[0] for text in autopilot.texts() if ": " in text]
    assert told == ["hold", "return", "land"]


@pytest.mark.parametrize(
    ("also", "score", "modes"), [([MOTOR], 1.2, [LAND]), ([MOTOR], 0.7, []), ([], 1.2, [])]
)
def test_a_lost_position_hides_no_rule_for_another_sensors_alarm(fly, also, score, modes):
    autopilot, _ = fly(**table("land"))
    autopilot.run(TICK, "no_data", "sensor_lost", also=also, score=score, lost=("odometry",))
    assert autopilot.modes_asked() == modes


def test_a_mere_warning_beside_an_alarm_does_not_set_off_its_alarm_rule(fly):
    autopilot, _ = fly(**table(**MANUAL))
    autopilot.run(TICK, "alarm", "turning", also=[MOTOR], warnings=(MOTOR,))
    assert autopilot.modes_asked() == [BRAKE]


@pytest.mark.parametrize(("rule", "modes"), [("report", []), ("hold", [BRAKE])])
def test_a_lowered_cause_gets_its_own_warning_rule_alone(fly, rule, modes):
    actions = {"alarm": {"any": "land"}, "warning": {"any": "land", "speed": rule}}
    autopilot, _ = fly(settings={"actions": actions})
    autopilot.run(TICK, "warning", "speed", warnings=("speed",))
    assert autopilot.modes_asked() == modes


def test_an_alarm_rule_for_a_lost_sensor_holds_when_there_is_no_data():
    settings = LinkSettings(actions={"alarm": {"sensor_lost": "land", "any": "hold"}})
    actions = [settings.action_for(state, "sensor_lost") for state in ("warning", "no_data")]
    assert actions == ["report", "land"]


def test_the_landing_that_we_asked_for_is_not_told_as_withheld(fly):
    autopilot, _ = fly("px4", **table("land"))
    autopilot.run(TICK, "alarm", MOTOR)
    autopilot.run(TICK, "alarm", MOTOR, saying=[landed("LANDING")])
    autopilot.enter(PX4_LAND)
    autopilot.run(3, "alarm", MOTOR)
    assert [text for text in autopilot.texts() if ": " in text] == ["land: now in LAND"]


def test_a_worse_cause_does_not_wait_for_the_first_command(fly):
    autopilot, _ = fly(**table(**MANUAL))
    autopilot.run(TICK, "alarm", "speed")
    autopilot.run(TICK, "alarm", "speed", also=[MOTOR])
    autopilot.enter(BRAKE)
    autopilot.run(TICK, "alarm", "speed")
    autopilot.enter(LAND)
    autopilot.run(3, "alarm", MOTOR)
    assert autopilot.modes_asked() == [BRAKE, LAND]
    told = [text for text in autopilot.texts() if ": " in text]
    assert told == ["hold: now in BRAKE", "land: now in LAND"]


@pytest.mark.parametrize(
    ("kind", "mode", "reason"),
    [
        ("copter", LOITER, "manual mode LOITER"),
        ("copter", 16, "manual mode POSHOLD"),
        ("copter", LAND, "already in LAND"),
        ("rover", 0, "manual mode MANUAL"),
        ("rover", ROVER_HOLD, "already in HOLD"),
        ("px4", PX4_POSITION, "manual mode POSCTL"),
    ],
)
@pytest.mark.parametrize("action", ["hold", "return", "land"])
def test_a_learned_mode_is_no_leave_to_act(fly, kind, mode, reason, action):
    learned = ["LOITER", "POSHOLD", "LAND", "MANUAL", "HOLD", "POSCTL"]
    autopilot, _ = fly(kind, modes=learned, **table(action))
    autopilot.enter(mode)
    autopilot.run(10, "normal")
    autopilot.run(10, "alarm", "off_route")
    assert autopilot.modes_asked() == []
    assert autopilot.withheld() == [f"{action} withheld: {reason}"]


@pytest.mark.parametrize("kind", ["copter", "px4"])
@pytest.mark.parametrize(
    ("state", "reason"), [("ON_GROUND", "on the ground"), ("LANDING", "already landing")]
)
def test_nothing_is_commanded_at_touchdown_or_on_the_ground(fly, kind, state, reason):
    autopilot, _ = fly(kind, **table())
    autopilot.run(5, "alarm", "channel:imu", saying=[landed(state)])
    assert (autopilot.modes_asked(), autopilot.withheld()) == ([], [f"hold withheld: {reason}"])
    autopilot.run(TICK, "alarm", "channel:imu", saying=[landed("IN_AIR")])
    assert len(autopilot.modes_asked()) == 1


@pytest.mark.parametrize(("armed", "status"), [(False, 4), (True, mav.MAV_STATE_STANDBY)])
def test_the_heartbeat_alone_can_show_a_copter_on_the_ground(fly, armed, status):
    autopilot, _ = fly(**table())
    autopilot.armed, autopilot.status = armed, status
    autopilot.beat()
    autopilot.run(3, "alarm", "speed")
    assert autopilot.modes_asked() == []


@pytest.mark.parametrize(
    ("action", "cause", "percent", "speed", "modes", "reasons"),
    [
        ("return", "off_route", 0, 0, [], ["vehicle is standing"]),
        ("return", "off_route", 0, 1, [], ["vehicle is standing"]),  # the GPS drifts
        ("hold", "speed", 0, 1, [], ["vehicle is standing"]),
        ("hold", "speed", 40, 0, [ROVER_HOLD], []),  # the GPS is stuck, or the wheels are
        ("return", "speed", 40, 0, [ROVER_HOLD], ["vehicle is standing"]),
        ("return", "off_route", 40, 3, [ROVER_RTL], []),
        ("return", "off_route", None, 0, [], ["vehicle is standing"]),
        ("hold", "position_jump", None, 0, [ROVER_HOLD], []),
    ],
)
def test_a_standing_rover_is_left_and_a_driven_one_stopped_whatever_its_gps_says(
    fly, action, cause, percent, speed, modes, reasons
):
    autopilot, _ = fly("rover", **table(action))
    said = [local(1000, velocity=(speed, 0, 0)), *([] if percent is None else [throttle(percent)])]
    autopilot.run(TICK, "alarm", cause, saying=said)
    assert autopilot.modes_asked() == modes
    assert autopilot.withheld() == [f"{action} withheld: {reason}" for reason in reasons]


def test_a_rover_that_we_stopped_is_not_started_again(fly):
    autopilot, _ = fly("rover", **table(channel="return"))
    driving = [throttle(40), local(1000, velocity=(3, 0, 0))]
    autopilot.run(TICK, "alarm", "speed", saying=driving)
    autopilot.enter(ROVER_HOLD)
    autopilot.run(5, "alarm", MOTOR, saying=driving)
    assert autopilot.modes_asked() == [ROVER_HOLD]
    assert autopilot.withheld() == ["return withheld: already in HOLD"]


@pytest.mark.parametrize(
    ("kind", "before", "mission", "hold", "sticks"),
    [
        ("copter", [LOITER], AUTO, BRAKE, radio(roll=1900)),
        ("copter", [0, GUIDED], AUTO, BRAKE, radio()),
        ("rover", [ROVER_HOLD, 0], ROVER_AUTO, ROVER_HOLD, radio(roll=1100)),
        ("px4", [PX4_TAKEOFF, PX4_HOLD, PX4_POSITION], PX4_MISSION, PX4_HOLD, joystick(800)),
    ],
)
@pytest.mark.parametrize("state", ["normal", "warning"])
def test_the_ordinary_launch_blocks_nothing(fly, kind, before, mission, hold, sticks, state):
    autopilot, _ = fly(kind, modes=["LOITER", "GUIDED", "AUTO", "MISSION"], **table())
    for mode in before:
        autopilot.enter(mode)
        autopilot.run(2, state, saying=[sticks], **OFF_MISSION)
    autopilot.enter(mission)
    autopilot.run(TICK, "alarm", "off_route")
    assert autopilot.modes_asked() == [hold]


@pytest.mark.parametrize("mode", [GUIDED, RTL, BRAKE])
@pytest.mark.parametrize(("before", "seconds"), [("warning", 30), ("normal", 2)])
def test_a_pilot_who_chose_another_autonomous_mode_is_not_overruled(fly, mode, before, seconds):
    autopilot, _ = fly(modes=["AUTO"], **table("land"))
    autopilot.run(1, before)
    autopilot.enter(mode)
    autopilot.run(seconds, "normal", **OFF_MISSION)
    autopilot.run(10, "alarm", MOTOR, **OFF_MISSION)
    assert autopilot.modes_asked() == []
    assert autopilot.withheld() == ["land withheld: pilot took over"]


def test_a_calm_return_is_not_interrupted_but_a_failing_motor_lands(fly):
    autopilot, _ = fly(modes=["AUTO"], **table(**MANUAL))
    autopilot.enter(RTL)
    autopilot.run(6, "normal", **OFF_MISSION)
    autopilot.run(1, "alarm", "channel:imu", **OFF_MISSION)
    assert autopilot.withheld() == ["hold withheld: vehicle is in RTL"]
    autopilot.run(TICK, "alarm", "channel:imu", also=[MOTOR], **OFF_MISSION)
    assert autopilot.modes_asked() == [LAND]


def test_a_resumed_mission_is_left_alone_until_it_has_been_normal(fly):
    autopilot, _ = fly(modes=["AUTO"], **table())
    autopilot.run(TICK, "alarm", "speed")
    for mode in (BRAKE, LOITER):
        autopilot.enter(mode)
        autopilot.run(10, "normal", **OFF_MISSION)
    autopilot.enter(AUTO)
    for _ in range(3):
        autopilot.run(2, "normal")
        autopilot.run(2, "alarm", "speed")
    assert autopilot.modes_asked() == [BRAKE]
    assert autopilot.withheld() == ["hold withheld: pilot took over"]
    autopilot.run(6, "normal")
    autopilot.run(TICK, "alarm", "speed")
    assert autopilot.mode_commands() == [(BRAKE, 0, 0)]


@pytest.mark.parametrize(
    ("kind", "sticks", "acts"),
    [
        ("copter", radio(roll=1800), False),
        ("copter", radio(pitch=1300), False),
        ("copter", radio(yaw=1700), False),
        ("copter", radio(roll=1540, throttle=2000), True),
        ("copter", radio(0, 0, 0, 65535), True),
        ("rover", radio(roll=1200), False),
        ("rover", radio(pitch=1000, yaw=1000), True),
        ("px4", joystick(roll=-600), False),
        ("px4", joystick(pitch=32767, throttle=1000), True),
    ],
)
def test_a_hand_on_the_sticks_is_a_takeover_for_the_whole_alarm(fly, kind, sticks, acts):
    autopilot, _ = fly(kind, **table())
    autopilot.run(10, "normal", saying=[sticks])
    autopilot.run(0.5, "normal")
    autopilot.run(10, "alarm", "channel:attitude")
    assert bool(autopilot.modes_asked()) == acts
    assert autopilot.withheld() == ([] if acts else ["hold withheld: pilot took over"])


def test_a_pilot_who_flies_our_fallback_mode_keeps_it(fly):
    autopilot, _ = fly(**table(**MANUAL))
    autopilot.run(TICK, "alarm", "speed")
    autopilot.answer(176, mav.MAV_RESULT_FAILED)
    autopilot.run(TICK, "alarm", "speed")
    autopilot.enter(LOITER)
    autopilot.run(1, "normal", saying=[radio(roll=1900)], **OFF_MISSION)
    autopilot.run(10, "normal", **OFF_MISSION)
    autopilot.run(3, "alarm", MOTOR, **OFF_MISSION)
    assert autopilot.modes_asked() == [BRAKE, LOITER]


@pytest.mark.parametrize(
    ("kind", "mode", "action", "modes", "reason"),
    [
        ("copter", RTL, "hold", [], "autopilot failsafe"),
        ("copter", RTL, "land", [LAND] * 3, ""),
        ("copter", LAND, "return", [], "already in LAND"),
        ("copter", 2, "land", [], "autopilot failsafe"),
        ("px4", PX4_HOLD, "return", [], "autopilot failsafe"),  # its wait before a worse one
        ("px4", PX4_RETURN, "land", [PX4_LAND] * 3, ""),
        ("px4", PX4_DESCEND, "land", [], "autopilot failsafe"),
    ],
)
def test_a_failsafe_gives_way_only_to_a_landing(fly, kind, mode, action, modes, reason):
    autopilot, _ = fly(kind, **table(action))
    autopilot.enter(mode, failsafe=True)
    autopilot.run(10, "alarm", MOTOR, **OFF_MISSION)
    assert autopilot.modes_asked() == modes
    assert autopilot.withheld() == ([] if modes else [f"{action} withheld: {reason}"])


def test_a_pilot_who_leaves_a_failsafes_mode_has_taken_over(fly):
    autopilot, _ = fly(**table("land"))
    autopilot.enter(LAND, failsafe=True)
    autopilot.enter(RTL, failsafe=True)
    autopilot.run(3, "alarm", MOTOR, **OFF_MISSION)
    assert autopilot.modes_asked() == []


@pytest.mark.parametrize(
    "doubt",
    [
        {"also": ["position_jump"]},
        {"also": ["camera_disagrees"]},
        {"also": ["sensor_lost"], "lost": ("odometry",)},
    ],
)
@pytest.mark.parametrize(
    ("kind", "action", "modes", "told"),
    [
        ("copter", "return", set(), True),
        ("copter", "hold", set(), True),
        ("copter", "land", {LAND}, False),
        ("rover", "return", {ROVER_HOLD}, True),
        ("rover", "hold", {ROVER_HOLD}, False),
        ("px4", "hold", set(), True),
        ("px4", "land", {PX4_LAND}, False),
        ("px4 rover", "land", set(), True),
    ],
)
def test_only_a_mode_that_ends_the_journey_follows_a_doubt_of_the_position(
    fly, doubt, kind, action, modes, told
):
    autopilot, _ = fly(kind, **table(action))
    autopilot.run(1, "warning", "speed", **doubt)
    autopilot.run(8, "alarm", "off_route")
    assert set(autopilot.modes_asked()) == modes
    assert (f"{action} withheld: position in doubt" in autopilot.texts()) == told


@pytest.mark.parametrize(
    ("kind", "action", "first", "then"),
    [
        ("px4", "hold", PX4_HOLD, PX4_LAND),
        ("copter", "return", RTL, LAND),
        ("rover", "return", ROVER_RTL, ROVER_HOLD),
    ],
)
def test_no_vehicle_is_left_in_our_mode_with_a_false_position(fly, kind, action, first, then):
    autopilot, _ = fly(kind, **table(action))
    autopilot.run(TICK, "alarm", "speed")
    autopilot.enter(first)
    autopilot.run(TICK, "alarm", "position_jump", **OFF_MISSION)
    assert autopilot.modes_asked() == [first, then]


def test_a_withheld_action_is_told_again_for_a_new_alarm(fly):
    autopilot, _ = fly(**table())
    autopilot.enter(LOITER)
    for _ in range(2):
        autopilot.run(8, "alarm", MOTOR, **OFF_MISSION)
        autopilot.run(8, "normal", **OFF_MISSION)
    assert autopilot.withheld() == ["hold withheld: manual mode LOITER"] * 2


@pytest.mark.parametrize(
    ("kind", "needed"),
    [
        ("copter", {"RC_CHANNELS", "EXTENDED_SYS_STATE"}),
        ("rover", {"RC_CHANNELS", "VFR_HUD"}),
        ("px4", {"MANUAL_CONTROL", "EXTENDED_SYS_STATE"}),
    ],
)
def test_what_the_guards_need_is_requested(fly, kind, needed):
    autopilot, _ = fly(kind, channels={}, **table())
    assert needed <= set(autopilot.grant())


def test_px4_is_asked_for_its_mode_while_an_action_may_be_near(fly):
    autopilot, _ = fly("px4", **table())
    autopilot.run(1, "normal")
    assert autopilot.take("COMMAND_LONG", 512) == []
    autopilot.run(1, "warning", "speed")
    assert [m.param1 for m in autopilot.take("COMMAND_LONG", 512)] == [0] * 4
