"""The route's kernels on graphs that are made by hand, or at random."""

from math import nan

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from edge_sa.cython_ext import Drift, RouteNodes

UNSEEN = complex(nan, nan)
DRIFT = Drift(0.3, 1.0, 100.0, 0.08, 0.03, 0.003, 0.02)
USUAL = dict.fromkeys(RouteNodes._fields, 0.0) | {"line": 0.5, "course": 0.2, "turn_sigma": 0.2}
USUAL |= {"slowest": 1, "fastest": 3, "speed_sigma": 0.3, "wait_s": 10}
USUAL |= {"height_sigma": 1, "facing_x": 1, "facing_sigma": 3}


def graph_along(places):
    ways = np.exp(1j * np.angle(np.gradient(places)))
    own = USUAL | {"x": places.real, "y": places.imag, "way_x": ways.real, "way_y": ways.imag}
    nodes = np.column_stack(np.broadcast_arrays(*RouteNodes(**own)))
    starts = np.arange(len(places) - 1)
    return nodes, np.c_[starts, starts + 1, np.ones(len(starts))]


def winding(rng, count=300):
    return np.cumsum(np.exp(1j * np.cumsum(np.repeat(rng.normal(0, 0.08, count // 10), 10))))


def fits(kernel, places, jumps=None):
    """The numbers of each step's fit, but for its node and way."""
    rows, moves = [], np.diff(places, prepend=2 * places[0] - places[1])
    for i, (place, move) in enumerate(zip(places.tolist(), moves.tolist(), strict=True)):
        kernel.step(0.5, place, 0, 2, 0j if jumps is None else jumps[i], 0, 0, UNSEEN, False)
        fit = kernel.fit(move / abs(move), 0, 0, 1, 0)
        rows.append(fit._replace(node=0, way=0, facing=0, offset=0))
    return np.array(rows, float)


def route_filter(kernels, graph, drift=DRIFT, **options):
    return kernels.RouteFilter(kernels.RouteGraph(*graph, 1.0), drift, 6.0, 5.0, **options)


def test_on_a_straight_line_the_offset_follows_a_scalar_kalman_filter(kernels):
    places = 1.01 * np.arange(20, 200) + 0.8j + 0.1j * np.random.default_rng(0).normal(size=180)
    found = fits(route_filter(kernels, graph_along(np.arange(250) + 0j)), places)
    keep, offset, P, R, expected = np.exp(-0.5 / DRIFT.offset_s), 0.0, 1.0, 0.5**2, []
    for y in places.imag:
        offset, P = keep * offset, keep**2 * P + (1 - keep**2) * DRIFT.offset_m**2
        gain = P / (P + 6 * R * (1 + (y - offset) ** 2 / (P + R) / 6))
        offset, P = offset + gain * (y - offset), (1 - gain) * P
        expected.append(abs(y - offset) / np.sqrt(P + R))
    assert_allclose(found[:, 5], expected, atol=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_neither_the_coordinates_nor_the_order_of_the_nodes_matter(kernels, seed):
    rng = np.random.default_rng(seed)
    line = winding(rng)
    drive = np.interp(np.arange(5, 280, 1.1), np.arange(300), line)
    drive[100:150] += 6j * np.hanning(50)
    turn, shift, order = np.exp(2j * np.pi * rng.random()), 500 - 300j, rng.permutation(300)
    nodes, edges = graph_along(turn * line + shift)
    edges[:, :2] = np.argsort(order)[edges[:, :2].astype(int)]
    first = fits(route_filter(kernels, graph_along(line)), drive)
    second = fits(route_filter(kernels, (nodes[order], edges)), turn * drive + shift)
    assert_allclose(second, first, rtol=0.01, atol=0.02)


def test_the_regime_follows_leaving_joining_and_turning_round(kernels):
    out = 1.01 * np.arange(10, 150) + 0j
    out[40:100] += 10j * np.hanning(60)
    found = fits(
        route_filter(kernels, graph_along(np.arange(200) + 0j)), np.r_[out, out[-2:100:-1]]
    )
    against, free = found[:, 3], found[:, 4]
    assert free[5:40].max() < 0.01 < 0.9 < free[60:80].min() and free[105:].max() < 0.5
    assert against[:140].max() < 0.1 < 0.9 < against[146:].min()


@pytest.mark.parametrize("seed", range(6))
def test_any_graph_and_any_track_give_probabilities_and_finite_signals(kernels, seed):
    rng = np.random.default_rng(seed)
    nodes, _ = graph_along(winding(rng, 60) * rng.choice([0.01, 1]))
    edges = np.c_[rng.integers(0, 60, (200, 2)), rng.uniform(0.1, 9, 200)]
    for relative, searching in (False, False), (True, False), (True, True):
        drift = DRIFT._replace(relative=relative)
        kernel = route_filter(kernels, (nodes, edges), drift, searching=searching)
        if relative and not searching:
            kernel.place(1, 0)
        steps = rng.normal(size=(300, 2)) @ [1, 1j] * rng.choice([0.1, 1, 30, 1e6], 300)
        for place, step in zip(np.cumsum(steps).tolist(), steps.tolist(), strict=True):
            jump, gap = step * (rng.random() < 0.2), rng.random() < 0.05
            kernel.step(rng.random(), place, 0, rng.exponential(3), jump, 0, 0, UNSEEN, gap)
            if searching:
                assert kernel.lost < 1e-9 and 0 <= kernel.agreement(3.0) < 1 + 1e-9
                continue
            fit = kernel.fit(step / abs(step), 0.5, 0, 1, 0)
            assert np.isfinite(fit).all() and 0 <= fit.node < 60
            assert min(fit[:13]) >= 0 and max(fit.glitch, fit.against + fit.free) < 1 + 1e-9


def test_a_saved_filter_goes_on_exactly(kernels):
    line = winding(np.random.default_rng(1))
    drive, jumps = line[5:120] + 20j * (np.arange(115) >= 48), 20j * (np.arange(115) == 48)
    first, second = (route_filter(kernels, graph_along(line)) for _ in range(2))
    fits(first, drive[:50], jumps)
    second.load(first.save())
    assert_equal(fits(second, drive[50:]), fits(first, drive[50:]))


@pytest.mark.parametrize(("column", "value"), [(0, 300), (0, -2), (1, 3), (3, 300), (2, 2**30)])
def test_saved_particles_that_would_lead_out_of_bounds_are_refused(kernels, column, value):
    line = winding(np.random.default_rng(1))
    fits(kernel := route_filter(kernels, graph_along(line)), line[:20])
    saved = kernel.save()
    saved[0][0, column] = value
    with pytest.raises(ValueError, match="impossible"):
        kernel.load(saved)


@pytest.mark.parametrize(
    ("table", "column", "value"),
    [(1, 0, 10), (1, 1, -1), (1, 2, 0), (1, 0, nan), (0, 0, nan), (0, 5, 0), (0, 11, -1)],
)
def test_a_damaged_graph_is_refused(kernels, table, column, value):
    graph = graph_along(np.arange(10) + 0j)
    graph[table][3, column] = value
    with pytest.raises(ValueError, match=r"no node|positive|finite"):
        kernels.RouteGraph(*graph, 1.0)
