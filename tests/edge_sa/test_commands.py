"""learn, export, replay, evaluate, run and demo, as users call them."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from edge_sa.cli import main
from edge_sa.demo import BUNDLE
from edge_sa.recording import Recording
from edge_sa.simulator import Drive, Event
from tests.support import EDGE_SA, first_live_alarm


def run(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


@pytest.fixture(scope="module")
def stop(tmp_path_factory):
    path = tmp_path_factory.mktemp("recordings") / "stop"
    Drive(seconds=20, seed=40, events=[Event("stop", 7, 4)]).save(path)
    return path


def test_learn_export_and_replay(laps, stop, tmp_path, capsys):
    run("learn", laps, "-o", tmp_path / "model")
    run("export", tmp_path / "model", "-o", tmp_path / "bundle")
    run("replay", tmp_path / "bundle", stop, "--csv", tmp_path / "out.csv")
    assert re.search(
        r"alarm from [78]\.\d s to 1\d\.\d s: speed.*\n1 alarm", capsys.readouterr().out
    )
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert list(rows[0])[:8] == ["t", "state", "score", "cause", "health", "x", "y", "z"]
    assert (rows[95]["state"], rows[95]["cause"], rows[95]["z"]) == ("alarm", "speed", "")
    assert float(rows[95]["score"]) > 1


def test_every_replay_is_the_same(stop, tmp_path):
    run("replay", BUNDLE, stop, "--csv", tmp_path / "a.csv")
    subprocess.run([*EDGE_SA, "replay", BUNDLE, stop, "--csv", tmp_path / "b.csv"], check=True)
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()


def test_evaluate_scores_each_recording_and_all(stop, laps, capsys):
    run("evaluate", BUNDLE, stop, laps, "--json")
    result = json.loads(capsys.readouterr().out)
    total, each = result["total"], result["recordings"][str(stop)]
    assert (total["found"], total["events"], total["false_alarms_per_hour"]) == (1, 1, 0)
    assert each["events"][0]["cause"] == "speed"
    assert each["auc"]["too_slow_here"] > 0.9
    assert each["position_error_m"]["median"] < 1
    run("evaluate", BUNDLE, stop)
    assert re.search(r"^all +1/1 +[01]\.\d +0 +0\.0 +0\.9", capsys.readouterr().out, re.M)


@pytest.mark.parametrize("name", ["manifest.json", "tables.bin", "encoder.onnx", "decoder.onnx"])
@pytest.mark.parametrize("damage", ["flip", "cut", "empty", "remove"])
def test_a_damaged_bundle_is_refused_by_name(stop, tmp_path, refusal, name, damage):
    path = shutil.copytree(BUNDLE, tmp_path / "bundle") / name
    content, at = path.read_bytes(), path.stat().st_size // 2
    flipped = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
    path.unlink()
    if damage != "remove":
        path.write_bytes({"flip": flipped, "cut": content[:at], "empty": b""}[damage])
    assert name in refusal("replay", path.parent, stop, "--csv", tmp_path / "out.csv")
    assert [entry.name for entry in tmp_path.iterdir()] == ["bundle"]


def test_a_newer_bundle_says_so(stop, tmp_path, refusal):
    path = shutil.copytree(BUNDLE, tmp_path / "bundle") / "manifest.json"
    path.write_text(re.sub(r'"format": \d', '"format": 3', path.read_text()))
    assert "manifest.json: has format 3" in refusal("replay", path.parent, stop)


def test_a_missing_sensor_is_named(bundle_path, laps, stop, tmp_path, refusal):
    video = shutil.copytree(stop, tmp_path / "video")
    (video / "odometry.csv").unlink()
    assert f"{video}: has no odometry" in refusal("replay", BUNDLE, video)
    assert f"{laps}: has no video" in refusal("replay", BUNDLE, laps, "--camera-only")
    assert "learned with a camera" in refusal("replay", bundle_path, stop, "--camera-only")
    run("replay", BUNDLE, video, "--camera-only")
    renamed = shutil.copytree(stop, tmp_path / "renamed") / "control.csv"
    renamed.write_text(renamed.read_text().replace("speed", "velocity"))
    assert "lacks the learned channels speed" in refusal("replay", BUNDLE, renamed.parent)


def test_a_failure_part_way_keeps_the_old_output(stop, tmp_path, refusal):
    broken = shutil.copytree(stop, tmp_path / "broken") / "vehicle.csv"
    broken.write_text("t,engaged\n0,1\n5,1\n10,7\n11,1\n")
    (tmp_path / "out.csv").write_text(old := "t,state,score,cause,health,x,y,z\n")
    assert "vehicle.csv" in refusal("replay", BUNDLE, broken.parent, "--csv", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == old
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["broken", "out.csv"]


def test_output_never_replaces_something_else(laps, model, tmp_path, refusal):
    model.save(tmp_path / "model")
    assert "would be lost" in refusal("learn", laps, "-o", laps)
    assert "would be lost" in refusal("export", tmp_path / "model", "-o", tmp_path / "model")
    assert "outside the recording" in refusal(
        "replay", BUNDLE, laps, "--csv", laps / "odometry.csv"
    )


def test_output_never_replaces_a_device_or_a_pipe(laps, tmp_path, refusal):
    os.mkfifo(tmp_path / "pipe")
    assert "is a device or a pipe" in refusal("replay", BUNDLE, laps, "--csv", tmp_path / "pipe")


def test_run_needs_something_to_watch(bundle_path, stop, refusal):
    assert "--link" in refusal("run", bundle_path)
    assert "without a camera" in refusal("run", bundle_path, "--camera", stop / "video.mp4")


@pytest.mark.realtime
def test_run_delivers_an_alarm_in_real_time(stop):
    """Camera from a file, and odometry and verdicts over a pseudo-terminal."""
    report = first_live_alarm(BUNDLE, Recording(stop), "speed", "--camera", stop / "video.mp4")
    assert report.health == ()


@pytest.mark.realtime
def test_the_demo_needs_no_workstation_package_and_names_each_event(tmp_path):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'scipy', 'onnx', 'tqdm']));"
        "from edge_sa.cli import main; sys.exit(main(['demo']))"
    )
    out = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    stories = re.split(r"\n +[\d.]+ s  (?=\w)", out)
    assert "ALARM" not in stories[0]
    causes = "speed", "scene", "turning", "camera_fault", "wrong_way", "position_jump"
    for story, cause in zip(stories[1:], causes, strict=True):
        assert f"ALARM: {cause}" in story
        assert ("camera_fault" in story) == (cause == "camera_fault")
    assert sum(path.stat().st_size for path in BUNDLE.iterdir()) < 1e6


def test_a_loop_of_links_and_a_time_that_is_no_number_are_refused(tmp_path, laps, refusal):
    loop = tmp_path / "loop"
    loop.symlink_to(loop)
    for arguments in ([loop, "-o", tmp_path / "model"], [laps, "-o", loop]):
        assert f"{loop}: is a loop of symbolic links" in refusal("learn", *arguments)
    assert "--seconds" in refusal("doctor", "--seconds", "nan")
