"""The plain baseline for routes: a corridor round the recorded tracks, and rules on the velocity.

Its width comes from leaving each recording out, and its other constants are fixed.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

from edge_sa.values import Odometry, Verdict

TICK_S, VELOCITY_S, GAP_S, HOLD_S = 0.5, 2.0, 2.5, 4.0
MOVING_M_S, STANDING_M_S = 2.0, 0.5
FAST_S, STANDING_S = 3.0, 10.0
FILL = 10  # points for each tick of a recorded track


class Track(NamedTuple):
    t: np.ndarray
    place: np.ndarray
    velocity: np.ndarray

    @classmethod
    def of(cls, recording):
        rows = np.array([s[:3] for s in recording.stream() if isinstance(s, Odometry)])
        times, places = rows[:, 0], rows[:, 1:] @ [1, 1j]
        t = np.arange(times[0], times[-1], TICK_S)
        place = np.interp(t, times, places)
        velocity = (place - np.interp(t - VELOCITY_S, t, place)) / VELOCITY_S
        sampled = np.diff(times, prepend=times[0])[np.searchsorted(times, t)] <= GAP_S
        fresh = least_over(sampled, VELOCITY_S + TICK_S)
        return cls(t[fresh], place[fresh], velocity[fresh])

    @property
    def points(self):
        return np.c_[self.place.real, self.place.imag]


def least_over(values, seconds):
    count = round(seconds / TICK_S)
    return sliding_window_view(np.pad(values, (count - 1, 0)), count).min(1)


def filled(tracks):
    """A tree of the tracks' points, and the velocity at each."""
    _, place, velocity = map(np.concatenate, zip(*tracks, strict=True))
    points = (place[:, None] - np.outer(velocity, np.arange(FILL) * TICK_S / FILL)).ravel()
    return KDTree(np.c_[points.real, points.imag]), np.repeat(velocity, FILL)


class Corridor:
    def __init__(self, recordings):
        tracks = [Track.of(recording) for recording in recordings]
        self.tree, self.velocities = filled(tracks)
        distances = [
            least_over(filled([t for t in tracks if t is not own])[0].query(own.points)[0], HOLD_S)
            for own in tracks
        ]
        self.width = max(3.0, 2 * np.quantile(np.concatenate(distances), 0.9))

    def replay(self, recording):
        track = Track.of(recording)
        speed, against = np.abs(track.velocity), np.zeros(len(track.t), bool)
        slowest, fastest = np.zeros(len(speed)), np.full(len(speed), np.inf)
        for i, near in enumerate(self.tree.query_ball_point(track.points, 3 * self.width + 10)):
            if near:
                usual = self.velocities[near]
                slowest[i], fastest[i] = np.abs(usual).min(), np.abs(usual).max()
                against[i] = ((usual * track.velocity[i].conjugate()).real < 0).all()
        raised = least_over(against & (speed > MOVING_M_S), HOLD_S)
        raised |= least_over(self.tree.query(track.points)[0] > self.width, HOLD_S)
        raised |= least_over((1.4 * fastest + 1 < speed) & (speed < 3 * fastest + 5), FAST_S)
        raised |= least_over((speed < STANDING_M_S) & (slowest > MOVING_M_S), STANDING_S)
        latest = np.maximum.accumulate(np.where(raised, np.arange(len(raised)), -np.inf))
        alarms = np.arange(len(raised)) - latest < HOLD_S / TICK_S
        for t, place, alarm in zip(track.t, track.place, alarms, strict=True):
            state = "alarm" if alarm else "normal"
            yield Verdict(t, state, float(alarm), "", (), place.real, place.imag, np.nan, {})
