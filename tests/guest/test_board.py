"""One board's life, in order: flashed, used, updated and cleared. See `.ci/guest`."""

import os
import shutil
import subprocess
import time
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from edge_sa.calibration.learn import learn
from edge_sa.cli import main
from edge_sa.demo import BUNDLE
from edge_sa.export.bundle import export
from edge_sa.recording import Recording, write_recording
from edge_sa.simulator import Drive
from edge_sa.values import Odometry
from tests.guest.machine import Cart, Machine, until

pytestmark = pytest.mark.skipif(
    "EDGE_SA_WHEELS" not in os.environ, reason="EDGE_SA_WHEELS does not name the aarch64 wheels"
)

LINK = '[link]\nprotocol = "frames"\nport = "/dev/ttyUSB0"\n'
BUNDLES, RUNTIMES = "/opt/edge-sa/bundles", "/opt/edge-sa/runtimes"
UPDATE = "dpkg -i /root/new.deb"


def package(bundle, settings, wheels, output):
    (config := output.with_suffix(".toml")).write_text(settings)
    arguments = "package", bundle, "--config", config, "--wheels", wheels, "-o", output
    assert main(list(map(str, arguments))) == 0


@pytest.fixture(scope="module")
def board(tmp_path_factory, bundle_path):
    """The update has other code, and a configuration that the old bundle would refuse."""
    folder, wheels = tmp_path_factory.mktemp("guest"), Path(os.environ["EDGE_SA_WHEELS"])
    subprocess.run([Path(__file__).with_name("system.sh"), folder], check=True)
    root, samples = folder / "root", Drive(seconds=200, seed=1, camera=False).stream()
    write_recording(folder / "laps", (sample for sample in samples if isinstance(sample, Odometry)))
    export(learn([Recording(folder / "laps")]), folder / "old")
    package(folder / "old", LINK, wheels, folder / "old.deb")
    shutil.copytree(wheels, folder / "newer")
    for python in (folder / "newer").iterdir():
        with zipfile.ZipFile(python / "more.zip", "w") as more:
            more.writestr("more.py", "")
    settings = f'without = ["channel:control"]\n{LINK}'
    package(bundle_path, settings, folder / "newer", root / "root/new.deb")
    shutil.copytree(BUNDLE, root / "root/demo")
    assert main(["install", str(folder / "old.deb"), "--root", str(root)]) == 0
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "3G"], check=True)
    with closing(Cart()) as cart:
        machine = Machine(folder, cart)
        yield machine
        machine.cut_power()
    shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def journal_of_a_failure(board, request):
    failed = request.session.testsfailed
    yield
    if request.session.testsfailed > failed:
        print(
            board.run(
                "journalctl --no-pager -n 80 -u edge-sa; ls -lR /dev/edge-sa /dev/serial", None
            )
        )


def process(board):
    return board.run("systemctl show --value --property MainPID edge-sa")


def is_updated(board):
    """Bundle, configuration and code must agree, and give verdicts."""
    board.cart.hears("normal")
    marks = (
        "grep -q control manifest.json",
        "grep -q ^without edge-sa.toml",
        "ls runtime/site/more.py",
    )
    found = {board.run(f"cd {BUNDLES}/current; {m} > /dev/null 2>&1; echo $?; cd /") for m in marks}
    assert found == {"0"} or "0" not in found
    return found == {"0"}


def test_the_first_boot_gives_verdicts_on_a_read_only_root(board):
    board.boot("ro")
    board.cart.hears("normal")
    assert "Read-only" in board.run("touch /var/lib/any", status=1)
    assert board.run("systemctl --failed --no-legend") == ""
    assert "black box: can't write" in board.run("journalctl --no-pager -u edge-sa")


def test_it_gives_verdicts_with_no_login_and_doctor_agrees(board):
    board.boot()
    board.cart.hears("normal")
    assert board.run(f"stat -c %U /proc/{process(board)}") == "edge-sa"
    assert "service" in board.run("edge-sa doctor | grep '^ok.*normal'")


def test_a_replug_needs_no_restart(board):
    before = process(board)
    board.unplug()
    until(lambda: "no_data" in board.run("systemctl show --property StatusText edge-sa"))
    assert "lacks a sensor" in board.run("edge-sa doctor", status=1)
    board.plug()
    board.cart.hears("normal")
    assert process(board) == before


def test_the_watchdog_restarts_a_loop_that_hangs(board):
    board.run(f"kill -STOP {(before := process(board))}")
    until(lambda: process(board) not in (before, "0"))
    board.cart.hears("normal")
    assert "Watchdog timeout" in board.run("journalctl --no-pager -u edge-sa")


def test_another_adapter_is_taken_up_without_a_standby(board):
    board.run("edge-sa install --link /dev/serial/by-id/*")
    board.unplug()
    board.adapter = "second"
    board.plug()
    board.run("edge-sa install --link /dev/serial/by-id/*")
    board.cart.hears("normal")
    assert 'ATTRS{serial}=="second"' in board.run("cat /etc/udev/rules.d/99-edge-sa.rules")


def test_a_v4l2_camera_is_asked_for_its_mode_and_onnxruntime_runs(board):
    board.run("modprobe vivid; udevadm settle")
    output = board.run("edge-sa doctor /root/demo --seconds 1 --camera 0:352x288@30", status=1)
    board.run("modprobe -r vivid")
    assert "reproduces its samples" in output and "instead of 352x288@30" in output


def test_a_power_cut_in_an_alarm_keeps_its_clip(board):
    clips = "cat /var/lib/edge-sa/blackbox/*/odometry.csv 2> /dev/null | wc -l"
    board.cart.hears("normal")
    before, board.cart.stalled = int(board.run(clips)), True
    assert "speed" in board.cart.hears("alarm").causes
    time.sleep(3)
    board.cut_power()
    board.cart.stalled = False
    board.boot()
    board.cart.hears("normal")
    assert int(board.run(clips)) > before + 20


@pytest.mark.parametrize(
    ("step", "updated"),
    [
        ("ls /usr/lib/edge-sa/archives/*.dpkg-new", False),
        (f"ls {RUNTIMES}/.new/site/numpy", False),
        (f"ls {BUNDLES}/.bundle-*/new", False),
        ("grep ^without /etc/edge-sa/edge-sa.toml", None),  # just before the switch
        (f"grep ^without {BUNDLES}/current/edge-sa.toml", True),
    ],
    ids=["unpacking", "the code", "the bundle", "the configuration", "the switch"],
)
def test_a_power_cut_in_an_update_leaves_the_old_or_the_new(board, step, updated):
    board.cut_power_when(f"{step} > /dev/null 2>&1", UPDATE)
    board.boot()
    assert updated in (None, is_updated(board))


def test_a_rollback_returns_to_all_of_the_old_and_an_update_waits_for_standby(board):
    board.run(UPDATE)
    before = process(board)
    board.run("edge-sa install --rollback")
    assert not is_updated(board) and process(board) == before
    board.cart.engaged = False
    until(lambda: process(board) not in (before, "0"))
    board.cart.hears("standby")
    board.cart.engaged = True
    board.cart.hears("normal")


def test_removal_leaves_only_the_black_box(board):
    board.run("dpkg --purge edge-sa")
    places = "/opt/* /etc/edge-sa /etc/systemd/system/*/edge* /etc/*/*/*edge-sa* /usr/*/edge-sa"
    assert board.run(f"ls -d {places} 2> /dev/null", status=2) == ""
    assert process(board) == "0"
    assert board.run("ls /var/lib/edge-sa/blackbox/*/odometry.csv")
