"""How channels depend on one another, and each group's block of the filter."""

import numpy as np
from scipy.optimize import nnls

from edge_sa.bundle import schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.tables import Tables
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.vocabulary.statistics import linear_block, ridge, shared_motion
from edge_sa.cython_ext import ChannelRegression
from edge_sa.detectors.channels import LEAST_LIMIT
from edge_sa.estimation.channels import PACE, UNKNOWN, ChannelTicks, channel_names
from edge_sa.estimation.stillness import FROZEN_S, FROZEN_TIMES, LOOK_S, Stillness
from edge_sa.telemetry import CONTROL
from edge_sa.values import Array

PARENTS = 3  # channels that predict each channel
LEAST_ERROR = 0.5  # of the mean error: the least that is ever expected
NOISE_FLOOR = 0.04  # standard deviations of the channel
ALL_ROUND = 0.7  # an angle whose mean unit vector is shorter than this goes all the way round
GLITCHES, GLITCH = 0.005, 10.0  # a share at each end, and a distance in ranges of the rest
TAIL = 0.995  # the share of ticks at which a fallback is no stricter than the regression
GROUP_STILL_S = 1.0  # a whole group that was still for longer may be so for any time
LEAST_SEEN_S = 5.0  # under way or at rest, to tell how channels behave then
STATE_FLOOR = 0.2
# An autopilot reports these twice. What parts them is only timing and bias, which vary by source.
TWINS = (
    ("attitude:roll_rate", "imu:gyro_x"),
    ("attitude:pitch_rate", "imu:gyro_y"),
    ("attitude:yaw_rate", "imu:gyro_z"),
    ("attitude:roll_rad", "attitude_loop:roll_rad"),
    ("attitude:pitch_rad", "attitude_loop:pitch_rad"),
)
MOST_ROWS = 20_000  # in the fit of the expected error


class ChannelData:
    """Every tick's channels, passed once through the kernel's filters.

    `states` has each one's standardised value and rate, and `filtered` the kernel's inputs.
    """

    def __init__(
        self, ticks: Ticks, manifest: Manifest, like: schema.Regression | None = None
    ) -> None:
        """`like` is that of a model whose scales are to be kept."""
        layout = ChannelTicks(manifest.groups)
        self._ticks, self._manifest, self._spans = ticks, manifest, layout.spans
        self._raw = _without_glitches(ticks.channels)
        self._usable = ticks.regular(manifest.tick_s)
        n = len(layout.radians)
        self._blank = {
            "W": np.zeros((n, 5 * n + 1)),
            "V": np.zeros((n, 2 * n + 1)),
            "least": np.ones(n),
            "needs": np.zeros((n, n)),
        }
        names = channel_names(manifest.groups)
        self._twins = np.zeros((n, n))
        for twins in TWINS if manifest.autopilot else ():
            if {*twins} <= {*names}:
                i, j = map(names.index, twins)
                self._twins[i, j] = self._twins[j, i] = 1
        if like:
            self._fixed = {k: table for k, table in like._asdict().items() if k not in self._blank}
            self._varies = like.least < UNKNOWN
            self._varies[-PACE:] = like.needs[:, -PACE:].any(0)
        else:
            self._find_scales(layout.radians)
        history = self._run(self._blank)
        self.filtered, self._activity = history["inputs"], history["activity"]
        self._ready, self.states = np.isfinite(history["values"]), history["states"]

    def _find_scales(self, radians: Array) -> None:
        direction = _mean(np.exp(1j * self._raw))
        kind = (radians > 0) * np.where(np.abs(direction) < ALL_ROUND, 2, 1)
        self._fixed = {
            "kind": kind,
            "centre": np.angle(direction),
            # A first guess keeps values of any size within the kernel's range.
            "mean": _mean(self._raw) * (kind == 0),
            "spread": np.maximum(_spread(self._raw), 1e-30),
            "usual": np.zeros(2 * len(radians)),
        }
        x = self._run(self._blank)["states"][..., 0] * self._fixed["spread"] + self._fixed["mean"]
        self._varies = _spread(x) > 1e-9 * np.abs(_mean(x))
        self._fixed |= {"mean": _mean(x), "spread": np.where(self._varies, _spread(x), 1.0)}
        history = self._run(self._blank)
        here = np.isfinite(history["states"][..., 0])
        self._fixed["usual"] = _mean(
            np.where(here.repeat(2, 1), history["activity"][:, :-1], np.nan)
        )

    @property
    def watched(self) -> bool:
        """Whether any channel ever changes."""
        return bool(self._varies[:-PACE].any())

    def features(self) -> Array:
        """Rows to cluster, for a vehicle that has channels alone."""
        return np.nan_to_num(self.states[:, :-PACE, 0])

    def tables(self, labels: Array, size: int) -> Tables:
        """Fit to the ticks whose label is not -1."""
        tables = self.regression(labels >= 0)
        for i, span in enumerate(self._spans):
            states = self.states[:, span].reshape(len(labels), -1)
            floor = np.full(states.shape[1], STATE_FLOOR)
            A = shared_motion(states, self._usable & (labels >= 0))
            block = linear_block(states, labels, size, A, self._usable, floor)
            tables |= schema.GROUP.numbered(i).write(block)
        return tables

    def regression(self, rows: Array) -> dict[str, Array]:
        """How each channel follows from the others, over these ticks."""
        tables = self._fit(rows, self._blank["needs"])
        return schema.REGRESSION.write(schema.Regression(**self._fixed, **tables))

    def frozen(self) -> dict[str, Array]:
        """From how long a stillness is a fault, where the recordings had none to speak of.

        At rest a single channel may well be still, so only whole groups are judged then.
        """
        groups, varies = self._manifest.groups.values(), self._varies[:-PACE]
        stillness = Stillness(self._manifest.groups, self._manifest.odometry, varies)
        longest, seen_s = np.zeros_like(stillness.seconds), np.zeros(2)
        for dt, row, states in zip(self._ticks.dt, self._ticks.channels, self.states, strict=True):
            if stillness.step(dt, row, states):
                np.maximum(longest, stillness.seconds, out=longest)
                seen_s[int(stillness.at_rest(row))] += LOOK_S
        of_channels = [info.period_s for info in groups for _ in info.names]
        periods = np.c_[[*of_channels, *(info.period_s for info in groups)]]
        is_group = np.c_[np.arange(len(periods)) >= len(varies)]
        judged = longest <= np.maximum(1.5 * periods, GROUP_STILL_S * is_group)
        judged &= (seen_s >= LEAST_SEEN_S) & (is_group | [True, False])
        # A link rounds what a log keeps exact, so only a whole group under way must change.
        manifest = self._manifest
        owners = [group for group, info in manifest.groups.items() for _ in info.names]
        linked = np.c_[
            np.isin([*owners, *manifest.groups], [*CONTROL] if manifest.autopilot else [])
        ]
        judged &= ~linked | (is_group & [True, False])
        limits = np.maximum(FROZEN_TIMES * np.maximum(longest, periods), FROZEN_S)
        return schema.FROZEN.write(np.where(judged, limits, 0.0))

    def fallback(self) -> dict[str, Array]:
        """How each follows from the motion, and from what `regression` leaves of its own group.

        So the loss of one channel, or of any other groups, leaves it judged. The limits serve both.
        """
        rows = np.ones(len(self._raw), bool)
        first, barred = self._fit(rows, self._blank["needs"]), np.ones_like(self._blank["needs"])
        for span in self._spans:
            barred[span, span] = first["needs"][span, span]
        barred[:, -PACE:] = 0
        second = self._fit(rows, barred)
        usual, rough = (
            np.quantile(np.nan_to_num(self._run(t)["values"]), TAIL, 0) for t in (first, second)
        )
        wider = np.where(self._varies, np.maximum(rough / np.maximum(usual, LEAST_LIMIT), 1), 1)
        second |= {"V": second["V"] * wider[:, None], "least": second["least"] * wider}
        return schema.FALLBACK.write(schema.Regression(**self._fixed, **second))

    def _fit(self, rows: Array, barred: Array) -> dict[str, Array]:
        """`barred` marks, for each channel, those that it may not be predicted from."""
        tables = {name: table.copy() for name, table in self._blank.items()}
        n, inputs = len(self._varies), self.filtered
        owner = np.arange(5 * n + 1) // 5  # the constant input belongs to channel n
        gram = inputs[rows].T @ inputs[rows]
        judged = np.flatnonzero(self._varies[:-PACE]).tolist()
        barred = barred + self._twins
        for i in judged:
            tables["needs"][i, parents := self._parents(i, gram, owner, barred[i])] = 1
            columns = np.isin(owner, [*parents, n])
            X = inputs[rows & self._ready[:, [i, *parents]].all(1)]
            tables["W"][i, columns] = ridge(
                X[:, columns].T @ X[:, columns], X[:, columns].T @ X[:, 5 * i], len(X)
            )
        history = self._run(tables)
        for i in judged:
            ready = np.flatnonzero(rows & np.isfinite(history["values"][:, i]))
            ready = ready[:: len(ready) // MOST_ROWS + 1]
            if len(ready):
                errors = np.abs(history["errors"][ready, i])
                tables["V"][i] = nnls(self._activity[ready], errors, maxiter=100 * n)[0]
                tables["least"][i] = max(LEAST_ERROR * errors.mean(), NOISE_FLOOR)
        # Nothing is known of a channel that never changed, not even its units.
        tables["least"][~self._varies] = UNKNOWN
        return tables

    def _parents(self, i: int, gram: Array, owner: Array, barred: Array) -> list[int]:
        """Greedily choose the channels that explain the most of channel i."""
        chosen: list[int] = []

        def explained(candidate: int) -> float:
            columns = np.isin(owner, [*chosen, candidate, owner[-1]])
            target = gram[columns, 5 * i]
            return float(ridge(gram[np.ix_(columns, columns)], target, gram[-1, -1]) @ target)

        others = [j for j in np.flatnonzero(self._varies).tolist() if j != i and not barred[j]]
        for _ in range(min(PARENTS, len(others))):
            chosen.append(max((j for j in others if j not in chosen), key=explained))
        return chosen

    def _run(self, tables: Tables) -> dict[str, Array]:
        parts = [
            ChannelRegression(**self._fixed, **tables).run(self._raw[rows], self._ticks.dt[rows])
            for rows in self._ticks.spans()
        ]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _without_glitches(values: Array) -> Array:
    """Drop values far beyond all the rest. One would widen a spread until nothing stood out."""
    values = values.copy()
    for column in values.T:
        known = column[np.isfinite(column)]
        low, high = np.quantile(known, [GLITCHES, 1 - GLITCHES]) if len(known) else (0, 0)
        if high > low:
            column[np.abs(column - (low + high) / 2) > GLITCH * (high - low)] = np.nan
    return values


def _mean(values: Array) -> Array:
    """Of each column's finite values, or 0."""
    known = np.isfinite(values)
    return np.asarray(np.where(known, values, 0).sum(0) / np.maximum(known.sum(0), 1))


def _spread(values: Array) -> Array:
    return np.asarray(np.sqrt(_mean((values - _mean(values)) ** 2)))
