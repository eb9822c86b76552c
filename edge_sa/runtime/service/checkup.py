"""What `doctor` checks of the machine itself. Each failure comes with its fix."""

import grp
import importlib
import os
import platform
import pwd
import re
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from edge_sa import __version__
from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import CameraInfo
from edge_sa.cython_ext import INSTRUCTIONS
from edge_sa.errors import InputError
from edge_sa.monitor import Monitor
from edge_sa.perception.backends import cuda
from edge_sa.perception.backends.offline_cores import import_onnxruntime
from edge_sa.perception.backends.plans import tensorrt
from edge_sa.runtime import machine
from edge_sa.runtime.camera_source import CameraSource
from edge_sa.runtime.config import Config
from edge_sa.runtime.engines.choice import open_backend
from edge_sa.runtime.engines.settings import EngineSettings
from edge_sa.runtime.service import units

if TYPE_CHECKING:
    from edge_sa.runtime.camera import Camera

OK, NOTE, FAIL = "ok", "note", "FAIL"

# One of those three, what was checked, and what was found.
Check = tuple[str, str, str]

# Each library's oldest version that will do, and how to get it.
LIBRARIES = {
    "numpy": ((1, 21), "pip install numpy"),
    "cv2": ((4, 5), "pip install opencv-python-headless; on a Jetson, use JetPack's, with numpy<2"),
    "onnxruntime": ((1, 17), "pip install --upgrade onnxruntime"),
    "serial": ((3, 5), "pip install --upgrade pyserial"),
    "pymavlink": ((2, 4), "pip install --upgrade pymavlink"),
}
SYSTEM = Path("/")


def in_system(path: Path) -> Path:
    """One of the service's paths on this machine."""
    return SYSTEM / path.relative_to("/")


def check_versions() -> Iterator[Check]:
    """The software, and the processor that it runs on."""
    yield OK, "edge-sa", __version__
    yield OK, "python", f"{platform.python_version()} on {platform.machine()}"
    yield OK, "hardware", "{hardware}, power mode {power_mode}".format(**machine.describe())
    yield OK, "kernels", INSTRUCTIONS
    for name, (oldest, fix) in LIBRARIES.items():
        try:
            module = (
                import_onnxruntime() if name == "onnxruntime" else importlib.import_module(name)
            )
            version = module.__version__
        except ImportError as error:
            yield FAIL, name, f"{' '.join(str(error).split())}; {fix}"
            continue
        recent = tuple(map(int, re.findall(r"\d+", version))) >= oldest
        yield (OK, name, version) if recent else (FAIL, name, f"{version} is too old; {fix}")


def check_gpu(settings: EngineSettings, bundle: Bundle | None) -> Iterator[Check]:
    """A missing GPU is a failure only where the configuration asks for one."""
    if settings.backend == "onnxruntime":
        return
    lacking = FAIL if settings.backend == "tensorrt" else NOTE
    usable = True
    probes: dict[str, Callable[[], str]]
    probes = {"tensorrt": lambda: tensorrt().version, "gpu": cuda.gpu_name}
    for subject, probe in probes.items():
        try:
            yield OK, subject, probe()
        except InputError as error:
            usable = False
            yield lacking, subject, f"networks run on the CPU: {error}"
    if not (usable and bundle):
        return
    with closing(open_backend(bundle, settings)) as backend:
        Monitor(bundle, backend=backend)
        backend.start()
        backend.wait()
    for name in bundle.networks:
        if found := backend.comparisons.get(name):
            yield OK, name, f"the engine of {found.source} passes; runs on {found.chosen}"
        else:
            yield lacking, name, "has no usable engine; try a wider engine.precision"


def check_permissions(config: Config) -> Iterator[Check]:
    """Whether this user, and the service's, may open each device that is present, and the
    service the network if it needs that."""
    unit = in_system(units.UNIT)
    text = unit.read_text(errors="replace") if os.access(unit, os.R_OK) else ""
    if units.needs_network(config) and units.forbids_network(text):
        fix = "`sudo edge-sa install` with this link and camera allows it"
        yield FAIL, "permissions", f"the service may not use the network; {fix}"
    camera = CameraSource.parse(config.camera).name if config.camera else None
    for name in filter(None, (config.link.port, camera)):
        if not (name.startswith("/dev/") and os.access(name, os.F_OK)):
            continue
        status = Path(name).stat()
        group = {entry.gr_gid: entry.gr_name for entry in grp.getgrall()}.get(status.st_gid, "")
        by_group = group in units.GROUPS and status.st_mode & 0o060 == 0o060
        rule = f"`sudo edge-sa install` writes a rule for {shlex.quote(name)}"
        if not os.access(name, os.R_OK | os.W_OK):
            fix = f"run `sudo usermod -aG {group} $USER` and log in again" if by_group else rule
            yield FAIL, "permissions", f"this user can't open {name}; {fix}"
        elif _has_service() and not (by_group or status.st_mode & 0o006 == 0o006):
            yield FAIL, "permissions", f"the user {units.USER} can't open {name}; {rule}"
        else:
            yield OK, "permissions", name


def check_consoles(port: str | None) -> Iterator[Check]:
    """Login consoles that will take the port at boot, whether or not they have it now."""
    device = Path(os.path.realpath(port)).name if port else ""
    enabled = {path.name for path in (SYSTEM / "etc/systemd/system").glob("*.wants/*getty*")}
    for unit in sorted(enabled & {"nvgetty.service", f"serial-getty@{device}.service"}):
        if in_system(units.console_file(unit)).exists():
            continue
        mark = FAIL if device.startswith("ttyTHS") or "@" in unit else NOTE
        yield mark, "console", f"{unit} claims a UART; run `sudo systemctl disable --now {unit}`"


def check_camera(camera: "Camera", learned: CameraInfo | None, seconds: float) -> Iterator[Check]:
    """Read frames for so long, and compare their shape with the learned one."""
    from edge_sa.runtime.camera.v4l2 import V4L2Camera  # OpenCV is slow to import

    frames, shape = list[float](), (0, 0)
    end = time.monotonic() + seconds
    while not (frames and time.monotonic() > end) and (frame := camera.read()):
        frames.append(frame.t)
        shape = frame.image.shape[1], frame.image.shape[0]
    if not frames:
        yield FAIL, "camera", f"{camera.name}: {camera.source.trouble()}"
        return
    if isinstance(camera.source, V4L2Camera) and camera.source.refusal:
        yield FAIL, "camera", f"{camera.name}: {camera.source.refusal}"
    try:
        if learned:
            learned.check(*shape, camera.name)
    except InputError as error:
        yield FAIL, "camera", str(error)
        return
    rate = (len(frames) - 1) / (frames[-1] - frames[0] or 1)
    yield OK, "camera", "{}x{} at {:.1f} Hz".format(*shape, rate)


def _has_service() -> bool:
    return any(user.pw_name == units.USER for user in pwd.getpwall())
