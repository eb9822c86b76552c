"""`edge-sa install`, always into a folder that stands for an image."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from itertools import count, groupby
from pathlib import Path

import pytest

from edge_sa.bundle import Bundle
from edge_sa.cli import main
from edge_sa.demo import BUNDLE
from edge_sa.firmware_bridge import LinkSettings
from edge_sa.runtime.config import Config, load_config
from edge_sa.runtime.service import checkup, devices, installed, slots, units
from edge_sa.runtime.service.slots import BundleSlots

needs_systemd = pytest.mark.skipif(
    not shutil.which("systemd-analyze"), reason="systemd's tools are not installed"
)


class Image:
    def __init__(self, root):
        self.root, self.slots = root, BundleSlots(root / units.BUNDLES.relative_to("/"))

    def __truediv__(self, path):
        return self.root / path.relative_to("/")

    def install(self, *arguments):
        assert main(["install", "--root", str(self.root), *map(str, arguments)]) == 0

    def particles(self):
        """Which tell the test's bundles apart: the current one's, and the previous one's."""
        links = self.slots.current, self.slots.previous
        return [Bundle.open(link).manifest.particles for link in links if link.exists()]

    def files(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


@pytest.fixture
def image(tmp_path):
    image = Image(tmp_path / "an image")
    image.install(BUNDLE, "--link", "/dev/ttyTHS1", "--baud", 921600, "--camera", "csi:0")
    return image


@pytest.fixture
def variant(camera_bundle, tmp_path):
    def write(particles, **tables):
        manifest = replace(camera_bundle.manifest, particles=particles)
        bundle = replace(
            camera_bundle, manifest=manifest, tables={**camera_bundle.tables, **tables}
        )
        bundle.save(tmp_path / f"with {particles}")
        return tmp_path / f"with {particles}"

    return write


def test_an_image_gets_an_enabled_service_its_configuration_and_a_rule(image):
    config = load_config(image / units.CONFIG)
    assert config == Config("csi:0", link=LinkSettings("/dev/ttyTHS1", baud=921600))
    assert (image / units.ENABLED).readlink() == units.UNIT
    unit = dict(re.findall(r"^(\w+)=(.*)", (image / units.UNIT).read_text(), re.M))
    wanted = {"Type": "notify", "User": "edge-sa", "Restart": "always"}
    wanted |= {"StartLimitIntervalSec": "0", "RestartPreventExitStatus": "78"}
    assert unit.items() >= wanted.items()
    assert not unit.keys() & {"BindsTo", "Requires", "PrivateTmp", "PrivateDevices"}
    assert 'KERNEL=="ttyTHS1", SYMLINK+="edge-sa/link"' in (image / units.RULES).read_text()
    assert not any(str(image.root).encode() in data for data in image.files().values())


@needs_systemd
@pytest.mark.parametrize("folder", ["plain", "my 100% ${HOME} %h venv"])
def test_systemd_accepts_the_units(image, tmp_path, folder):
    python = tmp_path / folder / "python"
    python.parent.mkdir()
    python.symlink_to(sys.executable)
    image.install("--python", python)
    image.install("--baud", 9600)  # which keeps that interpreter
    command = ["systemd-analyze", "verify", "--recursive-errors=no", "--man=no"]
    command += [units.UNIT.name, units.USER_UNIT.name]
    folder = (image / units.UNIT).parent
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")
    python.unlink()
    assert str(python) in subprocess.run(command, capture_output=True, text=True, cwd=folder).stderr


@needs_systemd
def test_the_user_exists_before_the_first_boot(image):
    assert re.match(r"edge-sa:x:\d+", (image.root / "etc/passwd").read_text())
    groups = re.findall(r"^(\w+):x:\d+:edge-sa$", (image.root / "etc/group").read_text(), re.M)
    assert sorted(groups) == ["dialout", "render", "video"]


def test_the_sensors_can_be_named_later(tmp_path, caplog, refusal):
    assert "holds no bundle yet" in refusal("install", "--root", tmp_path)
    Image(tmp_path).install(BUNDLE)
    assert "stays down until /etc/edge-sa/edge-sa.toml names a camera or a port" in caplog.text


def test_the_service_can_read_what_a_secretive_root_installs(tmp_path):
    mask = os.umask(0o077)
    try:
        Image(tmp_path / "image").install(BUNDLE, "--link", "/dev/ttyTHS1")
    finally:
        os.umask(mask)
    own = [path for path in tmp_path.rglob("*") if not re.search(r"shadow|\.lock", path.name)]
    assert {path.lstat().st_mode & 0o004 for path in own} == {0o004}


def test_an_update_keeps_the_bundle_before_and_can_be_rolled_back(image, variant, refusal):
    (first,) = image.particles()
    assert "no earlier bundle" in refusal("install", "--root", image.root, "--rollback")
    for particles in (200, 201, 201):
        stamp = image.slots.stamp()
        image.install(variant(particles))
        assert image.slots.stamp() != stamp
    assert image.particles() == [201, 200] != [201, first]
    assert len(list(image.slots.folder.glob("bundle-*"))) == 2
    image.install("--rollback")
    assert image.particles() == [200, 201]


def test_a_rollback_works_where_names_cannot_be_swapped(image, variant, monkeypatch):
    monkeypatch.setattr(slots, "exchange", lambda *_: False)
    image.install(variant(200))
    image.install("--rollback")
    assert image.particles()[1] == 200 != image.particles()[0]


def test_what_is_refused_changes_nothing(image, variant, camera_bundle, bundle_path, refusal):
    before = image.files()
    wrong = variant(200, **{"place/mean": camera_bundle.tables["place/mean"] + 2})
    for arguments, cause in [
        ([wrong, "--baud", 9600], "its sample gives"),
        ([bundle_path], "was learned without a camera"),
        ([variant(201), "--python", "/opt/a\nExecStartPre=/bin/true"], "control characters"),
        (["--link", os.fsdecode(b"/dev/\xff")], "not UTF-8"),
    ]:
        assert cause in refusal("install", "--root", image.root, *arguments)
    assert image.files() == before


@pytest.mark.parametrize("failing", ["write_bytes", "symlink_to"])
def test_a_full_disk_leaves_the_bundle_that_ran(image, variant, refusal, monkeypatch, failing):
    def full(*_):
        raise OSError(28, "No space left on device")

    before, new = image.particles(), variant(200)
    monkeypatch.setattr(Path, failing, full)
    assert "No space left" in refusal("install", "--root", image.root, new)
    assert image.particles() == before


def test_a_bundle_that_goes_bad_gives_way_to_the_last_good_one(image, variant, caplog):
    (first,) = image.particles()
    image.install(variant(200))
    (image.slots.current / "tables.bin").unlink()
    assert image.slots.open().manifest.particles == first
    assert "tables.bin: No such file or directory; using the bundle before it" in caplog.text
    image.install(variant(201))
    assert image.particles() == [201, first]


def test_nothing_of_the_users_is_lost(image, variant, refusal):
    config, notes = image / units.CONFIG, image.slots.current.resolve() / "notes.txt"
    edited = config.read_text().replace("#rate_hz = 30.0", "rate_hz = 10  # a slow radio")
    config.write_text(edited)
    notes.touch()
    image.install(variant(200))
    assert config.read_text() == edited
    image.install(variant(201), "--camera", "")
    assert load_config(config) == Config(link=LinkSettings("/dev/ttyTHS1", baud=921600, rate_hz=10))
    assert (config.with_suffix(".toml.1").read_text(), notes.exists()) == (edited, True)
    (image / units.UNIT).write_text("[Unit]\n")
    assert "was not written by edge-sa" in refusal("install", "--root", image.root)


def test_a_link_out_of_the_image_is_not_followed(tmp_path, refusal):
    for name in ("image", "outside"):
        (tmp_path / name).mkdir()
    (tmp_path / "image/etc").symlink_to(tmp_path / "outside")
    assert "leads out of" in refusal("install", BUNDLE, "--root", tmp_path / "image", "--camera", 0)
    assert list((tmp_path / "outside").iterdir()) == []


def test_an_odd_name_stays_text(image):
    port = '/dev/a", RUN+="b %k $env{X}\n*'
    image.install("--link", port)
    assert load_config(image / units.CONFIG).link.port == port
    assert (image / units.RULES).read_text() == units.HEADER


def test_usb_devices_are_named_by_what_they_are(tmp_path, monkeypatch):
    attributes = {
        "1-2": {"idVendor": "1209", "idProduct": "5740", "serial": "3A0041", "devpath": "2"},
        "1-2/1-2:1.2": {"bInterfaceNumber": "02"},
        "1-2/1-2:1.2/tty/ttyACM1": {},
        "1-3": {"idVendor": "046d", "idProduct": "0825", "serial": 'a"*', "devpath": "3"},
        "1-3/1-3:1.0/video4linux/video2": {"index": "0"},
    }
    for name, files in attributes.items():
        (folder := tmp_path / "usb1" / name).mkdir(parents=True)
        for file, value in files.items():
            (folder / file).write_text(f"{value}\n")
        if name.count("/") == 3:
            (tmp_path / folder.parent.name).mkdir()
            (tmp_path / folder.parent.name / folder.name).symlink_to(folder)
    monkeypatch.setattr(devices, "SYSFS", tmp_path)
    given = Config("2:640x480", link=LinkSettings("/dev/ttyACM1"))
    config, rules = devices.stabilise(given, "", plugged_in=True)
    assert (config.link.port, config.camera) == (
        "/dev/edge-sa/link",
        "/dev/edge-sa/camera:640x480@30",
    )
    assert [rule.partition(", SYMLINK")[0] for rule in rules.splitlines()[1:]] == [
        'SUBSYSTEM=="tty", ATTRS{idVendor}=="1209", ATTRS{idProduct}=="5740", '
        'ATTRS{serial}=="3A0041", ENV{ID_USB_INTERFACE_NUM}=="02"',
        'SUBSYSTEM=="video4linux", ATTRS{idVendor}=="046d", ATTRS{idProduct}=="0825", '
        'ATTRS{devpath}=="3", ATTR{index}=="0"',
    ]
    assert devices.stabilise(config, rules, plugged_in=True) == (config, rules)
    assert devices.stabilise(given, "", plugged_in=False)[0] == given


def families(image):
    return re.search(r"^RestrictAddressFamilies=(.*)", (image / units.UNIT).read_text(), re.M)[1]


def test_the_network_is_allowed_only_while_a_sensor_is_on_it(image):
    local, network = "AF_UNIX AF_NETLINK", "AF_UNIX AF_NETLINK AF_INET AF_INET6"
    assert families(image) == local
    image.install("--python", "/opt/my python")
    for option, value, expected in [
        ("--link", "udpin:127.0.0.1:14550", network),
        ("--link", "/dev/ttyTHS1", local),
        ("--camera", "udpsrc port=5600 ! rtph264depay ! avdec_h264 ! appsink", network),
        ("--camera", "v4l2src name=mysrc device=/dev/video0 ! videoconvert ! appsink", local),
        ("--camera", "uridecodebin uri=rtsp://127.0.0.1/front ! appsink", network),
        ("--camera", "uridecodebin uri=file:///opt/a.mp4 ! appsink", local),
    ]:
        image.install(option, value)
        assert families(image) == expected
        assert 'ExecStart="/opt/my python" -m' in (image / units.UNIT).read_text()


def test_an_older_unit_gets_the_restriction(image):
    unit = image / units.UNIT
    unit.write_text(re.sub(r"RestrictAddressFamilies=.*\n", "", unit.read_text()))
    image.install()
    assert families(image) == "AF_UNIX AF_NETLINK"


def test_doctor_finds_a_link_that_the_unit_forbids(image, monkeypatch):
    monkeypatch.setattr(checkup, "SYSTEM", image.root)
    config = Config(link=LinkSettings("udpin:127.0.0.1:14550"))
    ((mark, _, text),) = checkup.check_permissions(config)
    assert mark == checkup.FAIL and "may not use the network; `sudo edge-sa install`" in text
    image.install("--link", config.link.port)
    assert list(checkup.check_permissions(config)) == []


def test_a_private_configuration_and_its_copy_stay_private(image):
    config = image / units.CONFIG
    config.write_text(config.read_text() + "# mine\n")
    config.chmod(0o640)
    image.install("--baud", 9600)
    copies = *config.parent.iterdir(), image.slots.current / slots.CONFIG
    assert [path.stat().st_mode & 0o777 for path in copies] == [0o640] * 3


@pytest.mark.parametrize("path", [units.ENABLED, units.BUNDLES / "previous"])
def test_a_link_never_replaces_a_file(image, variant, refusal, path):
    (image / path).unlink(missing_ok=True)
    (image / path).write_text("mine")
    before = image.files()
    assert "would be lost" in refusal("install", "--root", image.root, variant(200), "--baud", 9600)
    assert image.files() == before


class PowerCut(BaseException):
    pass


def running(image):
    """What the service would start with, and whether the unit and the rules let it."""
    bundle = image.slots.open()
    config = load_config(bundle.path / slots.CONFIG)
    assert ("AF_INET" in families(image)) >= units.needs_network(config)
    assert ("ttyTHS1" in (image / units.RULES).read_text()) >= (config.link.port == "/dev/ttyTHS1")
    return bundle.manifest.particles, config.link.port


@pytest.mark.parametrize("rollback", [False, True])
def test_a_power_cut_at_any_step_leaves_a_bundle_with_its_own_configuration(
    image, variant, tmp_path, monkeypatch, rollback
):
    update = variant(200), "--link", "udpin:127.0.0.1:14550"
    pairs = [running(image), (200, update[2])]
    if rollback:
        image.install(*update)
        update, pairs = ["--rollback"], pairs[::-1]
    rename, found = Path.replace, []

    def failing(path, target):
        if next(renames) >= len(found):
            raise PowerCut
        return rename(path, target)

    finished = False
    while not finished:
        copy, renames = Image(tmp_path / str(len(found))), count()
        shutil.copytree(image.root, copy.root, symlinks=True)
        with monkeypatch.context() as patch, suppress(PowerCut):
            patch.setattr(Path, "replace", failing)
            copy.install(*update)
            finished = True
        found.append(running(copy))
    assert [pair for pair, _ in groupby(found)] == pairs
    assert load_config(copy / units.CONFIG).link.port == pairs[1][1]


def test_an_installation_of_the_first_release_is_rolled_back_with_its_configuration(image, variant):
    before = running(image)
    for name in (slots.CONFIG, slots.RULES):
        (image.slots.current / name).unlink()
    image.install(variant(200), "--link", "/dev/ttyTHS2")
    image.install("--rollback")
    assert running(image) == before


def test_login_consoles_are_kept_off_the_port_while_it_is_the_link(image, monkeypatch):
    def kept_off():
        return sorted(path.parent.name for path in (image / units.UNIT).parent.glob(units.CONSOLES))

    assert kept_off() == ["nvgetty.service.d", "serial-getty@ttyTHS1.service.d"]
    (image / units.ENABLED).with_name("nvgetty.service").touch()
    monkeypatch.setattr(checkup, "SYSTEM", image.root)
    assert list(checkup.check_consoles("/dev/ttyTHS1")) == []
    image.install("--link", "/dev/ttyACM0")
    assert kept_off() == []


@pytest.mark.parametrize(
    ("status", "edit", "failure"),
    [
        ({}, "", None),
        ({}, "relative = true\n", "has changes that are not in use"),
        ({"StatusText": "warning sensor_lost lost:camera"}, "", "lacks a sensor"),
        ({"ActiveState": "failed", "SubState": "failed"}, "", "is failed; see `journalctl"),
        ({"UnitFileState": "disabled"}, "", "does not start at boot"),
    ],
)
def test_a_bare_doctor_checks_the_service(image, monkeypatch, capsys, status, edit, failure):
    healthy = {"ActiveState": "active", "UnitFileState": "enabled", "StatusText": "normal"}
    monkeypatch.setattr(installed, "unit_status", lambda: {**healthy, "NRestarts": "0", **status})
    monkeypatch.setattr(checkup, "SYSTEM", image.root)
    (image / units.CONFIG).write_text(edit + (image / units.CONFIG).read_text())
    assert main(["doctor"]) == bool(failure)
    output = capsys.readouterr().out
    assert "reproduces its samples" in output and (failure or "normal") in output
