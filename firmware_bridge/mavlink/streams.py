"""Asking the autopilot for the messages that the monitor needs, and seeing that they come."""

from collections import Counter, deque
from collections.abc import Callable, Collection
from math import inf

from edge_sa.firmware_bridge.mavlink.channels import CHANNEL_HZ, ESC_MESSAGES, sources
from edge_sa.firmware_bridge.mavlink.packets import Message, mav
from edge_sa.firmware_bridge.mavlink.situation import situation_rates
from edge_sa.firmware_bridge.mavlink.vehicles import Vehicle
from edge_sa.firmware_bridge.settings import LinkSettings

GLOBAL_HZ = ESTIMATOR_HZ = 5.0
ORIGIN_HZ = 1.0
LOWER_RATES_HZ = (30.0, 20.0, 10.0, 5.0, 2.0, 1.0)
ANSWER_S = 0.5
REVIEW_S = 4.0
SLOW = 0.5  # of the rate that was asked for
DROP_S, DROP_PERIODS = 0.2, 2.0  # a gap in the positions of more than both is a reset of the rates
OPTIONAL = ESC_MESSAGES  # which not every build of an autopilot has
POSITION = "LOCAL_POSITION_NED"


def wanted_rates(
    vehicle: Vehicle, settings: LinkSettings, groups: Collection[str]
) -> dict[str, float]:
    """Return each message that is needed and its rate in Hz, the most important first."""
    rate = settings.rate_hz
    rates = {POSITION: rate, "GLOBAL_POSITION_INT": min(rate, GLOBAL_HZ), "ATTITUDE": rate}
    if vehicle.is_px4:
        rates["ODOMETRY"] = min(rate, CHANNEL_HZ)  # for its reset counter; ArduPilot has none
    rates["ESTIMATOR_STATUS" if vehicle.is_px4 else "EKF_STATUS_REPORT"] = min(rate, ESTIMATOR_HZ)
    if settings.vision:
        rates["GPS_GLOBAL_ORIGIN"] = ORIGIN_HZ
    for name, group, hz, _ in sources(vehicle):
        if group in groups:
            rates[name] = max(rates.get(name, 0.0), min(rate, hz))
    return rates | situation_rates(vehicle) if settings.actions else rates


class Streams:
    """Asks for one message at a time, because an acknowledgement doesn't say which it is for."""

    def __init__(
        self,
        vehicle: Vehicle,
        rates: dict[str, float],
        send: Callable[[Message], None],
        complain: Callable[[str], None],
        now: float,
    ) -> None:
        self._vehicle = vehicle
        self._rates = rates
        self._send = send
        self._complain = complain
        self._queue = deque(rates)
        self._asked_at = -inf
        self._counts: Counter[str] = Counter()
        self._counted_from = now
        self._position_at = self._renewed_at = -inf
        self._first_position_at = inf
        self._steady = False  # whether positions have been coming at their rate
        self._ask(now)

    def count(self, kind: str, now: float) -> None:
        """Note that a message came."""
        self._counts[kind] += 1
        if kind == POSITION:
            self._first_position_at = min(self._first_position_at, now)
            self._renew_if_dropped(now)
            self._steady, self._position_at = not self._overdue(now), now

    def tick(self, now: float) -> None:
        """Move on from an unanswered request, and ask again for what is silent or slow."""
        self._renew_if_dropped(now)
        if self._queue:
            if now - self._asked_at >= ANSWER_S:
                self._queue.popleft()
                self._ask(now)
        elif (span := now - self._counted_from) >= REVIEW_S:
            slow = [
                name for name, hz in self._rates.items() if self._counts[name] < SLOW * hz * span
            ]
            began = self._first_position_at <= self._counted_from  # or else it has just got a fix
            if POSITION in slow and self._counts[POSITION] and began:
                also = "MAV_n_RATE and " if self._vehicle.is_px4 else ""
                self._complain(
                    f"positions come at under {SLOW * self._rates[POSITION]:g} Hz; if that lasts, "
                    f"raise {also}the baud rate or lower link.rate_hz"
                )
            self._queue.extend(slow)
            self._ask(now)

    def answered(self, result: int, now: float) -> None:
        """Take the answer to the latest request: after a refusal, try a lower rate."""
        waiting = (mav.MAV_RESULT_IN_PROGRESS, mav.MAV_RESULT_TEMPORARILY_REJECTED)
        if not self._queue or result in waiting:
            return
        name = self._queue[0]
        lower = [hz for hz in LOWER_RATES_HZ if hz < self._rates[name]]
        if result == mav.MAV_RESULT_ACCEPTED:
            self._queue.popleft()
        elif lower:
            self._rates[name] = lower[0]
        else:
            if name not in OPTIONAL:
                self._complain(f"the autopilot refuses to send {name} at any rate")
            del self._rates[self._queue.popleft()]
        self._ask(now)

    def _overdue(self, now: float) -> bool:
        return now - self._position_at > max(DROP_S, DROP_PERIODS / self._rates.get(POSITION, inf))

    def _renew_if_dropped(self, now: float) -> None:
        """A ground station on the same port may reset all rates, and the review comes too late."""
        may_ask = not self._queue and now - self._renewed_at >= REVIEW_S
        if self._steady and may_ask and self._overdue(now):
            self._steady, self._renewed_at = False, now
            self._queue.extend(self._rates)
            self._ask(now)

    def _ask(self, now: float) -> None:
        if self._queue:
            name = self._queue[0]
            request = getattr(mav, f"MAVLINK_MSG_ID_{name}"), round(1e6 / self._rates[name])
            self._send(self._vehicle.command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, *request))
            self._asked_at = now
        else:
            self._counts.clear()
            self._counted_from = now
