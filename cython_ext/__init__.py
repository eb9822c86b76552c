"""Numerical kernels, in the fastest build that this processor can run."""

import importlib
import inspect
import platform
from typing import TYPE_CHECKING

from .specs import Block as Block
from .specs import Drift as Drift
from .specs import RouteFit as RouteFit
from .specs import RouteNodes as RouteNodes
from .specs import Transitions as Transitions

VARIANTS: list[str] = importlib.import_module("._baseline", __name__).runnable_variants()
_BASELINES = {"x86_64": "sse2", "aarch64": "neon", "arm64": "neon"}
INSTRUCTIONS = VARIANTS[-1].replace("baseline", _BASELINES.get(platform.machine(), "generic"))

if TYPE_CHECKING:
    from ._api import *  # noqa: F403
else:
    _kernels = importlib.import_module(f"._{VARIANTS[-1]}", __name__)
    globals().update(inspect.getmembers(_kernels, inspect.isclass))
