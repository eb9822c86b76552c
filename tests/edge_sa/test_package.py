"""`edge-sa package` with stand-ins for the wheels, installed into a folder by the real dpkg."""

import shutil
import subprocess
import zipfile

import pytest

from edge_sa import __version__
from edge_sa.cli import main
from edge_sa.package import LIBRARIES
from edge_sa.runtime.config import load_config

pytestmark = pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="dpkg is not installed")


@pytest.fixture
def package(tmp_path, bundle_path):
    for python in ("3.10", "3.12"):
        (folder := tmp_path / "wheels" / python).mkdir(parents=True)
        for name in (f"edge_sa-{__version__}", *LIBRARIES):
            with zipfile.ZipFile(folder / f"{name}-linux_aarch64.whl", "w") as wheel:
                wheel.writestr("built_for", python)

    def arguments(*options):
        own = "package", bundle_path, "--wheels", tmp_path / "wheels", "-o", tmp_path / "cart.deb"
        return [str(word) for word in (*own, *options)]

    return arguments


@pytest.fixture
def root(tmp_path, monkeypatch):
    """Its database is empty, and this user need not be root."""
    root = tmp_path / "an image"
    for folder in ("var/lib/dpkg", "usr/bin"):
        (root / folder).mkdir(parents=True)
    (root / "var/lib/dpkg/status").touch()
    (root / "usr/bin/python3").symlink_to("python3.12")
    monkeypatch.setenv("DPKG_FORCE", "depends,not-root,bad-path")
    return root


def test_a_board_keeps_its_configuration_until_a_package_brings_another(package, root, tmp_path):
    def baud_after(*options):
        assert main(package("--link", "/dev/ttyTHS1", *options)) == 0
        assert main(["install", str(tmp_path / "cart.deb"), "--root", str(root)]) == 0
        return load_config(current / "edge-sa.toml").link.baud

    current = root / "opt/edge-sa/bundles/current"
    assert baud_after() == 115200
    assert (current / "runtime/site/built_for").read_text() == "3.12"
    assert main(["install", "--root", str(root), "--baud", "9600"]) == 0
    assert (baud_after(), baud_after("--baud", "57600")) == (9600, 57600)
    assert main(["install", "--root", str(root), "--rollback"]) == 0
    assert load_config(current / "edge-sa.toml").link.baud == 9600
    assert baud_after("--baud", "57600") == 57600
    assert "current/runtime/python -m" in (root / "etc/systemd/system/edge-sa.service").read_text()
    depends = subprocess.check_output(["dpkg-deb", "--field", tmp_path / "cart.deb", "Depends"])
    assert b"python3 (>= 3.10), python3 (<< 3.13)" in depends


def test_what_could_not_work_is_refused(package, root, tmp_path, refusal):
    assert "was learned without a camera" in refusal(*package("--camera", "csi:0"))
    assert "run `make wheels`" in refusal(*package("--wheels", tmp_path))
    assert "must end in .deb" in refusal(*package("-o", tmp_path / "cart"))
    (tmp_path / "other.deb").write_text("mine")
    assert "would be lost" in refusal(*package("-o", tmp_path / "other.deb"))
    assert main(package()) == 0
    assert "use `dpkg -i`" in refusal("install", tmp_path / "cart.deb")
    assert "not the root of a Debian" in refusal(
        "install", tmp_path / "cart.deb", "--root", tmp_path
    )
    (root / "usr/bin/python3").unlink()
    (root / "usr/bin/python3").symlink_to("python3.11")
    assert "could not install" in refusal("install", tmp_path / "cart.deb", "--root", root)
    (tmp_path / "wheels/3.10/numpy-linux_aarch64.whl").unlink()
    assert "3.10: has no wheel of numpy" in refusal(*package())
