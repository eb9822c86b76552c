import argparse
import re
from dataclasses import asdict

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from edge_sa.cli import main
from edge_sa.commands.options import add_run_options, read_config
from edge_sa.errors import InputError
from edge_sa.firmware_bridge import LinkSettings
from edge_sa.runtime.config import Config, tomllib
from edge_sa.runtime.service.config_text import COMMENTS, config_text
from tests.firmware_bridge.support import ROOT

KEYS = [
    key
    for name, value in asdict(Config()).items()
    for key in ([f"{name}.{inner}" for inner in value] if isinstance(value, dict) else [name])
]


def read(*argv):
    parser = argparse.ArgumentParser()
    add_run_options(parser)
    return read_config(parser.parse_args(map(str, argv)))


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "edge-sa.toml").write_text(text)
        return tmp_path / "edge-sa.toml"

    return write


def test_the_defaults_open_nothing_and_command_nothing():
    config = read()
    assert (config.camera, config.link.port, config.link.protocol) == (None, None, "mavlink")
    assert not config.link.vision
    assert config.link.action_for("alarm", "speed") == "report"


def test_options_override_the_file_and_leave_the_rest(file):
    path = file('camera = "0"\n[link]\nport = "/dev/a"\nbaud = 9600\nrate_hz = 10')
    config = read("--config", path, "--link", "/dev/b", "--protocol", "frames")
    assert (config.camera, config.link) == ("0", LinkSettings("/dev/b", "frames", 9600, rate_hz=10))
    assert read("--config", path, "--camera", "1").camera == "1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[link]\nbuad = 9600", "unknown key link.buad; did you mean baud?"),
        ("zzz = 1", "unknown key zzz; the keys are camera, relative"),
        ("camera = 0", "camera: 0 is not text in quotes"),
        ('link = "/dev/a"', "link: '/dev/a' is not a table"),
        ("link.baud = true", "link.baud: True is not a whole number"),
        ("link.baud = 0", "link.baud: 0 is not between"),
        ("link.rate_hz = nan", "link.rate_hz: nan is not between"),
        ("link.system_id = 255", "link.system_id: 255 is not between 0 and 254"),
        ('link.vision = "no"', "link.vision: 'no' is not true or false"),
        ('link.protocol = "can"', "link.protocol: 'can' is not one of mavlink, frames"),
        ('link.actions.standby.any = "hold"', "link.actions: 'standby' is not one of"),
        ('link.actions.alarm = "hold"', "link.actions.alarm needs a cause"),
        ('link.actions.alarm.sped = "hold"', "link.actions.alarm: 'sped' is not one of"),
        ('link.actions.alarm.speed = ["hold"]', "link.actions.alarm.speed: ['hold'] is not one"),
        ('link.actions.alarm.position_jump = "return"', "return navigates by the position"),
        ('[link]\nprotocol = "frames"\nvision = true', "link.vision needs the mavlink protocol"),
        ("link.advice = true", "link.advice needs the frames protocol, not mavlink"),
        ("blackbox.cap_mb = 0", "blackbox.cap_mb: must be 1 or more"),
        ("blackbox.after_s = nan", "blackbox.after_s: must be from 0 to 600"),
        ('blackbox.folder = ""', "blackbox.folder: '' names no folder"),
        ("[link]\nport = /dev/a", "line 2"),
        ('engine.precision = "fp8"', "engine.precision: 'fp8' is not one of fp32, fp16, int8"),
        ('camera = "csi:0:720p"', "camera csi:0:720p: write it as csi:0:1280x720@30"),
        ('camera = "videotestsrc ! fakesink"', "must end in appsink"),
    ],
)
def test_a_mistake_is_named_in_one_line(file, text, message):
    path = file(text)
    with pytest.raises(InputError, match=f"^{path}: .*{re.escape(message)}.*$"):
        read("--config", path)


def test_a_missing_or_binary_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"none\.toml: No such file"):
        read("--config", tmp_path / "none.toml")
    (tmp_path / "binary").write_bytes(b"\xff\xfe")
    with pytest.raises(InputError, match=r"binary: .*utf-8"):
        read("--config", tmp_path / "binary")


@pytest.mark.parametrize("page", ["configuration.md", "mavlink.md"])
def test_the_manuals_examples_load(file, page):
    example = "".join(re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S))
    link = read("--config", file(example)).link
    assert link.action_for("alarm", "position_jump") == "land"
    assert link.action_for("alarm", "speed") == "hold"


@pytest.mark.parametrize("action", ["land", "report"])
def test_a_rule_for_a_group_that_the_bundle_lacks_is_refused(file, bundle_path, refusal, action):
    path = file(f'link.port = "/dev/none"\nlink.actions.alarm."channel:controls" = "{action}"')
    assert refusal("run", bundle_path, "--config", path).endswith(
        'alarm."channel:controls": the bundle has no such group of channels in use; it has control'
    )


def test_the_doctor_checks_the_rules_against_the_bundle(file, bundle_path, capsys):
    for group, fails in (("control", False), ("controls", True)):
        path = file(f'link.actions.alarm."channel:{group}" = "land"')
        main(["doctor", str(bundle_path), "--config", str(path)])
        assert ("no such group" in capsys.readouterr().out) == fails


def test_the_manual_lists_every_key():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    assert [key for key in KEYS if f"| `{key}` |" not in manual] == []


def test_the_services_file_explains_every_key_and_loads_with_any_of_them_switched_on(file):
    text = config_text(Config())
    assert (sorted(COMMENTS), read("--config", file(text))) == (sorted(KEYS), Config())
    everything = read("--config", file(re.sub(r"^#(?=\w)", "", text, flags=re.M)))
    assert (everything.link.action_for("alarm", "speed"), everything.realtime.core) == ("hold", 2)


@given(st.text(st.characters(exclude_categories=["Cs"])))
@example("a \"b\" 'c' \\ %h $HOME\n[link]\nvision = true\x7f\U0001f6f8")
def test_any_text_survives_the_services_file(text):
    link = LinkSettings(text, rate_hz=12.5, actions={"alarm": {f"channel:{text}": "hold"}})
    found = tomllib.loads(config_text(Config(link=link)))
    assert found["link"] == {"port": text, "rate_hz": 12.5, "actions": link.actions}


def test_a_file_saved_with_a_byte_order_mark(tmp_path):
    (tmp_path / "a.toml").write_text("[link]\r\nbaud = 57600\r\n", encoding="utf-8-sig")
    assert read("--config", tmp_path / "a.toml").link.baud == 57600
