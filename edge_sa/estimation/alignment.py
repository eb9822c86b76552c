"""Where the odometry's coordinates lie on the learned route: finding that, and following drift.

Points are complex, x + iy, so a rigid motion is `rotation * p + shift`. Lengths are in strides:
the distance covered in one second at the vehicle's typical speed.
"""

from cmath import exp
from collections import deque
from math import hypot, inf, sqrt

import numpy as np

from edge_sa.estimation.odometry import Motion
from edge_sa.estimation.state import Stateful
from edge_sa.values import Array

SPACING = 0.5  # between the route's points, and between updates
LINE = 0.35  # spread of normal lines around the route
START_SPREAD, START_TURN_RAD = 0.6, 0.03  # of the odometry's offset at the start
DRIFT, DRIFT_RAD = 0.01, 0.0005  # for each update, in fixed coordinates
WHEEL_DRIFT, WHEEL_DRIFT_RAD = 0.03, 0.004  # the same for wheel odometry
MOST_DRIFT = 1.5  # in fixed coordinates; beyond it the vehicle is off the route
NEAR = 2.0  # farther from the route than this, nothing is corrected
WINDOWS = (128, 64, 40)  # lengths of track that are matched against the route, in points
FIT = 0.4  # root mean square distance of a match
BEND = 1.0  # a track that strays less from a straight line fits either way along it
HORIZON = 64  # points ahead over which rival matches must agree
LOST = 24  # updates away from the route after which it is searched for again
LONGEST_STEP = 20  # points; a longer gap in a track is not filled in
BY_HAND = 20  # updates in a row without being watched, in which a person has moved the vehicle
SLIP = 0.05  # of the way since leaving the route: the most that wheel odometry is taken to be out
SEARCH_EVERY = 4  # updates
FIXES = 8, 24  # fewest and most camera positions in a match


class Alignment(Stateful):
    """Maps odometry onto the route. Fixed coordinates start located, and relative ones don't.

    `correction` is how far the last call moved the position, and `slack` is how many times wider
    than usual the spread around the route is, for what is still unsure of the alignment.
    """

    STATE = ("located", "rotation", "shift", "slack", "correction", "_track", "_fixes", "_updates",
             "_misses", "_P", "_pivot", "_left_at", "_slip", "_beside", "_followed",
             "_unwatched")  # fmt: skip

    def __init__(self, route: Array, stride: float, relative: bool) -> None:
        self._route, self._stride, self._relative = route, stride, relative
        tangent = np.gradient(route)
        self._tangent = tangent / np.maximum(np.abs(tangent), 1e-9)
        drift, turn = (WHEEL_DRIFT, WHEEL_DRIFT_RAD) if relative else (DRIFT, DRIFT_RAD)
        self._Q = np.diag([drift * stride, drift * stride, turn]) ** 2
        self.watched, self._unwatched = True, 0
        self._misses = 0  # rises with each update away from the route
        self.clear()

    def clear(self) -> None:
        """Start again, as after a jump of the position."""
        self.located = not self._relative
        self._track: deque[complex] = deque(maxlen=max(WINDOWS))
        self._fixes: deque[tuple[complex, complex]] = deque(maxlen=FIXES[1])
        self._updates, self._followed, self.correction = 0, 0, 0.0
        self._lock(1 + 0j, 0j)
        self.release()

    def release(self) -> None:
        """Let any match of the route's shape count."""
        self._left_at, self._slip, self._beside = 0j, inf, False

    def follow(self, motion: Motion, seen: complex | None, trusted: bool) -> Motion | None:
        """Return the motion in the route's coordinates, or None while that is unknown.

        `seen` is the camera's position if it is sure. Drift is followed only while `trusted`.
        """
        last, self.correction = self._track[-1] if self._track else None, 0.0
        if points := spaced(last, motion.position, SPACING * self._stride):
            self._track += points
            self._update(motion, seen, trusted)
        return motion.placed(self.rotation, self.shift) if self.located else None

    def _update(self, motion: Motion, seen: complex | None, trusted: bool) -> None:
        self._updates += 1
        self._unwatched = 0 if self.watched else self._unwatched + 1
        if self._unwatched >= BY_HAND:
            self.release()
        if self.located:
            on_route = self._correct(motion.placed(self.rotation, self.shift), trusted)
            self._misses = max(self._misses - 1, 0) if on_route else min(self._misses + 1, 2 * LOST)
            self._followed += on_route
            if not self._misses and self._followed >= HORIZON:  # until then the match may be wrong
                self._left_at, self._slip, self._beside = motion.position, self._stride, False
            elif not self._beside:
                self._slip += SLIP * SPACING * self._stride
        if not self._relative:
            return
        if seen is not None:
            self._fixes.append((motion.position, seen))
        if self._updates % SEARCH_EVERY == 0 and (not self.located or self._misses >= LOST):
            found = self._match_fixes() or self._plausible(self._match_shape(self._route, WINDOWS))
            if not (found or self.located):  # it may be going the wrong way
                found = self._match_shape(self._route[::-1], WINDOWS[:-1])
            if found:
                self.located = True
                if self._slip == inf:
                    self._followed = 0
                self._lock(*found)

    def _plausible(self, match: tuple[complex, complex] | None) -> tuple[complex, complex] | None:
        """A lap beside the route has its shape too. So a match must be one that the odometry's
        error explains, where the vehicle left the route or where it is now."""
        if not (match and self.located):
            return match
        turn, shift = match[0] - self.rotation, match[1] - self.shift
        moved = min(abs(turn * place + shift) for place in (self._left_at, self._track[-1]))
        self._beside = moved > self._slip
        return None if self._beside else match

    def _lock(self, rotation: complex, shift: complex) -> None:
        self.rotation, self.shift = rotation, shift
        self._misses = 0
        spread = START_SPREAD * self._stride
        self._P = np.diag([spread, spread, START_TURN_RAD]) ** 2
        self._pivot: complex | None = None
        self.slack = hypot(1, START_SPREAD / LINE)

    def _correct(self, motion: Motion, trusted: bool) -> bool:
        """One Kalman step on the error in position and heading; return whether on the route."""
        here, stride = motion.position, self._stride
        moved = 0j if self._pivot is None else here - self._pivot
        F = np.array([[1, 0, -moved.imag], [0, 1, moved.real], [0, 0, 1]])
        self._P, self._pivot = F @ self._P @ F.T + self._Q, here
        distances = np.abs(self._route - here)
        gaps = distances + NEAR * stride * np.abs(self._tangent - motion.direction)
        nearest = int(gaps.argmin())
        normal = 1j * complex(self._tangent[nearest])
        error = ((complex(self._route[nearest]) - here) * normal.conjugate()).real
        if trusted and gaps[nearest] < NEAR * stride:
            H = np.array([normal.real, normal.imag, 0.0])
            PH = self._P @ H
            S = float(H @ PH) + (LINE * stride) ** 2
            S += error**2  # a swerve is not drift, so large errors count for less
            x, y, turn = (PH * (error / S)).tolist()
            self._P -= np.outer(PH, PH / S)
            self.correction = hypot(x, y)
            self.slack = sqrt(1 + (self._P[0, 0] + self._P[1, 1]) / (2 * (LINE * stride) ** 2))
            self.rotation *= exp(1j * turn)
            self.shift = exp(1j * turn) * (self.shift - here) + here + complex(x, y)
            if not self._relative:
                drift = (self.rotation - 1) * self._track[-1] + self.shift
                self.shift -= drift * max(0.0, 1 - MOST_DRIFT * stride / (abs(drift) + 1e-9))
        return bool(distances.min() < NEAR * stride / 2)

    def _match_fixes(self) -> tuple[complex, complex] | None:
        if len(self._fixes) < FIXES[0]:
            return None
        own, seen = np.array(self._fixes).T
        rotation, shift = fit_rigid(own, seen)
        error = np.sqrt(np.mean(np.abs(rotation * own + shift - seen) ** 2))
        return (rotation, shift) if error < min(FIT * self._stride, own.std() / 3) else None

    def _match_shape(
        self, route: Array, windows: tuple[int, ...]
    ) -> tuple[complex, complex] | None:
        """Slide the latest track along the route. Accept the best fit if its rivals agree."""
        limit = FIT * self._stride
        for n in windows:
            if n > len(self._track) or n + HORIZON > len(route):
                continue
            track = np.array(self._track)[-n:]
            centred, past, box = track - track.mean(), route[:-HORIZON], np.ones(n) / n
            middles = np.correlate(past, box)
            products = np.correlate(past, centred) / n
            spreads = np.correlate(np.abs(past) ** 2, box) - np.abs(middles) ** 2
            squares = spreads + centred.var() - 2 * np.abs(products)
            best = int(squares.argmin())
            bend = np.sqrt(abs(centred.var() - abs(np.mean(centred**2))) / 2)
            if squares[best] > limit**2 or bend < BEND * self._stride:
                continue
            rivals = np.flatnonzero(squares <= squares[best] + 2 * limit**2)
            turns = np.exp(1j * np.angle(products[rivals]))
            if self._agree(
                route, rivals + n, middles[rivals], turns, int(squares[rivals].argmin())
            ):
                return fit_rigid(track, route[best : best + n])
        return None

    def _agree(self, route: Array, ends: Array, middles: Array, turns: Array, best: int) -> bool:
        """Whether all matches are at one place, or else lead the same way, as on a
        symmetric route, where it does not matter which of them is right."""
        near, rows = NEAR * self._stride, ends[:, None] + np.arange(-1, HORIZON)
        ahead = (route[rows] - middles[:, None]) / turns[:, None]
        # The route is many tracks end to end, and what follows a track's end is no part of it.
        joined = np.abs(np.diff(ahead)) < 2 * SPACING * self._stride
        known = np.logical_and.accumulate(joined, 1)
        longest = best if known[best].all() else known.sum(1).argmax()
        apart = (np.abs(ahead - ahead[longest])[:, 1:] >= near) & known
        here = np.abs(route[ends] - route[ends[best]]) + np.abs(middles - middles[best]) < 2 * near
        return bool(here.all() or (known[longest].all() and not apart.any()))


def fit_rigid(source: Array, target: Array) -> tuple[complex, complex]:
    """The rotation and shift that take `source` closest to `target`."""
    product = np.vdot(source - source.mean(), target - target.mean())
    rotation = exp(1j * float(np.angle(product)))
    return rotation, complex(target.mean() - rotation * source.mean())


def spaced(last: complex | None, position: complex, spacing: float) -> list[complex]:
    """The points, `spacing` apart, that extend a track from its `last` one towards `position`."""
    if last is None or abs(position - last) > LONGEST_STEP * spacing:
        return [position]
    steps = abs(position - last) / spacing
    return [last + (position - last) * (i + 1) / steps for i in range(int(steps))]
