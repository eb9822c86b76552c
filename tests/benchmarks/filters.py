"""The filter step against Numba, JAX and NumPy, and against itself at ten times the size."""

import runpy
import subprocess
import sys
from itertools import product

import numpy as np

from edge_sa.cython_ext import Block, SwitchingFilter, Transitions
from tests.benchmarks.figures import at_least, at_most, median_us, medians_us
from tests.cython_ext.reference import random_model, with_networks

ROUNDS = 3
EGOCART = {"clusters": 249, "particles": 150, "state": 20, "observed": 128}
AMJPF = {"clusters": 50, "particles": 128, "state": 8, "observed": 32, "hidden": 16}


def peer_step(workload, share):
    """Our filter on a peer's workload. Like theirs, it resamples at every step."""
    K, n, m = workload["K"], workload["n"], workload["m"]
    stay = np.diag(workload["Pi"])[:, None]
    chain = Transitions((workload["Pi"] * -np.log(stay) / (1 - stay))[None], np.ones(K), np.ones(K))
    start = np.zeros((K, n)), np.tile(np.eye(n), (K, 1, 1))
    block = Block(
        workload["A"], workload["b"], workload["Q"], np.zeros((K, m)), *start, signals=False
    )
    kernel = SwitchingFilter(chain, [block], workload["N"], resample_below=2, share=share)
    advance, y, noise, mean = (
        kernel.step,
        *(getattr(kernel.blocks[0], a) for a in ("y", "noise", "mean")),
    )

    def step(observation, variance):
        y[...] = observation
        noise[...] = variance
        advance(1.0)
        return mean

    return step


def against_peers(folder):
    """`folder` holds common.py, b_numba.py and b_jax.py, which print a row for each variant.

    The two sides take turns, and the best round of each counts.
    """
    common, rows, times = runpy.run_path(str(folder / "common.py")), [], {}
    workloads = {case: common["model"](case) for case in common["CASES"]}
    inputs = {
        case: list(zip(workload["Y"].astype("f4"), workload["R"].astype("f4"), strict=True))
        for case, workload in workloads.items()
    }
    for script in ("b_numba.py", "b_jax.py") * ROUNDS:
        output = subprocess.check_output([sys.executable, "-B", script], cwd=folder, text=True)
        rows += [line.split() for line in output.splitlines()]
        for case, share in product(workloads, (False, True)):
            us = median_us(peer_step(workloads[case], share), inputs[case])
            times.setdefault((case, share), []).append(us)
    for (case, share), ours in times.items():
        name, _, theirs, _, steps, error = min(
            (r for r in rows if r[1:2] == [case]), key=lambda r: float(r[2])
        )
        (n, m, _, particles), step = common["CASES"][case], peer_step(workloads[case], share)
        means = np.array([step(*given)[:m].copy() for given in inputs[case][: int(steps)]])
        our_error = np.sqrt(np.mean((means - workloads[case]["X"][: len(means), :m])[5:] ** 2))
        mode = "as shipped" if share else "no sharing"
        yield at_least(
            f"state {n}, {particles} particles, {mode}: speed-up",
            10 if share else 5,
            float(theirs) / min(ours),
            f"{min(ours):.2f} against {theirs} µs ({name}); "
            f"error {our_error:.3f} against {float(error):.3f}",
        )


def random_kernel(clusters, particles, state, observed, hidden=0):
    """A filter with signals, its tables, and inputs drawn from its own model."""
    rng = np.random.default_rng(0)
    chain, (block,) = random_model(rng, clusters, [(state, observed, observed != state)], bins=1)
    chain = chain._replace(rates=chain.rates / 3)  # about one move a second
    block = with_networks(rng, block, hidden) if hidden else block
    kernel = SwitchingFilter(chain, [block], particles)
    x, k, inputs = np.zeros(state), 0, []
    for _ in range(300):
        k = (
            rng.choice(clusters, p=chain.rates[0, k] / chain.rates[0, k].sum())
            if rng.random() < 0.1
            else k
        )
        x = block.A[k] @ x + block.b[k] + np.linalg.cholesky(block.Q[k]) @ rng.normal(size=state)
        y = (x if block.C is None else block.C[k] @ x) + rng.normal(size=observed) * block.R[
            k
        ] ** 0.5
        evidence = rng.normal(size=clusters) + 5 * (np.arange(clusters) == k)
        inputs.append(((y + block.d[k]).astype("f4"), evidence.astype("f4")))

    def step(y, evidence):
        kernel.blocks[0].y[:] = y
        kernel.evidence[:] = evidence
        kernel.step(0.1, True)
        return kernel.blocks[0].mean

    return step, inputs, chain, block


def numpy_step(chain, block, particles):
    """The same step and signals in batched float32, with each cluster's information form ready."""
    rng, K, n = np.random.default_rng(0), *block.mean.shape
    rates = chain.rates[0] * (1 - np.eye(K))
    stay = np.exp(-0.1 * rates.sum(1))
    Pi = rates / rates.sum(1, keepdims=True) * (1 - stay)[:, None] + np.diag(stay)
    CtW = block.C.transpose(0, 2, 1) / block.R[:, None]
    tables = (
        Pi,
        block.A,
        block.b,
        block.Q,
        block.C,
        block.d,
        1 / block.R,
        CtW,
        CtW @ block.C,
        block.mean,
        block.cov,
    )
    Pi, A, b, Q, C, d, W, CtW, J, mean, cov = (np.ascontiguousarray(t, "f4") for t in tables)
    log_R, log_cov = np.log(block.R).sum(1), np.linalg.slogdet(block.cov)[1]
    s = rng.integers(K, size=particles)
    x, P, eye = mean[s], cov[s], np.eye(n, dtype="f4")

    def log_determinant(matrices):
        return 2 * np.log(np.einsum("pii->pi", np.linalg.cholesky(matrices))).sum(1)

    def linear(s, x, P):
        F = A[s]
        return (F @ x[..., None])[..., 0], F @ P @ F.transpose(0, 2, 1)

    def unscented(s, x, P):
        factor = np.linalg.cholesky(P) * (n + 1) ** 0.5
        X = x[..., None] + np.concatenate([0 * factor[..., :1], factor, -factor], 2)
        X = A[s] @ X + W2[s] @ np.maximum(W1[s] @ X + b1[s, :, None], 0)
        mean = X @ shares
        X -= mean[..., None]
        return mean, (X * shares) @ X.transpose(0, 2, 1)

    predict = linear if block.W1 is None else unscented
    if predict is unscented:
        W1, b1, W2 = (table.astype("f4") for table in (block.W1, block.b1, block.W2))
        shares = np.r_[2, np.ones(2 * n)].astype("f4") / (2 * n + 2)

    def step(y, evidence):
        nonlocal s, x, P
        likelihood, rows = np.exp(evidence - evidence.max()), Pi[s]
        sums = (rows * likelihood).cumsum(1)
        p, q = (0.999 * v / v.sum() + 0.001 / K for v in (rows.sum(0), likelihood))
        s = (sums < rng.random((particles, 1), "f4") * sums[:, -1:]).sum(1)
        share, (x, P) = sums[:, -1] / sums[:, -1].sum(), predict(s, x, P)
        x, P = x + b[s], P + Q[s]
        between, offset = (P + cov[s]) / 2, x - mean[s]
        db2 = (offset * np.linalg.solve(between, offset[..., None])[..., 0]).sum(1) / 8
        db2 += log_determinant(between) / 2 - (log_determinant(P) + log_cov[s]) / 4
        predicted = (C[s] @ x[..., None])[..., 0] + d[s]
        v, growth = y - predicted, eye + P @ J[s]
        pull, P = CtW[s] @ v[..., None], np.linalg.solve(growth, P)
        change = P @ pull
        distance = (v * v * W[s]).sum(1) - (pull * change).sum((1, 2))
        logs = -(distance + np.linalg.slogdet(growth)[1] + log_R[s]) / 2
        weights = share * np.exp(logs - logs.max())
        weights /= weights.sum()
        x = x + change[..., 0]
        errors = np.c_[db2, distance, (v * v).mean(1), (change * change).mean((1, 2))]
        results = weights @ x, share @ predicted, share @ errors, (p - q) @ np.log(p / q)
        teeth = (np.arange(particles) + rng.random()) / particles
        kept = np.minimum(np.searchsorted(weights.cumsum(), teeth), particles - 1)
        s, x, P = s[kept], x[kept], P[kept]
        return results[0]

    return step


def against_numpy():
    for name, size in (("Egocart size", EGOCART), ("a network for each cluster", AMJPF)):
        step, inputs, chain, block = random_kernel(**size)
        peer = numpy_step(chain, block, size["particles"])
        gap = np.median([np.abs(step(*given) - peer(*given)).max() for given in inputs[:100]])
        ours, theirs = medians_us([step, peer], inputs)
        detail = f"{ours:.0f} against {theirs:.0f} µs; estimates {gap:.3f} apart"
        yield at_least(f"{name}, with signals: speed-up over NumPy", 20, theirs / ours, detail)


def scaling():
    size = {"clusters": 40, "particles": 200, "state": 4, "observed": 4}
    base = median_us(*random_kernel(**size)[:2])
    for name in ("particles", "clusters"):
        large = median_us(*random_kernel(**size | {name: 10 * size[name]})[:2])
        yield at_most(
            f"ten times the {name}: time", 12, large / base, f"{large:.1f} against {base:.1f} µs"
        )
