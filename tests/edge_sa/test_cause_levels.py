"""Muting a cause, and lowering it to a warning."""

import json
import subprocess
from contextlib import closing
from math import isnan

import pytest

from edge_sa.cli import main
from edge_sa.errors import InputError
from edge_sa.estimation.evidence import Fusion
from edge_sa.estimation.signals import Signal
from edge_sa.firmware_bridge import LinkSettings
from edge_sa.firmware_bridge.controller import Controller
from edge_sa.monitor import Monitor
from edge_sa.recording import Recording
from edge_sa.replay import replay
from edge_sa.runtime.config import Config, check_sources, load_config
from edge_sa.runtime.service.config_text import config_text
from edge_sa.simulator import Drive, Event
from edge_sa.values import CAUSES, SENSOR_LOST
from tests.edge_sa.blackbox.boxes import assert_same, keep, traced
from tests.support import EDGE_SA, causes, states, verdicts

UTURN = Drive(seconds=40, seed=20, start=0.4, camera=False, events=[Event("uturn", 15, 30)])
EVERY = [cause for cause in CAUSES if cause != SENSOR_LOST]
LOWERED = dict.fromkeys(EVERY, "warning")


@pytest.fixture(scope="module")
def bundle(model):
    return model.bundle()


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "edge-sa.toml").write_text(text)
        return str(tmp_path / "edge-sa.toml")

    return write


@pytest.mark.parametrize(
    ("lowered", "other"), [("speed", "scene"), ("scene", "speed"), ("channel:a", "channel:b")]
)
def test_a_lowered_cause_neither_raises_nor_leads_nor_prolongs_an_alarm(lowered, other):
    signals = [Signal(cause, "state", "channels", cause) for cause in (lowered, other)]
    fusion = Fusion(signals, dict.fromkeys((lowered, other), (0, 1)), lowered=[lowered])

    def judged(own, others):
        return [fusion.judge({lowered: own, other: others}, 0.1) for _ in range(50)]

    alone, both, after, calm = judged(9, 0), judged(9, 2), judged(9, 0), judged(0, 0)
    assert max(j.score for j in alone) < 1 and "alarm" not in states(alone)
    assert {(j.causes, j.warnings) for j in both if j.state == "alarm"} == {
        ((other, lowered), (lowered,))
    }
    assert states(after[5:]) == {"warning"}
    for j in (alone[-1], after[-1]):
        assert (j.state, j.causes, j.warnings) == ("warning", (lowered,), (lowered,))
    assert calm[-1].state == "normal"


def test_a_muted_cause_never_appears_and_the_others_do(bundle):
    assert "wrong_way" in causes(verdicts(bundle, UTURN.stream()))
    found = verdicts(bundle, UTURN.stream(), causes={"wrong_way": "off"})
    assert causes(found) and "wrong_way" not in causes(found)
    assert all(isnan(verdict.signals["wrong_way"]) for verdict in found)


def test_a_groups_own_level_goes_before_that_of_all_groups(bundle):
    names = [s.name for s in Monitor(bundle).signals if s.cause == "channel:control"]
    for own, muted in (({}, True), ({"channel:control": "alarm"}, False)):
        last = verdicts(bundle, UTURN.stream(), causes=own | {"channel": "off"})[-1]
        assert all(isnan(last.signals[name]) for name in names) == muted


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('sped = "off"', "unknown cause sped; did you mean speed?"),
        ('zzz = "off"', "the causes are position_jump, "),
        ('speed = "warn"', "causes.speed: unknown level 'warn'; did you mean warning?"),
        ("speed = false", "the levels are alarm, warning, off"),
        ('channel.imu = "off"', "causes.channel: unknown level"),
        ('sensor_lost = "off"', "`without`"),
        ('"channel:contrl" = "off"', "no such group; did you mean control?"),
        ('camera_fault = "off"\n[link]\nvision = true', "link.vision needs it"),
        ("\n".join(f'{cause} = "off"' for cause in EVERY), "nothing could be judged"),
    ],
)
def test_a_bad_entry_is_refused_by_name(bundle_path, laps, file, refusal, line, words):
    config = file(f"[causes]\n{line}")
    assert words in refusal("replay", bundle_path, laps, "--config", config)


def test_what_a_sensor_that_is_left_out_could_give_does_not_count(bundle):
    levels = dict.fromkeys(EVERY, "off") | {"channel:control": "alarm"}
    link = LinkSettings("/dev/ttyACM0")
    check_sources(bundle, Config(causes=levels, link=link))
    with pytest.raises(InputError, match="nothing could be judged"):
        check_sources(bundle, Config(causes=levels, link=link, without=["channel:control"]))


def test_the_services_file_keeps_them(tmp_path):
    config = Config(causes={"speed": "warning", "channel:imu": "off"})
    (path := tmp_path / "edge-sa.toml").write_text(config_text(config))
    assert load_config(path) == config


def test_replay_and_evaluate_apply_them(bundle_path, tmp_path, file, capsys):
    UTURN.save(tmp_path / "uturn")
    paths = [str(bundle_path), str(tmp_path / "uturn")]
    for config, alarms in ((Config(), True), (Config(causes=LOWERED), False)):
        options = ["--config", file(config_text(config))]
        assert not main(["replay", *paths, *options])
        assert ("alarm from" in capsys.readouterr().out) == alarms
        assert not main(["evaluate", *paths, *options, "--json"])
        assert json.loads(capsys.readouterr().out)["total"]["found"] == alarms


def test_a_report_shows_an_alarm_beside_lowered_and_muted_causes(bundle_path, tmp_path, file):
    UTURN.save(tmp_path / "uturn")
    levels = LOWERED | {"wrong_way": "alarm", "speed": "off"}
    options = [
        "--config",
        file(config_text(Config(causes=levels))),
        "--report",
        tmp_path / "r.html",
    ]
    assert not main(list(map(str, ["replay", bundle_path, tmp_path / "uturn", *options])))
    assert "wrong_way" in (tmp_path / "r.html").read_text()


def test_a_clip_replays_with_the_levels_that_it_had(bundle, tmp_path, caplog):
    levels = LOWERED | {"wrong_way": "alarm", "speed": "off"}
    tracer, ticks = traced(bundle, UTURN.stream(), causes=levels)
    (clip,) = map(Recording, keep(tmp_path, tracer, ticks))
    assert any(tick.verdict.warnings for tick in ticks)
    for given in (None, levels):
        assert_same(list(replay(bundle, clip, causes=given)), ticks)
    assert "alarm" not in states(replay(bundle, clip, causes=LOWERED))
    assert "other levels of the causes" in caplog.text


@pytest.mark.realtime
def test_run_logs_them(bundle_path, file):
    config = file('[causes]\nspeed = "warning"\nweaving = "off"')
    with closing(Controller()) as controller:
        options = ["--link", controller.port, "--protocol", "frames", "--config", config]
        command = [*EDGE_SA, "run", bundle_path, *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            reports = controller.poll(60)
            process.terminate()
            assert "causes: speed = warning, weaving = off" in process.stderr.read()
    assert reports
