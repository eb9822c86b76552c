"""The configuration file, as docs/configuration.md describes it."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.detectors.registry import signals_of
from edge_sa.errors import InputError
from edge_sa.estimation.channels import check_predictors
from edge_sa.estimation.health import checked_left_out, sensors_of
from edge_sa.estimation.verdict import advice, cause_levels, check_causes
from edge_sa.firmware_bridge import LinkSettings
from edge_sa.firmware_bridge.messages import MAX_ACTIONS
from edge_sa.firmware_bridge.settings import RosSettings
from edge_sa.runtime.blackbox.settings import BlackBoxSettings
from edge_sa.runtime.camera_source import TOPIC, CameraSource
from edge_sa.runtime.engines.settings import EngineSettings
from edge_sa.runtime.realtime import RealtimeSettings
from edge_sa.topics import Topics

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

TYPE_NAMES = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "a table",
    list: "a list in brackets",
}

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Config:
    """Every key of the file is a field here, or of a dataclass that a field holds."""

    camera: str | None = None
    relative: bool | None = None  # unless it is set, the bundle or the link decides
    without: list[str] = field(default_factory=list)  # sensors that are left out on purpose
    causes: Mapping[str, str] = field(default_factory=dict)  # the level of each that is named
    link: LinkSettings = field(default_factory=LinkSettings)
    ros: RosSettings = field(default_factory=RosSettings)
    realtime: RealtimeSettings = field(default_factory=RealtimeSettings)
    engine: EngineSettings = field(default_factory=EngineSettings)
    blackbox: BlackBoxSettings = field(default_factory=BlackBoxSettings)

    def __post_init__(self) -> None:
        is_topic = self.camera is not None and CameraSource.parse(self.camera).kind == "topic"
        if is_topic and self.link.protocol != "ros2":
            raise InputError(f"camera {self.camera}: a topic needs --protocol ros2")
        check_causes(self.causes)
        if self.link.vision and self.causes.get("camera_fault") == "off":
            raise InputError(
                "causes.camera_fault: link.vision needs it to withhold a faulty camera's "
                'position; lower it to "warning" instead'
            )

    @property
    def levels(self) -> dict[str, str]:
        """`causes` as `run` applies them."""
        # The autopilot's position follows the camera's once it is sent there.
        return {**self.causes, **({"camera_disagrees": "off"} if self.link.vision else {})}


def load_config(path: Path) -> Config:
    """Read a TOML file, and refuse a misspelt key or a bad value by name."""
    try:
        return _build(Config, tomllib.loads(path.read_text(encoding="utf-8-sig")), "")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (InputError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from error


def _build(cls: type[Settings], table: Mapping[str, Any], prefix: str) -> Settings:
    hints = get_type_hints(cls)
    values = {}
    for key, value in table.items():
        if key not in hints:
            raise InputError(f"unknown key {prefix}{key}; {advice(key, hints, 'keys')}")
        hint = hints[key]
        expected = _toml_type(hint)
        if type(value) is not expected and (expected, type(value)) != (float, int):
            raise InputError(f"{prefix}{key}: {value!r} is not {TYPE_NAMES[expected]}")
        nested = isinstance(hint, type) and is_dataclass(hint)
        values[key] = _build(hint, value, f"{prefix}{key}.") if nested else value
    return cls(**values)


def _toml_type(hint: Any) -> Any:
    if is_dataclass(hint) or get_origin(hint) is Mapping:
        return dict
    if get_origin(hint) is list:
        return list
    return get_args(hint)[0] if get_args(hint) else hint  # TOML has no None


def completed(config: Config, manifest: Manifest) -> Config:
    """With what ROS leaves to the bundle: the camera's topic, and whether odometry is relative."""
    if config.link.protocol != "ros2":
        return config
    topics, camera, relative = manifest.topics or Topics(), config.camera, config.relative
    if camera is None and manifest.camera and topics.images and "camera" not in config.without:
        camera = TOPIC + topics.images
    if relative is None and manifest.odometry and manifest.odometry.frame == "geo":
        relative = not topics.fixes  # only a whole bag can be laid onto its fixes
    return replace(config, camera=camera, relative=relative)


def left_out(manifest: Manifest, config: Config) -> list[str]:
    """The sensors that `without` names, and those for which no camera or no link is named."""
    sensors = sensors_of(manifest)
    unnamed = [
        name for name in sensors if not (config.camera if name == "camera" else config.link.named)
    ]
    return sorted(checked_left_out(manifest, [*map(str, config.without), *unnamed]))


def check_sources(bundle: Bundle, config: Config) -> None:
    """Refuse a configuration with which this bundle could never judge anything."""
    manifest, config = bundle.manifest, completed(config, bundle.manifest)
    if config.camera is None and manifest.camera and not manifest.odometry:
        raise InputError(f"{bundle.path}: can't do without a camera; name one with --camera")
    if config.camera is not None and not manifest.camera:
        raise InputError(f"{bundle.path}: was learned without a camera; leave out --camera")
    if config.camera is None and not config.link.named:
        raise InputError(f"{bundle.path}: has nothing to watch; name the controller with --link")
    absent = left_out(manifest, config)
    cause_levels(manifest, signals_of(manifest), config.levels, absent)
    if manifest.groups:
        check_predictors(bundle, absent)
    if config.relative or config.link.protocol == "frames":  # which knows no latitude
        manifest.check_frame("relative" if config.relative else "site", config.link.port or "ros2")
    in_use = [group for group in manifest.cause_groups if f"channel:{group}" not in config.without]
    config.link.check_groups(in_use)
    if config.link.advice and not 0 < len(manifest.actions) <= MAX_ACTIONS:
        cause = f"has {len(manifest.actions)}" if manifest.actions else "was learned without any"
        raise InputError(
            f"{bundle.path}: link.advice needs 1 to {MAX_ACTIONS} actions, and this bundle {cause}"
        )
