"""Latitude, longitude and altitude as metres east, north and up."""

import math

from edge_sa.values import Vector

# A sphere, and not WGS 84, so that metres agree with the autopilots' own local frames.
EARTH_RADIUS_M = 6_378_100.0  # ArduPilot's; PX4's is 0.1% smaller


def project(fix: Vector, origin: Vector) -> Vector:
    """Return metres east, north and up from `origin`."""
    parallel = EARTH_RADIUS_M * math.cos(math.radians((fix[0] + origin[0]) / 2))
    east = math.radians(math.remainder(fix[1] - origin[1], 360)) * parallel
    return east, math.radians(fix[0] - origin[0]) * EARTH_RADIUS_M, fix[2] - origin[2]


def unproject(position: Vector, origin: Vector) -> Vector:
    """The inverse of `project`."""
    latitude = origin[0] + math.degrees(position[1] / EARTH_RADIUS_M)
    parallel = EARTH_RADIUS_M * math.cos(math.radians((latitude + origin[0]) / 2))
    longitude = math.remainder(origin[1] + math.degrees(position[0] / parallel), 360)
    return latitude, longitude, origin[2] + position[2]


def site_offset(origin: Vector | None, site_origin: Vector | None) -> Vector:
    """Where one geodetic origin lies in the coordinates of another, if both are known."""
    return project(origin, site_origin) if origin and site_origin else (0.0, 0.0, 0.0)


def is_fix(latitude: float, longitude: float) -> bool:
    """Whether it is a place on the earth. Receivers say 0, 0 without a fix."""
    return abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude, longitude) != (0, 0)
