"""A glitch is a flag of health, and nothing more."""

from edge_sa.estimation.health import LostSensors
from edge_sa.firmware_bridge import messages
from edge_sa.firmware_bridge.framing import Deframer
from tests.firmware_bridge.support import verdict


def test_frames_carry_it():
    sent = messages.encode_verdict(verdict("normal", health=("glitch",)), 0, False, {})
    report = messages.decode_verdict(messages.decode(*Deframer().feed(sent)), {})
    assert (report.state, report.health, report.lost) == ("normal", ("glitch",), ())


def test_mavlink_carries_it_without_a_text_or_an_action(fly):
    autopilot, _ = fly(settings={"actions": {"warning": {"any": "hold"}}})
    for health in [(), ("glitch",)] * 3:
        autopilot.run(3, "normal", health=health)
    values = {m.name: m.value for m in autopilot.take("NAMED_VALUE_FLOAT")}
    assert (values["SA_HEALTH"], values["SA_LOST"]) == (1 << 11, 0)
    assert (autopilot.texts(), autopilot.mode_commands()) == (["normal"], [])


def test_it_is_no_lost_sensor(camera_bundle):
    assert LostSensors(camera_bundle.manifest, ()).step(60, ("glitch",), judging=True) == ()
