"""One Debian package with all that a 64-bit ARM board needs: code, bundle and configuration."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from edge_sa import __version__
from edge_sa.atomic import staged
from edge_sa.bundle import Bundle
from edge_sa.errors import InputError
from edge_sa.runtime.config import Config
from edge_sa.runtime.service.config_text import config_text
from edge_sa.runtime.service.installation import run_program
from edge_sa.runtime.service.slots import bundle_files

SCRIPTS = Path(__file__).with_name("scripts")
PAYLOAD = "usr/lib/edge-sa"  # which the service never reads, so that unpacking can't break it
PLACES = {"postinst": "DEBIAN", "prerm": "DEBIAN", "postrm": "DEBIAN", "python": PAYLOAD}
PLACES |= {"edge-sa": "usr/bin"}
LIBRARIES = "numpy", "opencv", "msgspec", "onnxruntime", "pymavlink", "pyserial"
CONTROL = """\
Package: edge-sa
Version: {version}
Architecture: arm64
Maintainer: edge-sa
Section: misc
Priority: optional
Installed-Size: {kilobytes}
Depends: python3 (>= 3.{oldest}), python3 (<< 3.{too_new}), libstdc++6, systemd, udev
Description: on-board anomaly monitor for drones and golf carts
 It holds the monitor for Python {pythons}, its libraries, and one vehicle's bundle.
"""


def build_package(bundle: Bundle, config: Config | None, wheels: Path, output: Path) -> list[str]:
    """Write the .deb file, and return the versions of Python that it serves.

    `wheels` has a folder for each of those. Without a `config`, a board keeps its own.
    """
    pythons = _pythons(wheels)
    with tempfile.TemporaryDirectory() as scratch, staged(output) as new:
        tree = Path(scratch, "edge-sa")
        files = {f"bundle/{name}": data for name, data in bundle_files(bundle.path).items()}
        if config:
            files["edge-sa.toml"] = config_text(config).encode()
        for name, data in files.items():
            _put(tree / PAYLOAD / name, data)
        for name, folder in PLACES.items():
            _put(tree / folder / name, (SCRIPTS / name).read_bytes()).chmod(0o755)
        for python in pythons:
            _add_runtime(tree / PAYLOAD, wheels / python)
        _put(tree / "DEBIAN/control", _control(tree, pythons).encode())
        for path in (tree, *filter(Path.is_dir, tree.rglob("*"))):
            path.chmod(0o755)
        # Wheels are compressed already, and gzip is what every dpkg can read.
        run_program(
            "dpkg-deb", "--root-owner-group", "-Zgzip", "-z1", "--build", str(tree), str(new)
        )
    return pythons


def install_package(package: Path, root: Path) -> None:
    """Into a mounted image, by its own dpkg database. Nothing of the image is run."""
    if not (root / "var/lib/dpkg/status").is_file():
        raise InputError(f"{root}: is not the root of a Debian or Ubuntu system")
    forced = "--force-architecture", "--force-script-chrootless"
    command = "dpkg", f"--root={root.resolve()}", *forced, "--install", str(package.absolute())
    if subprocess.run(command, env={**os.environ, "EDGE_SA_PYTHON": sys.executable}).returncode:
        raise InputError(f"{package}: dpkg could not install it, for the reason above")


def is_own_package(file: Path) -> bool:
    """Whether it is an earlier one, which may be replaced."""
    command = "dpkg-deb", "--field", str(file.absolute()), "Package"
    return subprocess.run(command, capture_output=True, check=False).stdout == b"edge-sa\n"


def _pythons(wheels: Path) -> list[str]:
    own = wheels.glob(f"3.*/edge_sa-{__version__}-*aarch64.whl")
    found = {path.parent.name for path in own if re.fullmatch(r"3\.\d+", path.parent.name)}
    if not found:
        raise InputError(
            f"{wheels}: has no aarch64 wheels of edge-sa {__version__}; run `make wheels` in a "
            "clone, and name its folder `wheels` with --wheels"
        )
    for python, name in product(found, LIBRARIES):
        if not any((wheels / python).glob(f"{name}*.whl")):
            raise InputError(f"{wheels / python}: has no wheel of {name}; run `make wheels` again")
    return sorted(found, key=lambda version: int(version[2:]))


def _add_runtime(payload: Path, folder: Path) -> None:
    """A list of its archives, which are stored once for all Pythons. Its hash names the runtime."""
    names = []
    for path in sorted([*folder.glob("*.whl"), *folder.glob("*.zip")]):
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        names.append(f"{digest}-{path.name}")
        (payload / "archives").mkdir(exist_ok=True)
        shutil.copyfile(path, payload / "archives" / names[-1])
        (payload / "archives" / names[-1]).chmod(0o644)
    _put(payload / f"python{folder.name}.list", "".join(f"{name}\n" for name in names).encode())


def _control(tree: Path, pythons: list[str]) -> str:
    return CONTROL.format(
        version=__version__,
        kilobytes=sum(path.stat().st_size for path in tree.rglob("*")) // 1024,
        oldest=pythons[0][2:],
        too_new=int(pythons[-1][2:]) + 1,
        pythons=", ".join(pythons),
    )


def _put(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    path.chmod(0o644)
    return path
