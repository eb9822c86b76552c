"""How a rover's or a plane's parts follow its outputs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_sa.calibration.data.autopilot import replayed
from edge_sa.calibration.data.survey import LEAST_SAMPLES
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.features.learner import Learned, TrainingData, learns
from edge_sa.detectors.responses import Controls
from edge_sa.estimation.controls import FLYING_SPEED, LAUNCH_S, RESPONSE, ResponseModel
from edge_sa.estimation.responses import RESPONSES
from edge_sa.values import Array

LAGS_S = (0.05, 0.1, 0.2, 0.4, 0.7, 1.0, 1.4, 2.0, 3.0)
FLYING_SHARE = 0.7  # of a plane's usual airspeed; it lands at less


class Fit(NamedTuple):
    """Of one part, at one lag."""

    explained: float  # share of the variance
    lag_s: float
    rows: Array
    actual: Array
    terms: Array


def best_fits(ticks: Ticks, airframe: str, outputs: Sequence[int]) -> list[Fit]:
    """For each part, at the lag that explains it best. There are none if there is too little."""
    kind, judged = RESPONSES[airframe], _judged(ticks, airframe)
    fits: list[list[Fit]] = [[] for _ in kind.PARTS]
    for lag_s in LAGS_S:
        lags_s = [lag_s] * len(fits)
        rows, found = replayed(ticks, lambda: kind(outputs, lags_s).step)  # noqa: B023
        kept = judged[rows]
        if kept.sum() < LEAST_SAMPLES:
            return []
        for own, responses in zip(fits, zip(*found, strict=True), strict=True):
            actual, terms = (np.array(column)[kept] for column in zip(*responses, strict=True))
            left = np.var(actual - terms @ _weights(terms, actual)) / max(actual.var(), 1e-12)
            own.append(Fit(1 - left if actual.any() else 0.0, lag_s, rows[kept], actual, terms))
    return [max(own, key=lambda fit: fit.explained) for own in fits]


@learns(Controls)
def learn_controls(training: TrainingData) -> Learned:
    """The lags come from all recordings, and the weights from those that are not held out."""
    ticks, info = training.ticks, training.model.manifest.autopilot
    assert info
    parts, fits = RESPONSES[info.airframe].PARTS, best_fits(ticks, info.airframe, info.outputs)

    def refit(labels: Array) -> dict[str, Array]:
        tables: dict[str, Array] = {}
        for i, (part, fit) in enumerate(zip(parts, fits, strict=True)):
            kept = labels[fit.rows] >= 0
            kept |= kept.sum() < LEAST_SAMPLES
            scale = np.array([fit.lag_s, max(np.quantile(abs(fit.actual), 0.95), part.least)])
            weights = _weights(fit.terms[kept], fit.actual[kept])
            tables |= RESPONSE.numbered(i).write(ResponseModel(scale, weights))
        return tables

    tables = refit(np.zeros(len(ticks)))
    if info.airframe == "plane":
        tables |= FLYING_SPEED.write(np.array([_flying_m_s(ticks)]))
    return Learned(tables, refit)


def _flying_m_s(ticks: Ticks) -> float:
    speeds = np.nan_to_num([now.airspeed[0] for now in ticks.telemetry])
    return FLYING_SHARE * float(np.median(speeds[speeds >= np.quantile(speeds, 0.9) / 2]))


def _judged(ticks: Ticks, airframe: str) -> Array:
    if airframe != "plane":
        return np.ones(len(ticks), bool)
    speeds = np.array([now.airspeed[0] for now in ticks.telemetry])
    slowest = np.minimum(speeds, ticks.later(speeds, -LAUNCH_S))
    return np.asarray(slowest > _flying_m_s(ticks))


def _weights(terms: Array, actual: Array) -> Array:
    return np.asarray(np.linalg.lstsq(terms, actual, rcond=None)[0])
