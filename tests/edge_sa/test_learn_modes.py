"""What `learn` says about the vehicle's modes."""

import pytest

from edge_sa.cli import main
from edge_sa.recording import write_recording
from edge_sa.simulator import Drive
from edge_sa.values import Engagement


@pytest.mark.parametrize(
    ("launch", "mission", "acting"),
    [
        (
            "LOITER",
            "AUTO",
            "ArduPilot's AUTO, GUIDED, FOLLOW, DOCK, BRAKE, RTL, SMART_RTL, AUTO_RTL",
        ),
        ("POSCTL", "MISSION", "PX4's MISSION, OFFBOARD, FOLLOWME, TAKEOFF, LOITER, RTL"),
    ],
)
def test_learn_names_the_modes_that_it_watches_and_acts_in(
    tmp_path, capsys, launch, mission, acting
):
    drive = Drive(seconds=100, camera=False).stream()
    samples = [Engagement(0, True, launch), Engagement(10, True, mission)]
    samples += [sample for sample in drive if not isinstance(sample, Engagement)]
    write_recording(tmp_path / "flight", sorted(samples, key=lambda sample: sample.t))
    assert main(["learn", str(tmp_path / "flight"), "-o", str(tmp_path / "model")]) == 0
    assert capsys.readouterr().out.splitlines()[-3:-1] == [
        f"watches the route in {mission}, and health in every armed mode",
        f"acts by link.actions in {acting}",
    ]
