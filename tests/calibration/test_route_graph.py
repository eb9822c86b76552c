"""Growing a graph from tracks, and deciding that they are a route."""

import logging

import numpy as np
import pytest

from edge_sa.bundle import Bundle, schema
from edge_sa.bundle.route_graph import grow
from edge_sa.simulator import Drive
from edge_sa.values import Odometry
from tests.roads import circle, driven, learned, road
from tests.support import FORMAT1


def spaced(line):
    along = np.r_[0, np.cumsum(np.abs(np.diff(line)))]
    return np.interp(np.arange(0, along[-1]), along, line)


def forks(topology):
    return np.count_nonzero(np.bincount(topology.edges[:, 0].astype(int)) > 1)


@pytest.mark.parametrize("seed", range(5))
def test_more_passes_of_a_road_add_counts_and_no_nodes(seed):
    rng, line = np.random.default_rng(seed), spaced(road(400, seed, bend_m=40))
    others = [spaced(line[rng.integers(1, 50) :] + 0.8j * rng.uniform(-1, 1)) for _ in range(4)]
    topology = grow([line, *others], 1.0, 2.0)
    assert len(line) <= len(topology.founders) <= len(line) + 1 and not forks(topology)
    assert (topology.edges[60:-3, 2] == 5).all()


def test_laps_close_a_ring_and_the_other_way_round_is_a_ring_of_its_own():
    ring = spaced(circle(0, 30, 3))
    for tracks, rings in ([ring], 1), ([ring, ring[::-1]], 2):
        topology = grow(tracks, 1.0, 2.0)
        assert len(topology.founders) == pytest.approx(rings * 60 * np.pi, abs=3 * rings)
        assert len(topology.edges) == len(topology.founders) and not forks(topology)


def test_a_branch_is_a_fork_and_a_crossing_is_none():
    trunk = np.arange(100) + 0j
    branch = spaced(np.r_[trunk[:50], 50 + 20j + circle(0, 20, 0.25, -np.pi / 2)])
    assert forks(grow([trunk, branch], 1.0, 2.0)) == 1
    assert forks(grow([trunk, 50 + 1j * (trunk - 50)], 1.0, 2.0)) == 0


def test_one_lap_is_no_route_and_the_message_gives_both_figures(caplog):
    with caplog.at_level(logging.INFO):
        assert not learned(driven(road(300))).manifest.odometry.route
    assert "0% of the distance is covered more than once, and a route needs 70%" in caplog.text


def test_laps_that_keep_leaving_their_line_are_no_route(caplog):
    def lap(number):
        line, start = circle(0, 60), 10 + 60 * number
        line[start : start + 50] *= 1 + 0.2 * np.hanning(50)
        return driven(line, seed=number)

    with caplog.at_level(logging.INFO):
        assert not learned(*map(lap, range(6))).manifest.odometry.route
    assert "times an hour, and a route allows 20" in caplog.text


@pytest.mark.parametrize("name", ["bundle", "camera"])
def test_a_format_1_route_becomes_a_graph_along_the_whole_lap(name):
    bundle = Bundle.open(FORMAT1 / name)
    graph, info = schema.GRAPH.read(bundle.tables), bundle.manifest.odometry
    lap = [s for s in Drive(seconds=60, camera=False).stream() if isinstance(s, Odometry)]
    places = np.array([complex(s.x, s.y) for s in lap]) - complex(*info.centre[:2])
    distances = np.abs(places[:, None] - graph.places)
    assert distances.min(1).max() < info.site.spacing_m
    along = (places[10:] - places[:-10]) / graph.ways[distances.argmin(1)[5:-5]]
    assert np.abs(np.angle(along)).max() < 0.5
