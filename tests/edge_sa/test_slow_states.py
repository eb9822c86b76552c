"""The flight's filter and a sensor's offset, against the running means that they stand for."""

from math import inf, nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_sa.estimation.flight import FlightFilter, Slow
from edge_sa.estimation.phases import DRIVING, GROUND, PHASES, TOUCHDOWN
from edge_sa.estimation.slow import SETTLE_S, SlowState

OBSERVATIONS = st.lists(
    st.tuples(st.floats(-1e6, 1e6) | st.just(nan), st.floats(0, 2)), max_size=60
)


def only(phase):
    return tuple(0.0 if i == phase else -inf for i in range(len(PHASES)))


def follow(flight, evidence, values, dt=0.1):
    for value in values:
        flight.step(dt, evidence, np.array([value]))
    return flight.expected[0]


@pytest.mark.parametrize("dt", [1 / 30, 0.1, 0.25])
def test_it_begins_as_the_mean_and_then_forgets_over_its_memory_at_any_rate(dt):
    flight = FlightFilter([Slow(20, inf)], 1.0, dt, 0)
    values = np.random.default_rng(0).normal(3, 1, round(2 / dt))
    assert follow(flight, DRIVING, values, dt) == pytest.approx(values.mean(), abs=0.01)
    follow(flight, DRIVING, np.zeros(round(200 / dt)), dt)
    after = follow(flight, DRIVING, np.ones(round(20 / dt)), dt)
    assert after == pytest.approx(1 - np.exp(-1), abs=0.01)


def test_a_touchdown_teaches_nothing_and_the_ground_forgets():
    flight = FlightFilter([Slow(20, 1)], 1.0, 0.1, 0)
    follow(flight, DRIVING, [2.0] * 50)
    assert follow(flight, only(TOUCHDOWN), [-9.0] * 50) == pytest.approx(2, abs=0.01)
    assert follow(flight, only(GROUND), [-9.0] * 5) == pytest.approx(0, abs=1e-6)
    assert not flight.flying and flight.seen_s[0] == 0


@given(OBSERVATIONS)
def test_a_state_of_the_flight_keeps_its_bound_and_its_pace(observations):
    flight = FlightFilter([Slow(10, 1, 5)], 1.0, 0.1, 0)
    for observed, dt in observations:
        before, settled = flight.expected[0], flight.seen_s[0] > SETTLE_S
        after = follow(flight, DRIVING, [observed], dt)
        assert abs(after) <= 5 + 1e-4
        assert not settled or abs(after - before) <= 2 * dt + 1e-4


@given(OBSERVATIONS)
def test_a_sensors_offset_keeps_its_pace(observations):
    state = SlowState(memory_s=10, step=1)
    for observed, dt in observations:
        before, settled = state.value, state.seconds > SETTLE_S
        state.follow(observed, dt)
        assert not settled or abs(state.value - before) <= dt / SETTLE_S + 1e-9
