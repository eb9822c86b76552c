"""When the vehicle's commands are locked out."""

from edge_sa.values import Verdict


class Lock:
    """An alarm or a loss of all data locks. Only a person unlocks, or the vehicle would set off.

    That is by disengaging, or by `release`, which also accepts the causes that hold just then.
    """

    def __init__(self) -> None:
        self.locked = False
        self._released = self._had_data = False
        self._accepted = set[str]()

    def release(self) -> None:
        """Any thread may call this."""
        self._released = True

    def update(self, verdict: Verdict) -> bool:
        """Return whether it is locked after this verdict."""
        state = verdict.state
        reasons = {state, *verdict.causes} if state in ("alarm", "no_data") else set()
        if self._released or state == "standby" or not self._had_data:
            self._accepted = reasons if self._released else set()
            self.locked = self._released = False
        self._had_data |= state in ("normal", "warning", "alarm")
        self._accepted &= reasons
        self.locked |= bool(reasons - self._accepted)
        return self.locked
