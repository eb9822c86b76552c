"""Numerical kernels, in the fastest build that this processor can run."""

import importlib
import platform
from typing import TYPE_CHECKING

from .specs import Block, Transitions

VARIANTS: list[str] = importlib.import_module("._baseline", __name__).runnable_variants()
_BASELINES = {"x86_64": "sse2", "aarch64": "neon", "arm64": "neon"}
INSTRUCTIONS = VARIANTS[-1].replace("baseline", _BASELINES.get(platform.machine(), "generic"))

if TYPE_CHECKING:
    from ._api import (
        BlockFilter,
        ChannelMeans,
        ChannelRegression,
        ClusterScores,
        Cusum,
        Dictionary,
        LaneInformation,
        NeuralGas,
        Shrinker,
        Stateful,
        SwitchingFilter,
    )
else:
    _kernels = importlib.import_module(f"._{VARIANTS[-1]}", __name__)
    Cusum = _kernels.Cusum
    BlockFilter = _kernels.BlockFilter
    ChannelMeans = _kernels.ChannelMeans
    ClusterScores = _kernels.ClusterScores
    ChannelRegression = _kernels.ChannelRegression
    Dictionary = _kernels.Dictionary
    LaneInformation = _kernels.LaneInformation
    NeuralGas = _kernels.NeuralGas
    Shrinker = _kernels.Shrinker
    Stateful = _kernels.Stateful
    SwitchingFilter = _kernels.SwitchingFilter

__all__ = [
    "INSTRUCTIONS",
    "VARIANTS",
    "Block",
    "BlockFilter",
    "ChannelMeans",
    "ChannelRegression",
    "ClusterScores",
    "Cusum",
    "Dictionary",
    "LaneInformation",
    "NeuralGas",
    "Shrinker",
    "Stateful",
    "SwitchingFilter",
    "Transitions",
]
