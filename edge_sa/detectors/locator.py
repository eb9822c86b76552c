"""Whether the odometry agrees with the position from the camera alone."""

from math import hypot

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.detectors.protocol import Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.signals import LIMIT, Measurement, Quantity, Signal
from edge_sa.perception.backends import Backend

FLOOR = 0.5  # of the camera's uncertainty, in seconds of travel at the typical speed
READOUTS = ("camera_x", "camera_y", "camera_z", "camera_sigma", "camera_vx", "camera_vy")
DISTANCE = Quantity("the distance between their positions", "m", LIMIT)
APART = Signal("camera_odometry", "state", "camera", "camera_disagrees", 2.0, DISTANCE, assumed=2.0)


class LocatorDetector(Detector):
    """Its signal is in standard deviations."""

    readouts = READOUTS

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        assert bundle.manifest.odometry
        self._floor_m = FLOOR * bundle.manifest.odometry.speed
        self._limits = [
            own.get(APART.name, (0, APART.assumed))[1] for own in bundle.manifest.page_limits
        ]

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        return [APART]

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        assert estimate.fix
        (position, z, velocity, sigma), (east, north, up) = estimate.fix, estimate.layout.centre
        place = position.real + east, position.imag + north, z + up
        signals = dict(zip(READOUTS, (*place, sigma, velocity.real, velocity.imag), strict=True))
        if (motion := estimate.motion) and estimate.recognised:
            signals[APART.name] = abs(motion.position - position) / hypot(sigma, self._floor_m)
        return Findings(signals)

    def measure(self, inputs: TickInputs, estimate: Estimate) -> dict[str, Measurement]:
        if not ((fix := estimate.fix) and (motion := estimate.motion) and estimate.recognised):
            return {}
        normal = self._limits[estimate.page] * hypot(fix.sigma, self._floor_m)
        return {APART.name: Measurement(abs(motion.position - fix.position), normal)}
