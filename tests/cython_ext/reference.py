"""The switching filter in plain float64 NumPy, one particle at a time, as textbooks give it."""

from dataclasses import dataclass

import numpy as np
from filterpy.kalman import JulierSigmaPoints, unscented_transform

from edge_sa.cython_ext import Block, Transitions

# Float32 may round a draw this close to a boundary to its other side.
TIE = 2e-4


def random_model(rng, clusters, sizes, bins=3, **options):
    """Stable random tables. `sizes` has (n, m, dense) for each block."""
    K = clusters

    def covariances(n, scale):
        G = rng.normal(size=(K, n, n)) / np.sqrt(n)
        return scale * (G @ G.transpose(0, 2, 1) + np.eye(n))

    chain = Transitions(
        rng.gamma(0.5, 6 / K, (bins, K, K)), rng.uniform(0.11, 0.4, K), rng.uniform(0.5, 2, K)
    )
    blocks = [
        Block(
            A=0.9 * np.eye(n) + 0.1 * rng.normal(size=(K, n, n)) / np.sqrt(n),
            b=0.2 * rng.normal(size=(K, n)),
            Q=covariances(n, 0.05),
            R=rng.uniform(0.2, 0.6, (K, m)),
            mean=rng.normal(size=(K, n)),
            cov=covariances(n, 0.5),
            C=rng.normal(size=(K, m, n)) / np.sqrt(n) if dense else None,
            d=0.1 * rng.normal(size=(K, m)),
            tick_s=0.1,
            **options,
        )
        for n, m, dense in sizes
    ]
    return chain, blocks


def with_networks(rng, block, hidden):
    K, n = block.mean.shape
    W1, W2 = rng.normal(size=(K, hidden, n)) / np.sqrt(n), 0.05 * rng.normal(size=(K, n, hidden))
    return block._replace(W1=W1, b1=rng.normal(size=(K, hidden)), W2=W2)


def transition_row(chain, cluster, dwell, dt):
    rates = chain.rates[min(int(dwell / chain.bin_s[cluster]), len(chain.rates) - 1), cluster]
    rates = np.where(np.arange(len(rates)) == cluster, 0, rates)
    stay = np.exp(-rates.sum() * dt)
    row = (1 - stay) * rates / max(rates.sum(), 1e-30)
    row[cluster] = stay
    return row


def bhattacharyya(mean1, cov1, mean2, cov2):
    cov, v = (cov1 + cov2) / 2, mean1 - mean2
    logs = [np.linalg.slogdet(c)[1] for c in (cov, cov1, cov2)]
    return v @ np.linalg.solve(cov, v) / 8 + logs[0] / 2 - (logs[1] + logs[2]) / 4


def kalman(block, k, x, P, dt, y, noise):
    """One step of one block: its new mean and covariance, log likelihood and signals."""
    n, m = len(x), len(y)
    strides = int(np.ceil(dt / block.tick_s / 1.25))
    for _ in range(strides):
        h = dt / block.tick_s / strides
        A = np.eye(n) + h * (block.A[k] - np.eye(n))
        if block.W1 is None:
            x, P = A @ x, A @ P @ A.T
        else:
            points = JulierSigmaPoints(n, kappa=1)
            X = points.sigma_points(x, P)
            X = X @ A.T + h * np.maximum(X @ block.W1[k].T + block.b1[k], 0) @ block.W2[k].T
            x, P = unscented_transform(X, points.Wm, points.Wc)
        x, P = x + h * block.b[k], P + h * block.Q[k]
    C = np.eye(m, n) if block.C is None else block.C[k]
    predicted = C @ x + block.d[k]
    signals = {"db2": bhattacharyya(x, P, block.mean[k], block.cov[k])}
    signals |= dict.fromkeys(["innovation", "observation_error", "state_error", "db1"], np.nan)
    if block.source is None:
        signals["predicted"] = predicted
    seen = np.isfinite(y)
    if not seen.any():
        return x, P, 0.0, signals
    C, R, v = C[seen], np.diag((block.R[k] + noise)[seen]), (y - predicted)[seen]
    S = C @ P @ C.T + R
    gain = P @ C.T @ np.linalg.inv(S)
    distance = v @ np.linalg.solve(S, v)
    tail = distance
    if np.isfinite(block.dof):
        tail = (block.dof + len(v)) * np.log1p(distance / block.dof)
    signals["innovation"] = distance / len(v)
    signals["observation_error"] = np.mean(v**2)
    signals["state_error"] = np.mean((gain @ v) ** 2)
    if block.C is None and len(v) == n:
        signals["db1"] = bhattacharyya(predicted, P, y, R)
    return x + gain @ v, P - gain @ S @ gain.T, -(tail + np.linalg.slogdet(S)[1]) / 2, signals


@dataclass
class Hypothesis:
    cluster: int
    dwell: float
    gaussians: list
    count: int
    weight: float


class ReferenceFilter:
    """Takes the kernel's draws, and checks that each of its choices is the one they call for."""

    def __init__(self, chain, blocks, particles):
        self.chain, self.blocks, self.particles = chain, blocks, particles
        self.hypotheses = []

    def step(self, kernel, dt, evidence, newcomers):
        chosen = kernel.hypotheses()
        assert sum(count for *_, count, _ in chosen) == self.particles
        self.resample(kernel, chosen, newcomers)
        likelihood = np.exp(evidence - evidence.max())
        prior = self.chain.prior / self.chain.prior.sum()
        draws, predicted, support = iter(kernel.draws), np.zeros(len(prior)), {}
        for index, old in enumerate(self.hypotheses):
            row = transition_row(self.chain, old.cluster, old.dwell, dt)
            predicted += old.weight * row
            support[index] = old.weight * (row @ likelihood) / max(old.count, 1)
            order = [old.cluster, *(k for k in range(len(row)) if k != old.cluster)]
            made = [k for parent, k, _, n, _ in chosen if parent == index for _ in range(n)]
            check_choices([next(draws) for _ in made], made, order, row * likelihood)
        made = [k for parent, k, *_ in chosen if parent < 0]
        assert len(made) == newcomers
        strata = [(i + next(draws)) / newcomers for i in range(newcomers)]
        check_choices(strata, made, list(range(len(prior))), prior * likelihood)
        support[-1] = prior @ likelihood / self.particles
        self.klda = self.surprise = np.nan
        if predicted.any():
            predicted /= predicted.sum()
            p, q = (0.999 * d / d.sum() + 0.001 / len(d) for d in (predicted, likelihood))
            self.klda = np.sum(p * np.log(p / q) + q * np.log(q / p))
            self.surprise = -np.log(predicted @ likelihood)
        self.weigh(kernel, chosen, support, dt)

    def resample(self, kernel, chosen, newcomers):
        old = self.hypotheses
        counts = [sum(n for parent, _, _, n, _ in chosen if parent == i) for i in range(len(old))]
        effective = 1 / sum(h.weight**2 / h.count for h in old) / self.particles if old else 0
        if abs(effective - kernel.resample_below) > TIE:
            assert kernel.resampled == (newcomers > 0 or effective < kernel.resample_below)
        if not kernel.resampled:
            assert counts == [h.count for h in old]
            return
        kept = self.particles - newcomers
        teeth = (np.arange(kept) + 1 - kernel.draws[-1]) / max(kept, 1)
        made = np.repeat(np.arange(len(old)), counts)
        if kept:
            check_choices(teeth, made, list(range(len(old))), np.array([h.weight for h in old]))
        for hypothesis, count in zip(old, counts, strict=True):
            hypothesis.count, hypothesis.weight = count, count / self.particles

    def weigh(self, kernel, chosen, support, dt):
        new, logs, signals = [], [], []
        for parent, k, _, count, _ in chosen:
            old = self.hypotheses[parent] if parent >= 0 else None
            before = old.gaussians if old else [(b.mean[k], b.cov[k]) for b in self.blocks]
            after, log, found = [], 0.0, []
            for block, inputs, (x, P) in zip(self.blocks, kernel.blocks, before, strict=True):
                y = inputs.y.astype(float)
                if block.source is not None:
                    y += block.D[k] @ after[block.source][0] + block.E[k]
                x, P, likelihood, values = kalman(block, k, x, P, dt, y, inputs.noise)
                after.append((x, P))
                found.append(values)
                log += block.weight * likelihood
            dwell = old.dwell + dt if old and old.cluster == k else 0.0
            new.append(Hypothesis(k, dwell, after, count, support[parent] * count))
            logs.append(log)
            signals.append(found)
        shares = np.array([h.weight for h in new])
        self.signals = [
            {name: np.average([s[i][name] for s in signals], 0, shares) for name in first}
            for i, first in enumerate(signals[0])
        ]
        weights = shares * np.exp(np.array(logs) - max(logs))
        for hypothesis, weight in zip(new, weights / weights.sum(), strict=True):
            hypothesis.weight = weight
        self.hypotheses = new


def check_choices(draws, made, order, masses):
    """Inverting the distribution at `draws` gives the choices `made`, up to ties."""
    edges = np.r_[0, np.cumsum(masses[order]) / masses.sum()]
    for u, choice in zip(sorted(draws), sorted(made, key=order.index), strict=True):
        at = order.index(choice)
        assert edges[at] - TIE <= u <= edges[at + 1] + TIE
