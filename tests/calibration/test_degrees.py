"""Longitude and latitude in x,y are refused, and slow or small robots in metres are not."""

import numpy as np
import pytest

from edge_sa.calibration.data.runs import Collection
from edge_sa.errors import InputError
from edge_sa.recording import Recording, write_recording
from edge_sa.values import Odometry

DEGREE_M = 111_320
T = np.arange(0, 120, 0.1)


def circle(radius, speed):
    """Positions and velocities, as x + iy."""
    place = radius * np.exp(1j * speed / radius * T)
    return place, 1j * speed / radius * place


def saved(path, place, velocity=None):
    velocity = np.full(len(T), complex(np.nan, np.nan)) if velocity is None else velocity
    rows = zip(T.tolist(), place.tolist(), velocity.tolist(), strict=True)
    write_recording(path, (Odometry(t, p.real, p.imag, vx=v.real, vy=v.imag) for t, p, v in rows))
    return path


def runs(path):
    data = Collection(shape=())
    data.add(Recording(path))
    return data.runs


def in_degrees(place, longitude, latitude):
    east = place.real / np.cos(np.radians(latitude))
    return complex(longitude, latitude) + (east + 1j * place.imag) / DEGREE_M


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(
    ("longitude", "latitude", "radius", "speed"),
    [(8.5, 47.4, 20, 3), (-122.4, 37.8, 5, 0.3), (151.2, -33.9, 500, 40), (-0.2, 5.6, 50, 5)],
)
def test_degrees_are_refused_in_either_order(
    tmp_path, refusal, longitude, latitude, radius, speed, swapped
):
    place = in_degrees(circle(radius, speed)[0], longitude, latitude)
    place = place.imag + 1j * place.real if swapped else place
    line = refusal("learn", saved(tmp_path / "drive", place), "-o", tmp_path / "model")
    assert f"{tmp_path / 'drive'}: x,y look like longitude and latitude" in line
    assert "convert them to metres" in line and not (tmp_path / "model").exists()


def test_a_raw_receivers_degrees_are_refused(tmp_path):
    """It has no fix at first, holds each for a second, and glitches once."""
    place = np.repeat(in_degrees(circle(20, 3)[0], 8.5, 47.4)[::10], 10)
    place[:100], place[500] = 0, place[500] + 0.01
    with pytest.raises(InputError, match="longitude and latitude"):
        runs(saved(tmp_path, place))


def test_velocities_in_metres_give_degrees_away_anywhere(tmp_path):
    place, velocity = circle(2000, 150)
    with pytest.raises(InputError, match="longitude and latitude"):
        runs(saved(tmp_path, in_degrees(place, 0, 0), velocity))


@pytest.mark.parametrize(
    ("centre", "radius", "speed", "reported"),
    [
        (8.5 + 47.4j, 0.02, 0.001, False),
        (1 + 2j, 0.002, 0.0001, False),
        (8.5 + 47.4j, 0.002, 0.0001, True),
        (500 + 47j, 0.002, 0.0001, False),
    ],
)
def test_a_slow_and_tiny_robot_in_metres_is_learned(tmp_path, centre, radius, speed, reported):
    place, velocity = circle(radius, speed)
    (run,) = runs(saved(tmp_path, centre + place, velocity if reported else None))
    assert len(run.samples) == len(T)


@pytest.mark.parametrize("noise_m", [0, 1e-5])
def test_a_standing_robot_in_metres_is_learned(tmp_path, noise_m):
    noise = np.random.default_rng(1).normal(0, noise_m, (len(T), 2)) @ (1, 1j)
    (run,) = runs(saved(tmp_path, 8.5 + 47.4j + noise))
    assert len(run.samples) == len(T)


def test_a_robot_in_metres_that_mostly_stands_is_learned(tmp_path):
    drift = 1e-5 * T
    (run,) = runs(saved(tmp_path, 8.5 + 47.4j + drift + 0.1 * np.clip(T - 60, 0, 5)))
    assert len(run.samples) == len(T)
