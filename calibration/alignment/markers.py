"""The camera's position from ArUco markers at surveyed places (Slavic 4.1 and 4.2)."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isfinite, radians, tan
from operator import mul
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from edge_sa.errors import InputError
from edge_sa.recording.table import Table
from edge_sa.values import Array, Frame

COLUMNS = ("id", "size", "x", "y", "z", "facing_deg")
LARGEST_M = 5.0  # of a marker's side; more means other units
CORNER_PIXELS = 0.5  # how far off a corner is found, at the least
MISFIT_PIXELS = 3.0  # corners that fit no pose this well are a false marker or a wrong survey
SURVEY_M = 0.02  # how well a marker's place is known
# A marker's own corners in OpenCV's order and axes: x to its right, y up it, z out of it.
CORNERS = np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]]) / 2


class Marker(NamedTuple):
    """The side of the black square and its centre, in metres, and how it is turned.

    Upright on a wall, it faces `facing_deg` anticlockwise from the x axis. From there it leans back
    by `tilt_deg`, which is 90 on the floor and -90 on the ceiling.
    """

    size: float
    x: float
    y: float
    z: float
    facing_deg: float
    tilt_deg: float = 0.0

    def corners(self) -> Array:
        """The corners in the site's coordinates (4.2)."""
        turn = Rotation.from_euler("ZX", [self.facing_deg + 90, 90 - self.tilt_deg], degrees=True)
        return np.asarray(turn.apply(self.size * CORNERS) + np.array([self.x, self.y, self.z]))


class Lens(NamedTuple):
    """A field of view across the picture, or else fx, fy, cx, cy and OpenCV's distortion."""

    fov_deg: float | None = None
    intrinsics: Sequence[float] = ()

    def matrix(self, width: int, height: int) -> Array:
        if self.fov_deg:
            fx = fy = width / 2 / tan(radians(self.fov_deg) / 2)
            cx, cy = (width - 1) / 2, (height - 1) / 2
        else:
            fx, fy, cx, cy = self.intrinsics[:4]
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


class MarkerFix(NamedTuple):
    """Where the camera was, with a standard deviation."""

    t: float
    x: float
    y: float
    z: float
    sigma: float


def read_markers(path: Path) -> dict[int, Marker]:
    """Read a table of markers."""
    table = Table(path, COLUMNS)
    columns = [table.columns[name] for name in (*COLUMNS, "tilt_deg") if name in table.columns]
    markers: dict[int, Marker] = {}
    for row in table.rows():
        values = table.numbers(row, columns) if row.cells else []
        scales = (table.scales.get(name, 1.0) for name in COLUMNS)
        number, *place = list(map(mul, values, scales)) or [np.nan]
        if not all(map(isfinite, (number, *place))) or number % 1:
            raise table.error(row.line, f"needs a number for each of {', '.join(COLUMNS)}")
        if not 0 < place[0] <= LARGEST_M:
            raise table.error(row.line, f"a size of {place[0]:g} is not in metres")
        if number in markers:
            raise table.error(row.line, f"marker {number:g} is listed twice")
        markers[int(number)] = Marker(*place, *filter(isfinite, values[6:]))
    return markers


def marker_fixes(
    frames: Iterable[Frame], markers: Mapping[int, Marker], lens: Lens, dictionary: str
) -> Iterator[MarkerFix]:
    """Yield a position for each frame that shows any of the markers."""
    names = {name[5:].upper(): name for name in dir(cv2.aruco) if name.startswith("DICT_")}
    if not (name := names.get(dictionary.upper().removeprefix("DICT_"))):
        raise InputError(f"--dictionary must be one of {', '.join(names)}")
    parameters = cv2.aruco.DetectorParameters()
    parameters.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, name))
    detector = cv2.aruco.ArucoDetector(codes, parameters)
    places = {number: marker.corners() for number, marker in markers.items()}
    distortion = np.array(lens.intrinsics[4:] or [0.0] * 4)
    for t, image in frames:
        corners, numbers, _ = detector.detectMarkers(image)
        found = zip(map(int, np.ravel(numbers)), corners, strict=True) if len(corners) else ()
        if known := [(places[n], pixels.reshape(4, 2)) for n, pixels in found if n in places]:
            points, pixels = (np.vstack(part).astype(float) for part in zip(*known, strict=True))
            matrix = lens.matrix(image.shape[1], image.shape[0])
            if position := _locate(points, pixels, matrix, distortion):
                yield MarkerFix(t, *position)


def _locate(
    points: Array, pixels: Array, matrix: Array, distortion: Array
) -> tuple[float, float, float, float] | None:
    """One pose for all the corners in view. Its uncertainty grows with their distance."""
    centre = points.mean(0)
    points = points - centre
    solved, turn, shift = cv2.solvePnP(points, pixels, matrix, distortion, flags=cv2.SOLVEPNP_SQPNP)
    if not solved:
        return None
    turn, shift = cv2.solvePnPRefineLM(points, pixels, matrix, distortion, turn, shift)
    expected, slopes = cv2.projectPoints(points, turn, shift, matrix, distortion)
    misfit = float(np.sqrt(np.mean((expected.reshape(-1, 2) - pixels) ** 2)))
    if not misfit < MISFIT_PIXELS:
        return None

    def camera(pose: Array) -> Array:
        """The thesis prints 4.1 without this minus sign."""
        return np.asarray(-cv2.Rodrigues(pose[:3])[0].T @ pose[3:])

    pose, step = np.concatenate([turn.ravel(), shift.ravel()]), 1e-6
    J = np.column_stack([(camera(pose + step * axis) - camera(pose)) / step for axis in np.eye(6)])
    spread = np.linalg.norm(J @ np.linalg.pinv(slopes[:, :6])) * max(misfit, CORNER_PIXELS)
    x, y, z = (camera(pose) + centre).tolist()
    return x, y, z, float(np.hypot(spread, SURVEY_M))
