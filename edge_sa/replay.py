"""A recording through the loop."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import CameraInfo, Manifest
from edge_sa.errors import InputError
from edge_sa.estimation.health import sensors_of
from edge_sa.estimation.inputs import Sample
from edge_sa.geodesy import site_offset
from edge_sa.monitor import Monitor
from edge_sa.recording import Recording, Sources
from edge_sa.runtime.blackbox.trace import TRACE, retrace
from edge_sa.runtime.loop import recorded_ticks, watch
from edge_sa.telemetry import idle_outputs
from edge_sa.values import Frame, Verdict


def replay(
    bundle: Bundle,
    recording: Recording,
    *,
    camera_only: bool = False,
    seed: int = 0,
    left_out: Collection[str] = (),
    causes: Mapping[str, str] | None = None,
) -> Iterator[Verdict]:
    """Yield the verdicts that the vehicle would have given, in constant memory.

    A clip from the black box gives those that it did give, if this is the bundle that it ran.
    `causes` are as for `Monitor`; without them, a clip has those that it had on board.
    """
    return begin_replay(
        bundle, recording, camera_only=camera_only, seed=seed, left_out=left_out, causes=causes
    )[1]


def begin_replay(
    bundle: Bundle,
    recording: Recording,
    *,
    camera_only: bool = False,
    seed: int = 0,
    left_out: Collection[str] = (),
    causes: Mapping[str, str] | None = None,
) -> tuple[Monitor, Iterator[Verdict]]:
    """`replay`'s verdicts, and the monitor whose `inputs` and `estimate` are of the latest one."""
    manifest, trace = bundle.manifest, recording.path / TRACE
    is_whole = recording.sources._replace(learned=None) == Sources()
    as_it_was = is_whole and not (camera_only or seed or left_out)
    if as_it_was and trace.is_file() and (retraced := retrace(bundle, trace, causes)):
        return retraced
    sensors, left_out = sensors_of(manifest), set(left_out)
    if camera_only:
        left_out |= sensors.keys() - {"camera"}
    if recording.sources.no_video:
        left_out |= sensors.keys() & {"camera"}
    recording.sensors.keep({group: info.names for group, info in manifest.groups.items()})
    check_sensors(manifest, recording, camera_only, left_out)
    origin = manifest.odometry.geo_origin if manifest.odometry else None
    monitor = Monitor(
        bundle,
        seed=seed,
        left_out=left_out,
        causes=causes,
        relative=recording.frame == "relative" and not camera_only,
        offset=site_offset(recording.origin, origin),
    )
    stream: Iterable[Sample] = recording.stream(
        camera=bool(manifest.camera), vehicle=not camera_only
    )
    if manifest.camera:
        stream = _checked(stream, manifest.camera, recording)
    return monitor, watch(monitor, recorded_ticks(stream, manifest.tick_s))


def check_sensors(
    manifest: Manifest, recording: Recording, camera_only: bool, left_out: Collection[str] = ()
) -> None:
    """Refuse a recording that lacks what the manifest can't do without."""

    def refuse(cause: str) -> InputError:
        return InputError(f"{recording.path}: {cause}")

    if camera_only and not manifest.camera:
        raise refuse("--camera-only needs a bundle that was learned with a camera")
    if manifest.camera and not recording.has_camera and (camera_only or not manifest.odometry):
        raise refuse("has no video, which this bundle can't do without")
    if camera_only:
        return
    if manifest.airframe and (said := recording.sensors.airframe) not in ("", manifest.airframe):
        raise refuse(f"is of a {said}, and this bundle was learned on a {manifest.airframe}")
    if manifest.odometry and not recording.has_odometry and "odometry" not in left_out:
        sees = recording.has_camera and manifest.camera
        hint = "; --camera-only replays its video alone" if sees else ""
        raise refuse(f"has no odometry, which this bundle was learned with{hint}")
    manifest.check_frame(recording.frame, recording.path)
    shared = manifest.groups.keys() & recording.channels.keys()
    if not (manifest.odometry or manifest.camera or shared):
        raise refuse(f"has none of this bundle's channel groups: {', '.join(manifest.groups)}")
    for group in sorted(g for g in shared if f"channel:{g}" not in left_out):
        has = {*recording.channels[group], *idle_outputs(group, recording.channels[group])}
        if missing := sorted({*manifest.groups[group].names} - has):
            raise refuse(f"{group} lacks the learned channels {', '.join(missing)}")


def _checked(
    stream: Iterable[Sample], camera: CameraInfo, recording: Recording
) -> Iterator[Sample]:
    for sample in stream:
        if isinstance(sample, Frame):
            camera.check(sample.image.shape[1], sample.image.shape[0], recording.path)
        yield sample
