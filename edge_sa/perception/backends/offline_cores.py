"""Importing onnxruntime on an ARM board that has some cores offline, as a Jetson has by default.

Its library lists the cores that are present, and overruns a table of those that are online. That
aborts the process at import (microsoft/onnxruntime issues 24221 and 25103). Only root can change
the list, so a copy of the library is loaded in its place, which reads the other one.
"""

import ctypes
import importlib
import platform
import sys
from importlib.machinery import ExtensionFileLoader, PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType

PRESENT, ONLINE = Path("/sys/devices/system/cpu/present"), Path("/sys/devices/system/cpu/online")
LIBRARY = "onnxruntime.capi.onnxruntime_pybind11_state"


def import_onnxruntime() -> ModuleType:
    """Use this instead of `import onnxruntime`."""
    on_arm = platform.machine() == "aarch64" and PRESENT.exists()
    if on_arm and LIBRARY not in sys.modules and PRESENT.read_text() != ONLINE.read_text():
        _load_for_online_cores()
    return importlib.import_module("onnxruntime")


def _load_for_online_cores() -> None:
    package = find_spec("onnxruntime")
    folders = [
        f"{folder}/capi" for folder in (package and package.submodule_search_locations) or ()
    ]
    if not ((found := PathFinder.find_spec(LIBRARY, folders)) and found.origin):
        return
    old = bytes(PRESENT) + b"\0"
    code = Path(found.origin).read_bytes().replace(old, bytes(ONLINE).ljust(len(old), b"\0"))
    # It stays open, as the loader would take a later file of the same number for this one.
    descriptor = ctypes.CDLL(None).memfd_create(LIBRARY.encode(), 0)  # conda's `os` lacks it
    copy = Path(f"/proc/self/fd/{descriptor}")
    copy.write_bytes(code)
    loader = ExtensionFileLoader(LIBRARY, str(copy))
    spec = spec_from_loader(LIBRARY, loader)
    assert spec
    sys.modules[LIBRARY] = module = module_from_spec(spec)
    loader.exec_module(module)
