"""What the channel groups say: whether each channel does what the others call for."""

from math import isnan, nan

import numpy as np

from edge_sa.bundle import Bundle, schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.detectors.protocol import Detector, Findings
from edge_sa.detectors.wording import channel_lead
from edge_sa.estimation.channels import (
    FILTERS,
    PACE,
    UNKNOWN,
    ChannelTicks,
    channel_names,
    regressions_of,
    spans_of,
)
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.signals import Measurement, Quantity, Signal
from edge_sa.estimation.stillness import Stillness
from edge_sa.perception.backends import Backend

ANGLE, RATE = 1, 2  # kinds of channel
LEAST_LIMIT = 2.0  # usual errors


def parents_of(bundle: Bundle) -> dict[str, list[str]]:
    """For each channel's signal, what the channel is predicted from."""
    names = channel_names(bundle.manifest.groups)
    inputs = np.array([*names, "speed", "turn", "climb"])
    rows = zip(names, regressions_of(bundle)[0].needs, strict=False)
    return {f"channel:{name}": inputs[row > 0].tolist() for name, row in rows}


class ChannelDetector(Detector):
    """An angle that goes all the way round is judged by its rate."""

    STATE = ("_stillness", "_frozen")

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        groups, regressions = bundle.manifest.groups, regressions_of(bundle)
        self._names = [signal.name for signal in self.signals(bundle.manifest)]
        self._votes = any(signal.cause for signal in self.signals(bundle.manifest))
        flags = (f"stale:channel:{group}" for group in groups)
        self._spans = dict(zip(flags, spans_of(groups), strict=True))
        self._parents, first = parents_of(bundle), regressions[0]
        self._owners = [f"stale:channel:{g}" for g, info in groups.items() for _ in info.names]
        self._owners += self._spans
        self._varies = first.least[:-PACE] < UNKNOWN / 2
        self._stillness = Stillness(groups, bundle.manifest.odometry, self._varies)
        frozen_s = schema.FROZEN.read(bundle.tables).reshape(self._stillness.seconds.shape)
        self._frozen_s = np.where(frozen_s > 0, frozen_s, np.inf)
        self._frozen: tuple[str, ...] = ()
        self._kinds = dict(zip(self._parents, first.kind, strict=False))
        self._W = np.array([page.W for page in regressions.values()], float)
        radians = ChannelTicks(groups).radians
        unit = np.where(radians > 0, radians, 1.0)
        self._scale = first.spread / unit
        self._zero = (first.mean + first.centre * (first.kind == ANGLE)) / unit

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        """One for each channel, and then the filter's distances for each group that it has.

        An airframe's own model judges its control groups. Their regression depends on the wind and
        on the source's timing, so it is only reported.
        """
        errors, distances = [], []
        for group, info in manifest.groups.items():
            cause = "" if group in manifest.modelled else f"channel:{group}"
            error = Signal("", "observation", "channels", cause, LEAST_LIMIT)
            errors += [error._replace(name=f"channel:{group}:{name}") for name in info.names]
        for group in manifest.filtered:
            distances += [Signal(f"{name}:{group}", "state", "channels") for name in ("db1", "db2")]
        return errors + distances

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        """A group is stale if any channel that is judged is missing or frozen."""
        assert estimate.channels and inputs.channels is not None
        if self._stillness.step(inputs.dt, inputs.channels, estimate.channels.states):
            frozen = (self._stillness.seconds >= self._frozen_s).nonzero()[0]
            self._frozen = tuple(self._owners[row] for row in frozen)
        values, stale = estimate.channels.errors.tolist(), self._frozen
        if isnan(sum(values)):
            absent = np.isnan(inputs.channels[:-PACE])
            stale += tuple(
                self._owners[channel] for channel in np.flatnonzero(absent & self._varies)
            )
            stale += tuple(flag for flag, span in self._spans.items() if absent[span].all())
        for block in estimate.layout.groups:
            values += (block.db1, nan if isnan(block.innovation) else block.db2)
        return Findings(
            dict(zip(self._names, values, strict=True)), stale and tuple(sorted({*stale}))
        )

    def measure(self, inputs: TickInputs, estimate: Estimate) -> dict[str, Measurement]:
        """What the others call for is that of the page that fits the channel best."""
        assert estimate.channels
        if not self._votes:  # so no sentence is about these
            return {}
        states, filtered = estimate.channels[:2]
        actual, rivals = filtered[:-1:FILTERS], self._W @ filtered
        expected = rivals[np.abs(rivals - actual).argmin(0), np.arange(len(actual))]
        pair = np.where(np.isfinite(states[:, 0]), (actual, expected), nan)
        pair = (pair * self._scale + self._zero)[:, :-PACE]
        return dict(zip(self._parents, map(Measurement, *pair.tolist()), strict=True))

    def described(self, signal: Signal) -> Signal:
        if (parents := self._parents.get(signal.name)) is None:
            return signal
        name = signal.name.removeprefix("channel:")
        lead = channel_lead(name, parents)
        name = f"the change of {name} in a second" if self._kinds[signal.name] == RATE else name
        basis = f"expected from {', '.join(parents)}" if parents else "usual"
        return signal._replace(quantity=Quantity(name, "", basis, lead=lead))
