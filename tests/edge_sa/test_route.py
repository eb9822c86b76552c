"""The route's filter on roads with crossings, two-way streets, traffic and poor GPS."""

from math import inf, nan

import numpy as np
import pytest

from edge_sa.bundle import schema
from tests.benchmarks.routes import without_memory
from tests.roads import circle, detour, driven, learned, moved, road
from tests.support import between, causes, states, verdicts

ROAD = road(1500, bend_m=100)
TOWN = {"speed": 8.0, "rate": 5.0, "noise": 0.3, "wander": 1.5}


def alarms(found):
    return causes(verdict for verdict in found if verdict.state == "alarm")


@pytest.fixture(scope="module")
def tidy():
    return learned(*(driven(ROAD, 5.0, seed=seed) for seed in range(3))).bundle()


@pytest.mark.parametrize("radius", [25, 150])
def test_the_wrong_branch_where_two_loops_touch_is_out_of_order(radius):
    """Both go north at the origin, so each sample of a figure of eight is as on one of them."""

    def west(laps, start=np.pi):
        return circle(-radius, radius, laps, start)

    def east(laps, start=0):
        return circle(radius, radius, laps, start, clockwise=True)

    loops = [driven(loop(2.2), seed=seed) for loop in (west, east) for seed in range(2)]
    bundle, half_s = learned(*loops).bundle(), np.pi * radius / 3
    for loop in (west, east):
        assert not alarms(verdicts(bundle, driven(loop(2), seed=5)))
    eight = driven(np.r_[west(0.5), east(0.9, np.pi)[1:]], seed=6)
    with without_memory():
        assert states(between(verdicts(bundle, eight), 3, inf)) == {"normal"}
    found = verdicts(bundle, eight)
    assert states(between(found, 3, half_s)) == {"normal"}
    assert "sequence" in alarms(between(found, half_s, half_s + 20))
    assert found[-1].state == "normal"


def test_either_branch_of_a_learned_fork_is_normal():
    trunk = np.linspace(0, 300, 100) + 0j
    left = np.r_[trunk, 300 + circle(50j, 50, 0.4, -np.pi / 2)[1:]]
    right = left.conjugate()
    bundle = learned(*(driven(line, seed=i) for i, line in enumerate([left, right] * 2))).bundle()
    for line in (left, right):
        assert states(between(verdicts(bundle, driven(line, seed=9)), 3, inf)) == {"normal"}


def test_a_two_way_street_is_normal_both_ways_and_a_one_way_street_is_not():
    street, ring = np.linspace(-200, 0, 50) + 0j, circle(30, 30, 1, np.pi)
    line = np.r_[street[:-2] - 1.5j, ring[20:-20], street[-3::-1] + 1.5j]
    bundle = learned(*(driven(line, seed=seed) for seed in range(3))).bundle()
    assert not alarms(verdicts(bundle, driven(line, seed=7)))
    backwards = np.r_[street[:-2] - 1.5j, ring[-21:19:-1], street[-3::-1] + 1.5j]
    found = verdicts(bundle, driven(backwards, seed=8))
    assert all("wrong_way" in verdict.causes for verdict in between(found, 80, 115))
    assert states(between(found, 3, 60)) == states(between(found, 150, inf)) == {"normal"}


def test_a_route_with_a_stretch_passed_once_is_still_a_route_and_is_wider_there():
    drives = [driven(ROAD[: len(ROAD) * k // 10], 5.0, wander=0.5, seed=k) for k in (7, 7, 10)]
    bundle = learned(*drives).bundle()
    graph = schema.GRAPH.read(bundle.tables)
    once = graph.places.real > (ROAD[len(ROAD) * 3 // 4].real - bundle.manifest.odometry.centre[0])
    assert bundle.manifest.odometry.route
    for spread in (graph.columns.line, graph.columns.speed_sigma):
        assert np.median(spread[once]) > np.median(spread[~once])
    assert not alarms(verdicts(bundle, driven(ROAD, 5.0, wander=0.5, seed=20)))


def test_a_slow_detour_is_not_taken_for_drift_and_leaves_none_behind(tidy):
    drive = moved(driven(ROAD, 5.0, seed=7), detour(60, 120, 8j))
    found = verdicts(tidy, drive)
    assert all("off_route" in verdict.causes for verdict in between(found, 90, 150))
    assert states(between(found, 185, inf)) == {"normal"}
    at = {round(sample.t, 3): complex(sample.x, sample.y) for sample in drive}
    assert max(abs(complex(v.x, v.y) - at[round(v.t, 3)]) for v in found[10:]) < 0.5


def test_a_detour_shows_on_fifty_kilometres_as_on_one():
    line = road(50_000, seed=1)
    bundle = learned(*(driven(line, 20.0, 1.0, 0.2, 1.0, seed) for seed in range(2))).bundle()
    found = verdicts(bundle, moved(driven(line, 20.0, 1.0, 0.2, 1.0, 5), detour(1000, 80, 20j)))
    assert "off_route" in alarms(between(found, 1000, 1080))
    assert not alarms(between(found, 0, 1000)) | alarms(between(found, 1095, inf))


@pytest.mark.parametrize("route", ["yes", "no"])
@pytest.mark.parametrize("jump", [25j, 25, -12 - 12j])
def test_a_short_glitch_is_health_and_a_lasting_jump_an_alarm(route, jump):
    bundle = learned(*(driven(ROAD[:200], 5.0, seed=i) for i in range(2)), route=route).bundle()
    drive = driven(ROAD[:200], 5.0, seed=7)
    found = verdicts(bundle, moved(drive, lambda t: jump * (30.05 < t < 31.05 or t > 60.05)))
    assert all(verdict.health == ("glitch",) for verdict in between(found, 30.2, 31))
    assert states(between(found, 3, 60)) == {"normal"}
    assert not any(verdict.health for verdict in between(found, 31.2, 60))
    during = between(found, 30.5, 30.5)[0]
    assert (during.x, during.y) == pytest.approx(drive[305][1:3], abs=1)
    assert {(v.state, v.cause) for v in between(found, 63.5, 65)} == {("alarm", "position_jump")}


@pytest.mark.parametrize("metres", [1j, 1.5j, 1.5])
def test_a_small_glitch_is_no_manoeuvre_either(metres):
    def day(seed):
        return driven(np.linspace(0j, 200), seed=seed, speed=2.0, rate=10.0, noise=0.03)

    bundle = learned(*map(day, range(3)), route="no").bundle()
    assert not alarms(verdicts(bundle, moved(day(5), lambda t: metres * (30 < t < 31))))


def test_a_site_with_multipath_tolerates_it_and_still_finds_a_detour():
    def day(seed):
        rng = np.random.default_rng(seed)
        starts, sizes = np.arange(20, 170, 30) + rng.uniform(0, 15, 5), rng.normal(0, 15, (5, 2))
        ends, jumps = starts + rng.uniform(1, 6, 5), sizes @ [1, 1j]
        drive = driven(ROAD, seed=seed, **TOWN)
        return moved(drive, lambda t: jumps[(starts < t) & (t < ends)].sum())

    bundle = learned(*map(day, range(4))).bundle()
    assert not any(alarms(verdicts(bundle, day(seed))) for seed in range(10, 13))
    assert "off_route" in alarms(verdicts(bundle, moved(day(10), detour(80, 24, 20j))))


@pytest.mark.parametrize(("route", "way"), [("no", 1j), ("no", 1), ("yes", 1)])
def test_glitches_that_fade_unseen_leave_a_large_jump_an_alarm_within_seconds(route, way):
    """Nothing shows that a glitch has faded without a route, or along one."""

    def day(seed):
        starts = np.arange(20, 170, 30) + np.random.default_rng(seed).uniform(0, 10, 5)
        drive = driven(np.linspace(0j, 1500), seed=seed, **TOWN)
        return moved(drive, lambda t: 15 * way * np.exp(-(t - starts[starts < t]) / 12).sum())

    bundle = learned(*map(day, range(4)), route=route).bundle()
    assert not any(alarms(verdicts(bundle, day(seed))) for seed in range(10, 13))
    assert bundle.manifest.limits["jump"][1] < 6
    found = verdicts(bundle, moved(day(10), lambda t: 100 * (t > 70.05)))
    assert "position_jump" in alarms(between(found, 70, 82))


def test_a_wander_between_jumps_is_no_weaving(tidy):
    def sway(t):
        return 0.6j * np.sin(np.pi * t / 1.5) * (40 < t < 60)

    drive = moved(driven(ROAD, 5.0, seed=7), sway)
    assert "weaving" in alarms(verdicts(tidy, drive))
    jumpy = moved(drive, lambda t: 10j * (40 < t < 60 and t % 4 < 0.5))
    assert "weaving" not in alarms(verdicts(tidy, jumpy))


def test_reported_accuracy_excuses_a_poor_position_until_it_is_useless(tidy):
    def drive(accuracy):
        samples = moved(driven(ROAD[:300], 5.0, seed=7), detour(40, 60, 6j))
        return [s._replace(accuracy=accuracy if 40 < s.t < 100 else 0.1) for s in samples]

    assert "off_route" in alarms(verdicts(tidy, drive(0.1)))
    found = verdicts(tidy, drive(8.0))
    assert not alarms(found) and {v.health for v in between(found, 41, 99)} == {("glitch",)}
    assert {v.lost for v in between(verdicts(tidy, drive(inf)), 43, 99)} == {("odometry",)}


def test_traffic_tolerates_a_queue_anywhere_but_not_a_far_longer_wait(tidy):
    def day(seed):
        rng = np.random.default_rng(seed)
        waits = zip(rng.uniform(50, 1400, 4), rng.uniform(5, 30, 4), strict=True)
        return driven(ROAD, 5.0, seed=seed, waits=waits)

    busy = learned(*map(day, range(3))).bundle()
    assert busy.manifest.odometry.site.traffic and not tidy.manifest.odometry.site.traffic
    queue, breakdown = (driven(ROAD, 5.0, seed=9, waits=[(700, s)]) for s in (25, 200))
    assert not alarms(verdicts(busy, queue))
    assert alarms(between(verdicts(busy, breakdown), 200, 300)) == {"speed"}
    assert alarms(between(verdicts(tidy, queue), 140, 142)) == {"speed"}


def test_a_stop_is_normal_only_where_and_as_long_as_it_was_learned():
    def day(seed, place=500, seconds=15):
        return driven(ROAD[:400], 5.0, seed=seed, waits=[(place, seconds)])

    bundle = learned(*map(day, range(3))).bundle()
    assert not alarms(verdicts(bundle, day(5, 503, 20)))
    assert alarms(verdicts(bundle, day(5, 700, 5))) == {"speed"}
    assert alarms(verdicts(bundle, day(5, 500, 90))) == {"speed"}


@pytest.mark.parametrize("seconds", [2, 6, 20, 60])
def test_the_route_is_found_at_once_after_a_gap_on_a_bend(seconds):
    ring = circle(0, 15, 4)
    bundle = learned(*(driven(ring, seed=seed) for seed in range(2))).bundle()
    drive = [s for s in driven(ring, seed=5) if not 20 < s.t < 20 + seconds]
    assert not alarms(verdicts(bundle, drive))


def test_the_usual_accuracy_is_learned_and_excuses_nothing():
    def day(seed, accuracy, offset=0):
        samples = moved(driven(ROAD[:300], 5.0, seed=seed), detour(40, 60, offset))
        return [s._replace(accuracy=accuracy) for s in samples]

    reporting = learned(day(0, 4.0), day(1, 4.0)).bundle()
    silent = learned(day(0, nan), day(1, nan)).bundle()
    assert (reporting.manifest.odometry.accuracy_m, silent.manifest.odometry.accuracy_m) == (4, 0)
    for bundle in (reporting, silent):
        assert "off_route" in alarms(verdicts(bundle, day(7, 4.0, 6j)))


@pytest.mark.parametrize("gap_m", [0.5, 1, 3, 12])
def test_laps_that_end_short_of_their_start_make_a_ring(gap_m):
    lap = circle(0, 60, 1 - gap_m / (120 * np.pi))
    bundle = learned(*(driven(lap, seed=seed) for seed in range(2))).bundle()
    assert not alarms(verdicts(bundle, driven(circle(0, 60, 1.2), seed=5)))


def test_recordings_with_slower_odometry_are_learned_too():
    fast, slow = ROAD[:200], ROAD[:200] + 300j
    drives = [driven(fast, 5.0, 10.0, seed=seed) for seed in range(2)]
    drives += [driven(slow, 5.0, 1.0, seed=seed) for seed in range(2)]
    bundle = learned(*drives).bundle()
    for line, rate in (fast, 10.0), (slow, 1.0):
        assert states(between(verdicts(bundle, driven(line, 5.0, rate, seed=7)), 5, 90)) == {
            "normal"
        }


def test_the_alarm_for_a_long_wait_outlasts_the_position_s_wander():
    def day(seed, waits):
        return driven(ROAD[:300], seed=seed, waits=waits, **TOWN | {"wander": 2.0})

    busy = learned(*(day(i, [(100 + 170 * i, 20), (160 + 170 * i, 10)]) for i in range(3))).bundle()
    for seed in range(10, 13):
        found = between(verdicts(busy, day(seed, [(400, 900)])), 130, 945)
        assert {(verdict.state, verdict.causes[:1]) for verdict in found} == {("alarm", ("speed",))}


def test_gross_overspeed_is_quick_with_a_slow_and_noisy_position():
    line = road(3000)
    bundle = learned(*(driven(line, 10.0, 1.0, 0.6, 1.0, seed) for seed in range(3))).bundle()
    found = verdicts(bundle, driven(line, 25.0, 1.0, 0.6, 1.0, 7))
    assert states(between(found, 8, 20)) == {"alarm"}


@pytest.mark.parametrize("jump", [1, 1j])
def test_a_lasting_jump_of_two_seconds_of_travel_is_an_alarm_for_a_slow_robot(jump):
    def day(seed):
        return driven(road(50, bend_m=5), 0.5, noise=0.003, wander=0.02, seed=seed)

    found = verdicts(learned(day(0), day(1)).bundle(), moved(day(7), lambda t: jump * (t > 30)))
    assert "position_jump" in alarms(between(found, 30, 35))


def test_a_reported_centimetre_accuracy_allows_no_offset_of_the_day():
    def day(seed, accuracy, offset=0):
        samples = moved(driven(ROAD[:100], seed=seed, wander=0.02), lambda t: offset)
        return [s._replace(accuracy=accuracy) for s in samples]

    for accuracy, expected in (0.02, True), (nan, False):
        bundle = learned(day(0, accuracy), day(1, accuracy)).bundle()
        assert bool(alarms(verdicts(bundle, day(7, accuracy, 2.2j)))) == expected


def test_a_jump_is_an_alarm_even_if_the_vehicle_steers_back_onto_the_route(tidy):
    def steered(t):
        return 8j * np.interp(t, [30, 30.01, 32], [0, 1, 0])

    found = verdicts(tidy, moved(driven(ROAD[:200], 5.0, seed=7), steered))
    first = [v for v in between(found, 32.5, 34) if "position_jump" not in v.warnings]
    assert {(v.state, v.cause) for v in first} == {("alarm", "position_jump")}
