"""When the monitor commands a mode, and when it must not."""

import pytest

BRAKE, LOITER, RTL, LAND, AUTO = 17, 5, 6, 9, 3
TICK = 0.125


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
    assert autopilot.texts().count("hold refused: unknown vehicle") == 1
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


def test_retries_are_bounded_and_each_fallback_is_tried(fly):
    autopilot, _ = fly(**table())
    autopilot.run(30, "alarm", "speed")
    expected = [(mode, 0, attempt) for mode in (BRAKE, LOITER, LAND) for attempt in range(3)]
    assert autopilot.mode_commands() == expected
    assert "hold: failed" in autopilot.texts()


def test_a_refusal_goes_straight_to_the_fallback(fly):
    autopilot, _ = fly(**table("return"))
    autopilot.run(TICK, "alarm", "speed")
    autopilot.answer(176, 4)
    autopilot.run(TICK, "alarm", "speed")
    assert autopilot.mode_commands() == [(RTL, 0, 0), (BRAKE, 0, 0)]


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


def test_the_pilots_mode_change_stops_a_command_in_progress(fly):
    autopilot, _ = fly(**table())
    autopilot.run(TICK, "alarm", "speed")
    autopilot.mode = 0
    autopilot.run(10, "alarm", "speed")
    assert autopilot.mode_commands() == [(BRAKE, 0, 0)]
    assert "hold: left to the pilot" in autopilot.texts()


def test_a_pilot_who_answered_the_warning_is_left_alone(fly):
    autopilot, _ = fly(**table())
    autopilot.run(1, "warning", "speed")
    autopilot.mode = LOITER
    autopilot.run(1, "warning", "speed")
    autopilot.run(5, "alarm", "speed")
    assert autopilot.mode_commands() == []


def test_an_alarm_that_follows_the_pilots_mode_change_does_not_undo_it(fly):
    autopilot, _ = fly(**table())
    autopilot.run(10, "normal")
    autopilot.mode = LOITER
    autopilot.run(2, "normal")
    autopilot.run(5, "alarm", "speed")
    assert autopilot.mode_commands() == []


def test_a_resumed_mission_is_left_alone_until_it_has_been_normal(fly):
    autopilot, _ = fly(modes=["AUTO"], **table())
    autopilot.run(TICK, "alarm", "speed")
    autopilot.mode = BRAKE
    autopilot.run(10, "standby")
    autopilot.mode = AUTO
    for _ in range(3):
        autopilot.run(2, "normal")
        autopilot.run(2, "alarm", "speed")
    assert len(autopilot.mode_commands()) == 1
    autopilot.run(6, "normal")
    autopilot.run(TICK, "alarm", "speed")
    assert autopilot.mode_commands() == [(BRAKE, 0, 0)]


@pytest.mark.parametrize(
    ("state", "mode", "armed"),
    [("standby", AUTO, True), ("alarm", 0, True), ("alarm", AUTO, False)],
)
def test_nothing_is_commanded_unless_the_vehicle_is_engaged(fly, state, mode, armed):
    autopilot, _ = fly(modes=["AUTO"], **table())
    autopilot.mode, autopilot.armed = mode, armed
    autopilot.beat()
    autopilot.run(3, state, "speed")
    assert autopilot.mode_commands() == []


@pytest.mark.parametrize("cause", ["position_jump", "camera_disagrees"])
@pytest.mark.parametrize(
    ("kind", "action", "modes"),
    [
        ("copter", "return", set()),
        ("copter", "hold", set()),
        ("copter", "land", {LAND}),
        ("rover", "return", set()),
        ("rover", "hold", {4}),
        ("px4", "hold", set()),
    ],
)
def test_no_mode_that_navigates_follows_a_doubt_of_the_position(fly, cause, kind, action, modes):
    autopilot, _ = fly(kind, **table(action))
    autopilot.run(1, "alarm", cause)
    autopilot.run(8, "alarm", "off_route")
    assert {order[0] for order in autopilot.mode_commands()} == modes
    assert (f"{action} refused: position in doubt" in autopilot.texts()) == (not modes)
