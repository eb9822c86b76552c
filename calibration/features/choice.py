"""The optional parts of a model: what each needs, its default, and its learner."""

from collections.abc import Callable, Collection
from importlib import import_module
from typing import NamedTuple

from edge_sa.bundle.manifest import Manifest
from edge_sa.calibration.features.learner import Learned, TrainingData
from edge_sa.errors import InputError


class Feature(NamedTuple):
    """`default` is what the recordings must have for it to be on unasked."""

    needs: tuple[str, ...]
    default: str = ""


# docs/accuracy.md has the figures behind the defaults.
FEATURES = {
    "rotation": Feature(("odometry",), "odometry"),
    "weaving": Feature(("odometry",), "a route"),
    "lanes": Feature(("odometry",)),
    "coupling": Feature(("channels", "odometry or a camera")),
    "networks": Feature(("a camera",)),
    "flow": Feature(("a camera",), "a camera alone"),
    "light": Feature(("a camera",), "a camera"),
    "reckoning": Feature(("odometry",), "odometry"),
}
# Each of these has a module and a learner of its name, and they are learned in this order.
LEARNERS = ("weaving", "coupling", "flow", "light", "reckoning", "neighbour", "advice")


def chosen(manifest: Manifest, added: Collection[str], dropped: Collection[str]) -> list[str]:
    """The defaults for these sensors, with the user's changes."""
    info = manifest.odometry
    has = {
        "odometry": info,
        "a route": info and info.route,
        "a camera": manifest.camera,
        "a camera alone": manifest.camera and not info,
        "channels": manifest.groups,
        "odometry or a camera": info or manifest.camera,
    }
    for name in (*added, *dropped):
        if name not in FEATURES:
            raise InputError(f"there is no feature {name}; choose from {', '.join(FEATURES)}")
        if name in added and (lacking := [need for need in FEATURES[name].needs if not has[need]]):
            raise InputError(f"{name} needs {lacking[0]}, which the recordings lack")
    wanted = (n for n, feature in FEATURES.items() if n in added or has.get(feature.default))
    return [name for name in wanted if name not in dropped]


def learners(manifest: Manifest) -> list[Callable[[TrainingData], Learned]]:
    """Imported when they are needed, as some of them bring PyTorch."""
    return [
        getattr(import_module(f"edge_sa.calibration.features.{name}"), f"learn_{name}")
        for name in LEARNERS
        if name in manifest.features
    ]
