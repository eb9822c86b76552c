"""Whether what the vehicle feels goes with what it does and sees (Regazzoni, section IV-B)."""

from collections import deque
from math import isfinite, isnan, nan
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.schema import DiagonalGaussians, Section
from edge_sa.cython_ext import ClusterScores, Dictionary
from edge_sa.detectors.protocol import Detector, Findings
from edge_sa.estimation.channels import FILTERS, PACE, spans_of
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.signals import Signal, Source
from edge_sa.perception.backends import Backend
from edge_sa.values import Array

AHEAD_S = 0.7  # each side predicts the other this far on
DOF = 30.0
LEAST = 0.7  # log odds against the combination, above the typical ones

Scores = list[Array | None]  # of each vocabulary's words, where it has a sample


class OuterWords(NamedTuple):
    sizes: Array  # of each outer vocabulary
    pace: DiagonalGaussians | None = None


class Dictionaries(NamedTuple):
    inner_to_outer: Array
    outer_to_inner: Array


OUTER, INNER = Section("coupling", OuterWords), Section("coupling", DiagonalGaussians)
DICTIONARIES = Section("coupling", Dictionaries)


def ticks_ahead(manifest: Manifest) -> int:
    """How far on each side predicts the other."""
    return max(round(AHEAD_S / manifest.tick_s), 1)


def smoothed(states: Array, filtered: Array) -> Array:
    """Each channel and then the pace, standardised and averaged over a second; NaN if stale."""
    return np.asarray(filtered[..., 2:-1:FILTERS] + 0 * states[..., 0])


def words_of(words: DiagonalGaussians) -> ClusterScores:
    """A vocabulary of Gaussians without correlations."""
    return ClusterScores(*words, [(words.mean.shape[1], DOF)])


class Coupling(Detector):
    """Each group of channels is an inner vocabulary. The outer ones are the motion's and the
    camera's; where one of those is missing, its words are all as likely."""

    STATE = ("_past",)

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        manifest, tables = bundle.manifest, bundle.tables
        self._axes = manifest.odometry.axes if manifest.odometry else 0
        self._trust = manifest.camera.trust if manifest.camera else 0.0
        sizes, pace = OUTER.read(tables)
        self._pace, self._spans = pace and words_of(pace), spans_of(manifest.groups)
        self._inner = [words_of(INNER.numbered(i).read(tables)) for i in range(len(self._spans))]
        self._dictionaries = []
        for i, words in enumerate(self._inner):
            shape = [len(words.scores), *sizes.astype(int).tolist()]
            both = DICTIONARIES.numbered(i).read(tables)
            self._dictionaries.append([Dictionary(entries, shape) for entries in both])
        self._names = [signal.name for signal in self.signals(manifest)]
        self._past: deque[tuple[Scores, Scores]] = deque(maxlen=ticks_ahead(manifest) + 1)

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        source: Source = "camera" if manifest.camera else "channels"
        signals = []
        for group in manifest.groups:
            causes = {**dict.fromkeys(Dictionaries._fields, ""), "coupling": f"channel:{group}"}
            for name, cause in causes.items():
                signals.append(Signal(f"{name}:{group}", "cluster", source, cause, LEAST))
        return signals

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        assert estimate.channels
        values = smoothed(estimate.channels.states, estimate.channels.filtered)
        groups = zip(self._inner, self._spans, strict=True)
        inner = [_scores(words, values[span]) for words, span in groups]
        outer = []
        if self._pace:
            outer.append(_scores(self._pace, values[-PACE:][: self._axes]))
        if self._trust:
            seen = inputs.percept and inputs.percept.scene == 0
            outer.append(inputs.percept.places * self._trust if inputs.percept and seen else None)
        self._past.append((inner, outer))
        inner_before, outer_before = self._past[0]
        found: list[float] = []
        for i, (forward, backward) in enumerate(self._dictionaries):
            onward = _surprise(forward, inner_before[i], outer)
            both = onward, _surprise(backward, inner[i], outer_before)
            found += *both, min(both) if isfinite(sum(both)) else nan  # both must be high to count
        return Findings(dict(zip(self._names, found, strict=True)))


def _surprise(dictionary: Dictionary, inner: Array | None, outer: Scores) -> float:
    if inner is None or all(scores is None for scores in outer):
        return nan
    for evidence, scores in zip(dictionary.evidence, (inner, *outer), strict=True):
        evidence[...] = 0.0 if scores is None else scores
    return dictionary.surprise()


def _scores(words: ClusterScores, values: Array) -> Array | None:
    words.sample[...] = values
    if isnan(words.sample.sum()):
        return None
    words.match()
    return words.scores.copy()
