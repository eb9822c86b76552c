"""When the black box records: around the onset of each alarm's cause, and of a sensor's loss."""

from collections.abc import Sequence
from math import inf

from edge_sa.runtime.blackbox.settings import BlackBoxSettings
from edge_sa.values import SENSOR_LOST, Verdict

STANDING_S = 60.0  # of an alarm are recorded after its latest onset
RENEW_S = 300.0  # without a cause, after which it is new again although the alarm stood meanwhile


class Episode:
    """Finds the onsets among causes that come and go. It ends after `calm_s` without any."""

    def __init__(self, calm_s: float) -> None:
        self._calm_s, self._latest_t = calm_s, -inf
        self._seen_at: dict[str, float] = {}

    def onsets(self, t: float, causes: Sequence[str]) -> list[str]:
        """Those of a tick's causes that are new."""
        if not causes:
            if t - self._latest_t > self._calm_s:
                self._seen_at.clear()
            return []
        new = [cause for cause in causes if t - self._seen_at.get(cause, -inf) > RENEW_S]
        self._seen_at.update(dict.fromkeys(causes, t))
        self._latest_t = t
        return new


class Trigger:
    """Ticks are to be recorded up to the time `until`."""

    def __init__(self, settings: BlackBoxSettings) -> None:
        self.until = self._onset_t = self._standing_until = -inf
        self._after_s = settings.after_s
        calm_s = settings.before_s + settings.after_s  # within which two clips would overlap
        self._alarms, self._losses = Episode(calm_s), Episode(calm_s)
        self._under_way = False

    def add(self, verdict: Verdict, heard: bool) -> list[str]:
        """Return the onsets at this tick, like "speed" and "sensor_lost:odometry".

        `heard` says that the controller sent something in it.
        """
        t, alarm = verdict.t, verdict.state == "alarm"
        causes = verdict.causes or (verdict.cause,)
        onsets = self._alarms.onsets(t, causes if alarm else ())
        if onsets:
            self._standing_until = t + STANDING_S
        onsets += self._losses.onsets(
            t, self._lost_under_way(verdict, SENSOR_LOST in causes, heard)
        )
        if onsets:
            self._onset_t = t
        if onsets or (alarm and t <= self._standing_until):
            self.until = t + self._after_s
        return onsets

    def cut_short(self) -> None:
        """Record only what follows the latest onset directly, and no more of a standing alarm."""
        self.until, self._standing_until = self._onset_t + self._after_s, -inf

    def _lost_under_way(self, verdict: Verdict, is_cause: bool, heard: bool) -> list[str]:
        """A controller that was never heard, or that last said it stood by, is switched off."""
        missing = is_cause or verdict.state == "no_data"
        if verdict.state == "standby":
            self._under_way = False
        elif verdict.state != "no_data" and (heard or not (missing or verdict.state == "starting")):
            self._under_way = True
        if not (missing and self._under_way):
            return []
        return [f"{SENSOR_LOST}:{sensor}" for sensor in verdict.lost] or [SENSOR_LOST]
