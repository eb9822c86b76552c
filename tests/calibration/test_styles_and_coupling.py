import json
from dataclasses import replace

import pytest

from edge_sa.bundle import Bundle
from edge_sa.calibration.learn import Options, learn
from edge_sa.cli import main
from edge_sa.recording import Recording, write_recording
from edge_sa.simulator import Drive, pursuit
from tests.support import between, states, verdicts


def test_styles_are_named_for_recordings_and_for_the_last_minute(laps, tmp_path, capsys, refusal):
    def driver(style, seed):
        return Drive(seconds=90, seed=seed, camera=False, style=style)

    def saved(style, seed):
        driver(style, seed).save(path := tmp_path / f"{style}{seed}")
        return str(path)

    styles, model, bundle = ("drowsy", "aggressive"), str(tmp_path / "m"), str(tmp_path / "b")
    options = [part for s in styles for part in ("--style", s, *(saved(s, i) for i in range(4)))]
    assert "two styles or more" in refusal("learn", laps, "-o", model, *options[:6])
    assert main(["learn", str(laps), "-o", model, *options]) == 0
    assert main(["export", model, "-o", bundle]) == 0
    capsys.readouterr()
    assert main(["classify", bundle, *(saved(s, i) for s in styles for i in (7, 8)), "--json"]) == 0
    results = json.loads(capsys.readouterr().out).values()
    assert [result["style"] for result in results] == ["drowsy"] * 2 + ["aggressive"] * 2
    later = (sample._replace(t=sample.t + 90) for sample in driver("aggressive", 7).stream())
    found = verdicts(Bundle.open(bundle), [*driver("drowsy", 7).stream(), *later])
    named = [between(found, t, t + 1)[0].style for t in (10, 85, 175)]
    assert named == ["", "drowsy", "aggressive"]


def test_the_coupling_flags_a_follower_that_goes_round_an_obstacle(tmp_path):
    write_recording(tmp_path / "chases", pursuit.chases(40)[0])
    bundle = learn([Recording(tmp_path / "chases")], Options(added=["coupling"])).bundle()
    limits = {"coupling:attractor": bundle.manifest.limits["coupling:attractor"]}
    bundle = replace(bundle, manifest=replace(bundle.manifest, limits=limits))
    for seed in (2, 3, 4):
        assert "alarm" not in states(verdicts(bundle, pursuit.chases(1, seed)[0]))
        samples, (label,) = pursuit.chases(1, seed, obstacle=True)
        alarms = [verdict for verdict in verdicts(bundle, samples) if verdict.state == "alarm"]
        assert alarms[0].t > label.start and alarms[0].cause == "channel:attractor"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--with", "flow"), "flow needs a camera"),
        (("--without", "weave"), "no feature weave; choose from rotation"),
        (("--actions", "control:pedal"), "no channel control:pedal; name some of control:speed"),
        (("--clusters", "1"), "--clusters must be"),
    ],
)
def test_a_feature_that_cannot_be_learned_is_refused(laps, tmp_path, refusal, options, cause):
    assert cause in refusal("learn", laps, "-o", tmp_path / "model", *options)
    assert not (tmp_path / "model").exists()
