"""The sentence that goes with a live verdict."""

from math import isfinite, nan

from edge_sa.detectors.registry import limits_of
from edge_sa.detectors.sentences import sentence, strength_of, telling
from edge_sa.detectors.wording import lead_of_cause
from edge_sa.estimation.evidence import LASTING
from edge_sa.monitor import Monitor
from edge_sa.values import SENSOR_LOST, Verdict

UNKNOWN = nan, nan
WITHOUT_CAUSE = {
    "starting": "Starting: nothing is judged yet.",
    "normal": "Normal.",
    "standby": "Standing by: nothing is judged.",
}


class Explainer:
    """Call it with each verdict, before the monitor's next step."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._limits = monitor, limits_of(monitor.manifest)
        self._latest: dict[str, str] = {}  # for each cause, as an alarm outlasts its signals

    def __call__(self, verdict: Verdict) -> str:
        self._latest = {
            cause: self._of_signals(verdict, cause) or self._latest.get(cause, "")
            for cause in verdict.causes
        }
        sentences = [
            text or f"{lead_of_cause(cause)}{_lost(verdict, cause)}."
            for cause, text in self._latest.items()
        ]
        return " ".join(sentences) or WITHOUT_CAUSE.get(verdict.state, verdict.state)

    def _of_signals(self, verdict: Verdict, cause: str) -> str:
        """Of those that are high, the most telling."""
        monitor, high = self._monitor, {}
        limits = self._limits[monitor.estimate.page]
        for signal in monitor.signals:
            if signal.cause == cause and signal.name in limits:
                strength = strength_of(verdict.signals[signal.name], limits[signal.name])
                if strength > LASTING.threshold:
                    high[signal] = telling(signal, strength, verdict.parts)
        if not high:
            return ""
        signal = max(high, key=high.__getitem__)
        numbers = verdict.signals[signal.name], limits[signal.name][1]
        if signal.quantity:
            numbers = monitor.measurements().get(signal.name, UNKNOWN)
        return sentence(signal, *numbers) if isfinite(sum(numbers)) else ""


def _lost(verdict: Verdict, cause: str) -> str:
    return f": {', '.join(verdict.lost)}" if cause == SENSOR_LOST and verdict.lost else ""
