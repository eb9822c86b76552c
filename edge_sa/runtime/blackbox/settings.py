"""What a user can choose about the black box."""

import os
from dataclasses import dataclass
from math import inf
from pathlib import Path

from edge_sa.errors import InputError

LONGEST_S = 600


@dataclass(frozen=True)
class BlackBoxSettings:
    """The `[blackbox]` table of the configuration."""

    enabled: bool = True
    folder: str | None = None
    cap_mb: float = 1000.0
    before_s: float = 10.0
    after_s: float = 15.0  # with `before_s`, more than the 20 s that learning a scene takes

    def __post_init__(self) -> None:
        if self.folder is not None and (not self.folder or "\0" in self.folder):
            raise InputError(f"blackbox.folder: {self.folder!r} names no folder")
        if not 1 <= self.cap_mb < inf:
            raise InputError("blackbox.cap_mb: must be 1 or more")
        for key in ("before_s", "after_s"):
            if not 0 <= getattr(self, key) <= LONGEST_S:
                raise InputError(f"blackbox.{key}: must be from 0 to {LONGEST_S}")

    def path(self) -> Path:
        """The folder that was named, or else one in the service's or the user's state folder."""
        if self.folder:
            return Path(self.folder).expanduser()
        if state := os.environ.get("STATE_DIRECTORY"):
            return Path(state.partition(":")[0], "blackbox")
        state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
        return Path(state, "edge-sa", "blackbox").expanduser()
