"""What a model or a bundle was learned with, and what it expects of its inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec

from edge_sa.cython_ext import Drift
from edge_sa.errors import InputError
from edge_sa.telemetry import CONTROL, PARTS
from edge_sa.topics import Topics
from edge_sa.values import COMMAND, Vector

Limits = Mapping[str, tuple[float, float]]  # each signal's typical value and its limit
ASPECT_TOLERANCE = 0.05
LINE_S, OFFSET_S = 0.15, 120.0  # seconds of travel beside the route, and of the offset's memory
ALONG, ACROSS, HEADING_RAD, SLIP = 0.08, 0.03, 0.003, 0.02  # see `Drift`; the first two in spacings


@dataclass(frozen=True)
class RouteInfo:
    """What holds for the whole of a route's graph."""

    spacing_m: float  # between its nodes
    radius_m: float  # within which passes are of the same place
    drift: Drift
    traffic: bool = False  # whether the vehicle may have to stop anywhere
    wait_s: float = 0.0  # that is usual wherever it may stop

    @classmethod
    def assumed(cls, speed: float, spacing_m: float, step_m: float) -> "RouteInfo":
        """Before any two passes were compared: that of a wheeled vehicle with plain GPS."""
        line_m = max(LINE_S * speed, step_m / 2)
        drift = Drift(
            line_m, 2 * line_m, OFFSET_S, ALONG * spacing_m, ACROSS * spacing_m, HEADING_RAD, SLIP
        )
        return cls(spacing_m, 2 * speed, drift)


@dataclass(frozen=True)
class OdometryInfo:
    """The odometry's coordinates and scales."""

    axes: int  # 2 or 3
    frame: str  # "site", "relative" or "geo"
    geo_origin: Vector | None  # latitude, longitude and altitude of position zero
    centre: Vector  # subtracted in float64, so that the kernels see small numbers
    period_s: float
    speed: float  # typical while moving, in m/s; most tolerances scale with it
    jump_m: float  # a step this far from the expected one is a jump
    reported_velocity: bool  # whether vx, vy and vz are used
    yaw: bool  # whether clusters have a heading of their own
    route: bool  # whether the vehicle is judged by where it is
    places: bool  # whether clusters have a position
    learned: bool = True  # from recordings, and not made from a map alone
    search_m: float = 0.0  # within which relative odometry must have found the route
    frozen_yaw_s: float = 0.0  # under way without a change, from which it is frozen; 0 is never
    step_m: float = 0.0  # the position's jitter: how much two steps in a row usually differ at most
    accuracy_m: float = 0.0  # that the source usually reports, if it does
    roams: bool = False  # whether it has places but no route, as it keeps taking new ways
    site: RouteInfo | None = None  # if it was learned; only its `drift` counts without places


@dataclass(frozen=True)
class CameraInfo:
    """The camera's geometry, and how the camera-only filter weighs it."""

    width: int
    height: int
    trust: float = 0.5  # power of the encoder's cluster probabilities, for each tick
    sigma_scale: float = 1.0  # from the filter's spread to its error on held-out frames
    patch_features: int = 0  # of each patch from a large encoder, if there is one
    pretrained: bool = False  # whether it is of format 1 and has the user's encoder, with no VAE

    def check(self, width: int, height: int, source: object) -> None:
        """Refuse frames that can't be from the same view. Any resolution of it will do."""
        if abs(width * self.height / (height * self.width) - 1) > ASPECT_TOLERANCE:
            raise InputError(
                f"{source}: frames of {width}x{height} differ in shape from the learned "
                f"{self.width}x{self.height}; use the same camera mode"
            )


@dataclass(frozen=True)
class GroupInfo:
    """One group of channels."""

    names: tuple[str, ...]
    period_s: float


@dataclass(frozen=True)
class AutopilotInfo:
    """A vehicle whose channels come from an autopilot; see `edge_sa.telemetry`."""

    channels: Mapping[str, tuple[str, ...]]  # of the status groups; each is judged when it comes
    learned: tuple[str, ...]  # those groups that the recordings had throughout, which can be lost
    airframe: Literal["", "multirotor", "rover", "plane"] = ""  # if it has a model of its own
    outputs: tuple[int, ...] = ()  # that this model uses, numbered from 0 over both ports
    any_mission: bool = False  # whether it is judged against its target, and not its learned pace


@dataclass(frozen=True)
class Page:
    """What was added to a model's memory from one clip."""

    name: str
    levels: tuple[str, ...]  # that were learned again: "motion", "channels", "scene"
    scene: str  # the page whose encoder sees it, or "" for the model's first
    seconds: float
    limits: Limits


@dataclass(frozen=True)
class Manifest:
    """`features` are the optional parts that were learned; see `detectors.registry`."""

    tick_s: float
    odometry: OdometryInfo | None
    camera: CameraInfo | None
    groups: Mapping[str, GroupInfo]
    modes: tuple[str, ...] = ()
    particles: int = 128
    limits: Limits = field(default_factory=dict)
    features: tuple[str, ...] = ()
    styles: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()  # channels, as GROUP:NAME
    command: tuple[str, ...] = ()  # channels that drive the lane detector's vehicle model
    pages: tuple[Page, ...] = ()
    autopilot: AutopilotInfo | None = None
    topics: Topics | None = None  # if it was learned from ROS

    @property
    def channels(self) -> dict[str, tuple[str, ...]]:
        """Each group's channel names."""
        groups = {group: info.names for group, info in self.groups.items()}
        if self.command:
            groups.setdefault(COMMAND, self.command)
        return groups | dict(self.autopilot.channels) if self.autopilot else groups

    @property
    def cause_groups(self) -> list[str]:
        """Each NAME that a cause `channel:NAME` can have."""
        return sorted({*self.groups, *(PARTS if self.autopilot else ())})

    @property
    def airframe(self) -> str:
        """The kind, if it has a model of its own."""
        return self.autopilot.airframe if self.autopilot else ""

    @property
    def modelled(self) -> list[str]:
        """The groups that this model judges."""
        return [*CONTROL] if self.airframe else []

    @property
    def filtered(self) -> list[str]:
        """The groups with a block in the filter: those that lead it, or no airframe's model has."""
        is_led = self.odometry or self.camera
        return [group for group in self.groups if not (is_led and group in self.modelled)]

    @property
    def locates(self) -> bool:
        """Whether the camera gives a position."""
        return bool(self.camera and self.odometry and self.odometry.places)

    @property
    def roams(self) -> bool:
        """Whether the camera mostly sees its places from other angles than the recorded ones."""
        return bool(self.odometry and self.odometry.roams)

    @property
    def page_limits(self) -> list[Limits]:
        """Those of the first page, and of each later one."""
        return [self.limits, *(page.limits for page in self.pages)]

    def check_frame(self, frame: str, source: object) -> None:
        """Refuse coordinates that can't be laid on a map, if there is no route to find them by."""
        info = self.odometry
        if not info or info.places or "lanes" not in self.features:
            return
        if frame == "relative" or (frame, info.frame) == ("site", "geo"):
            raise InputError(
                f'{source}: its "{frame}" coordinates have no place on the map of lanes, which is '
                f'in "{info.frame}" ones'
            )

    @classmethod
    def parse(cls, content: Mapping[str, Any], path: Path) -> "Manifest":
        """The inverse of `dataclasses.asdict` and JSON."""
        try:
            return msgspec.convert(content, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"{path}: is damaged: {error}") from None
