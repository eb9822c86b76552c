"""Whether each motor needs more than the manoeuvre calls for, and whether the wind is safe."""

from math import isnan

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.detectors.protocol import Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.phases import PHASE_READOUTS
from edge_sa.estimation.rotors import GUST_M_S, MOTOR, SPEED, RotorFit
from edge_sa.estimation.signals import SUDDEN, Signal
from edge_sa.estimation.telemetry import PATIENT, blaming
from edge_sa.perception.backends import Backend

THRUST = 0.06  # of the hover's output: the least limit of all motors together


class Multirotor(Detector):
    """What a flight begins with is a figure for maintenance. A change in flight is a fault."""

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        assert bundle.manifest.autopilot
        trims = [f"trim_{i + 1}" for i in range(len(bundle.manifest.autopilot.outputs))]
        self._names = [signal.name for signal in self.signals(bundle.manifest)]
        self._states = (*trims, "payload", "battery_drain", "wind")
        self.readouts = (*self._states, *PHASE_READOUTS)

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        assert manifest.autopilot
        numbers = range(1, len(manifest.autopilot.outputs) + 1)
        speeds = (
            blaming(f"rpm_{n}", "outputs", f"motor {n} at the wrong speed", 100 * SPEED)
            for n in numbers
            if "rpm" in manifest.autopilot.channels
        )
        motors = (blaming(f"motor_{n}", "outputs", f"motor {n} weak", 100 * MOTOR) for n in numbers)
        return [
            *(signal._replace(alike="motor", strongest=SUDDEN) for signal in motors),
            blaming("imbalance", "outputs", "two or more motors weak", 100 * THRUST),
            blaming("thrust_lost", "outputs", "all motors weak", 100 * THRUST),
            blaming("load_lost", "outputs", "load lost", 100 * THRUST)._replace(strongest=PATIENT),
            blaming("gust", "wind", "wind {:.0f} m/s over the usual", GUST_M_S),
            *(signal._replace(alike="rpm", strongest=PATIENT) for signal in speeds),
        ]

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        if not (fit := estimate.rotors):
            return Findings()
        signals = dict(zip(PHASE_READOUTS, fit.phases.tolist(), strict=True))
        if not fit.flying:
            return Findings(signals | dict.fromkeys(self._names, 0.0))
        speeds = (0.0 if isnan(error) else 100 * abs(error) for error in fit.speeds)
        gust = 0.0 if isnan(fit.gust) and not isnan(fit.wind) else fit.gust
        signals.update(zip(self._names, (*_shortfalls(fit), gust, *speeds), strict=True))
        percent = (100 * state for state in (*fit.trims, fit.payload, fit.drain))
        signals.update(zip(self._states, (*percent, fit.wind), strict=True))
        return Findings(signals)


def _shortfalls(fit: RotorFit) -> list[float]:
    """In percent, less what an error of the model or the accelerometer could make.

    A gust or a turn raises two motors or more, so each counts by how far it leads the next.
    The imbalance is how far the second leads the lowest, unless one leads them all.
    """
    lowest, *_, second, highest = sorted(fit.motors)
    motors = [own - max(second, 0.0) - fit.torque_error for own in fit.motors]
    for motor in fit.switched_off:
        motors[motor] = 1.0
    imbalance = second - lowest - 2 * (highest - second + fit.torque_error)
    together = fit.common - fit.sag - fit.lift_error, -fit.common - fit.lift_error
    return [100 * max(value, 0.0) for value in (*motors, imbalance, *together)]
