"""Reading lanes from a GeoJSON file. docs/features.md describes it."""

import json
from collections.abc import Iterator, Mapping
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edge_sa.errors import InputError
from edge_sa.geodesy import site_offset
from edge_sa.values import Array, Vector

LARGEST_BYTES, MOST_SEGMENTS, WIDEST_M = 50_000_000, 50_000, 100_000.0
DIRECTIONS = {"forward": (1,), "backward": (-1,), "both": (1, -1)}


class LaneMap(NamedTuple):
    """Each segment is x and y of its start and of its end, and its width, in metres."""

    path: Path
    segments: Array
    origin: Vector | None  # of geodetic coordinates; None for the site's own


def read_lane_map(path: Path, origin: Vector | None = None) -> LaneMap:
    """Longitudes and latitudes become metres from `origin`, or else from the first point."""
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path}: is larger than {LARGEST_BYTES // 10**6} MB")
    try:
        content = json.loads(path.read_bytes())
        geodetic = _is_geodetic(content)
        features = content.get("features", [content])
        lanes = [lane for i, f in enumerate(features, 1) for lane in _lanes(f"feature {i}", f)]
        if not 0 < sum(len(points) - 1 for points, _ in lanes) <= MOST_SEGMENTS:
            raise InputError(f"needs LineStrings, with {MOST_SEGMENTS:,} segments at most")
        longitude, latitude = lanes[0][0][0].tolist()
        origin = (origin or (latitude, longitude, 0.0)) if geodetic else None
        rows = []
        for points, width in lanes:
            points = _projected(points, origin) if origin else points
            rows.append(np.c_[points[:-1], points[1:], np.full(len(points) - 1, width)])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (AttributeError, IndexError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is not GeoJSON with lanes: {error}") from None
    segments = np.vstack(rows)
    segments = segments[np.hypot(*(segments[:, 2:4] - segments[:, :2]).T) > 1e-2]
    if not len(segments) or np.ptp(segments[:, :4].reshape(-1, 2), 0).max() > WIDEST_M:
        raise InputError(
            f"{path}: its lanes must span from a centimetre to {WIDEST_M / 1e3:.0f} km; "
            'coordinates are longitude and latitude, unless the file says "frame": "site"'
        )
    return LaneMap(path, segments, origin)


def _is_geodetic(content: Mapping[str, Any]) -> bool:
    frame = str(content.get("frame", "geo")).lower()
    if frame not in ("geo", "site"):
        raise InputError('"frame" must be "geo" or "site"')
    crs = json.dumps(content.get("crs") or "CRS84")
    if frame == "geo" and not ("CRS84" in crs or "4326" in crs):
        raise InputError('has another "crs" than WGS 84; export it so, or add "frame": "site"')
    return frame == "geo"


def _lanes(name: str, feature: Mapping[str, Any]) -> Iterator[tuple[Array, float]]:
    """The points of each of a feature's lines, in the order of travel, and their width."""
    geometry = feature["geometry"] or {}
    if geometry.get("type") not in ("LineString", "MultiLineString"):
        return
    given = {key.strip().lower(): value for key, value in (feature["properties"] or {}).items()}
    try:
        width = float(str(given.get("width")).replace(",", ".").strip().removesuffix("m"))
    except ValueError:
        width = 0.0
    if not 0 < width < inf:
        raise InputError(f'{name}: needs a "width" in metres among its properties')
    ways = DIRECTIONS.get(str(given.get("direction") or "forward").strip().lower())
    if not ways or ("oneway" in given and "direction" not in given):
        raise InputError(f'{name}: its "direction" must be one of {", ".join(DIRECTIONS)}')
    lines = geometry["coordinates"]
    for line in [lines] if geometry["type"] == "LineString" else lines:
        points = np.array([point[:2] for point in line], float).reshape(len(line), 2)
        if len(points) < 2 or not np.isfinite(points).all():
            raise InputError(f"{name}: a line needs two points or more, of finite numbers")
        yield from ((points[::way], width) for way in ways)


def _projected(points: Array, origin: Vector) -> Array:
    if (np.abs(points) > (180, 90)).any():
        raise InputError('holds no longitudes and latitudes; for metres, add "frame": "site"')
    offsets = [site_offset((lat, lon, origin[2]), origin) for lon, lat in points.tolist()]
    return np.array(offsets)[:, :2]
