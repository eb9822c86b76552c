"""Which sensors have been missing for too long."""

from collections.abc import Collection, Iterable

from edge_sa.bundle.manifest import Manifest
from edge_sa.errors import InputError
from edge_sa.estimation.state import Stateful

GRACE_S = 1.0  # for a stale sensor, or two of its periods if that is longer
STATUS_PERIOD_S = 1.0  # of an autopilot's status groups, at the slowest
SETTLE_S = 2.5  # until one that is back counts again, as its channels take that long to be judged


def sensors_of(manifest: Manifest) -> dict[str, float]:
    """The period of each sensor that a bundle was learned with, by the name that users give it."""
    periods = {f"channel:{group}": info.period_s for group, info in manifest.groups.items()}
    if manifest.autopilot:
        periods |= {f"channel:{group}": STATUS_PERIOD_S for group in manifest.autopilot.learned}
    if info := manifest.odometry:
        periods["odometry"] = info.period_s
        if info.axes == 3:
            periods["height"] = info.period_s
        if info.yaw and info.route:
            periods["heading"] = info.period_s
    if manifest.camera:
        periods["camera"] = manifest.tick_s
    return periods


def checked_left_out(manifest: Manifest, names: Collection[str]) -> frozenset[str]:
    """Refuse a sensor that the bundle lacks. Height and heading go with the odometry."""
    sensors = sensors_of(manifest)
    status = manifest.autopilot.channels if manifest.autopilot else ()
    if unknown := sorted({*names} - {*sensors, *(f"channel:{group}" for group in status)}):
        raise InputError(f"can't leave out {unknown[0]}: this bundle has {', '.join(sensors)}")
    leaders = sensors.keys() & {"odometry", "camera"} or sensors.keys()
    if leaders <= set(names):
        raise InputError(
            f"can't leave out {' and '.join(sorted(leaders))}: nothing could be judged"
        )
    parts = sensors.keys() & {"height", "heading"} if "odometry" in names else ()
    return frozenset((*names, *parts))


class LostSensors(Stateful):
    """Gaps that follow one another closely add up, so a flickering sensor is lost too."""

    STATE = ("_missing",)

    def __init__(self, manifest: Manifest, left_out: Collection[str]) -> None:
        periods = sensors_of(manifest).items()
        self._grace = {name: max(GRACE_S, 2 * s) for name, s in periods if name not in left_out}
        self._missing: dict[str, tuple[float, float]] = {}  # seconds in all, and since the latest

    def stale(self, health: Iterable[str]) -> list[str]:
        """The sensors that these flags name, unless they were left out on purpose."""
        return [name for flag in health if (name := flag.removeprefix("stale:")) in self._grace]

    def step(self, dt: float, health: Collection[str], judging: bool) -> tuple[str, ...]:
        """Those that are lost. One that came up before the `judging` began was only late."""
        if not (health or self._missing):
            return ()
        stale = self.stale(health)
        before, settle_s = self._missing, SETTLE_S if judging else 0.0
        self._missing = {n: (s, age + dt) for n, (s, age) in before.items() if age + dt < settle_s}
        self._missing |= {name: (before.get(name, (0.0,))[0] + dt, 0.0) for name in stale}
        return tuple(sorted(n for n, (s, _) in self._missing.items() if s >= self._grace[n]))
