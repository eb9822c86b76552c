import argparse
import re
from dataclasses import fields

import pytest

from edge_sa.commands.options import add_run_options, read_config
from edge_sa.config import Config
from edge_sa.errors import InputError
from edge_sa.firmware_bridge import LinkSettings
from tests.firmware_bridge.support import ROOT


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
        ("zzz = 1", "unknown key zzz; the keys are camera, link"),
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
        ("[link]\nport = /dev/a", "line 2"),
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
    (example,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    link = read("--config", file(example)).link
    assert link.action_for("alarm", "position_jump") == "land"
    assert link.action_for("alarm", "speed") == "hold"


def test_the_manual_lists_every_key():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    keys = [field.name for field in fields(Config) if field.name not in ("link", "realtime")]
    for table in ("link", "realtime"):
        keys += [f"{table}.{field.name}" for field in fields(getattr(Config(), table))]
    assert [key for key in keys if f"| `{key}` |" not in manual] == []
