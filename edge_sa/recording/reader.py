"""A recording in any format."""

import heapq
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from operator import itemgetter
from os import PathLike
from pathlib import Path

from edge_sa.errors import InputError
from edge_sa.recording.base import Label, PassedOver, Sensors, Sources
from edge_sa.recording.columns import POSITIONAL
from edge_sa.recording.csv_sensors import CsvSensors
from edge_sa.recording.folder import named_files, read_labels, read_settings
from edge_sa.recording.footage import Footage
from edge_sa.recording.formats import KNOWN, format_of, is_tub, open_log
from edge_sa.recording.images import IMAGE_SUFFIXES, ImageFolder, has_images, list_images, natural
from edge_sa.recording.stamps import is_unix
from edge_sa.recording.table import NoHeader
from edge_sa.recording.video import VIDEO_SUFFIXES, VideoFile, is_video
from edge_sa.values import Frame, Reading

IMAGE_FOLDERS = ("frames", "images", "rgb")
# Of a split bag. ROS 1 puts the time at which it began a part before the number.
PART_NAME = re.compile(r"(.*?)_?(?:\d{4}(?:-\d\d){5})?_(\d+)(?:\.bag)?")
COMPANIONS = ("metadata.yaml", "times.txt", "trace.bin")  # which belong to a log or a clip

log = logging.getLogger(__name__)


class Recording:
    """A folder of tables, or a log file, with any video that belongs to it.

    Opening reads the top of each table, or all of a log but its images. `sensors` says where a
    log's odometry came from, and `files` are the paths that output must not replace. `events` are
    what a log holds of a monitor that ran on board.
    """

    def __init__(self, path: str | PathLike[str], sources: Sources | None = None) -> None:
        self.path = path = Path(path)
        self.sources = sources = sources or Sources()
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        self.sensors, videos, files = (_folder if path.is_dir() else _file)(path, sources)
        self._labels = files.get("labels.csv")
        self.frame, self.origin = self.sensors.frame, self.sensors.origin
        self.topics = self.sensors.topics
        if "recording.json" in files and not self.origin:
            self.frame, self.origin, topics = read_settings(files["recording.json"])
            self.topics = self.topics or topics
        self.footage = _footage(self.sensors, videos, files.get("frames.csv"), sources)
        self.files = [path, *videos, *files.values(), *filter(None, (sources.video, sources.times))]
        if sources.video:
            self.files += _tables_of(sources.video, None, named=True)
        self.has_odometry, self.channels = self.sensors.has_odometry, self.sensors.channels
        self.has_camera, self.events = self.footage is not None, self.sensors.events
        if not (self.has_odometry or self.has_camera or self.channels):
            raise InputError(
                f"{path}: is not a recording: it has no odometry.csv, no log, no video "
                "and no other CSV file with a t column"
            )
        if missed := self.missed_positions:
            log.warning("%s: has no odometry, and passes over %s", path, ", ".join(missed))

    @property
    def missed_positions(self) -> list[str]:
        """What may hold positions and was passed over, if it has no odometry."""
        passed = () if self.has_odometry else self.sensors.passed_over
        return [own.name for own in passed if own.positional]

    def unix_time(self, t: float) -> float | None:
        """The moment of one of its times, if it tells."""
        if is_unix(t):
            return t
        epoch = self.sensors.epoch
        return t + epoch if epoch is not None and is_unix(t + epoch) else None

    def stream(self, *, camera: bool = True, vehicle: bool = True) -> Iterator[Reading | Frame]:
        """Yield every sample in time order; at equal times engagement, odometry, channels, frame.

        Without `vehicle` there is no odometry and there are no channels, but engagement remains.
        """
        streams: list[Iterator[Reading | Frame]] = [*self.sensors.streams(vehicle)]
        if camera and self.footage:
            streams.append(self.footage.frames())
        return heapq.merge(*streams, key=itemgetter(0))

    def frame_times(self) -> list[float]:
        """The time of each frame. The recording must have a camera."""
        assert self.footage
        return self.footage.times()

    def labels(self) -> list[Label]:
        """Read the labelled spans, if there are any."""
        return read_labels(self._labels) if self._labels else []


Parts = tuple[Sensors, list[Path], dict[str, Path]]  # with the videos, and other files by role


def _folder(path: Path, sources: Sources) -> Parts:
    entries = [p for p in sorted(path.iterdir(), key=natural) if not p.name.startswith((".", "~"))]
    if is_tub(entries):
        tables = named_files(entry for entry in entries if entry.suffix.lower() == ".csv")
        return CsvSensors(tables, sources, open_log("tub", [path], sources)), [], tables
    files = named_files(entries)
    logs = {} if "odometry.csv" in files else _logs_among(entries)
    log = _one_log(path, logs, sources) if logs else None
    files = {name: file for name, file in files.items() if file not in logs}
    sensors = CsvSensors(files, sources, log)
    films = [p for p in entries if p.suffix.lower() in VIDEO_SUFFIXES]
    folders = [p for p in entries if p.name.lower() in IMAGE_FOLDERS and p.is_dir()]
    videos = [p for p in films if p.stem.lower() == "video"]
    videos = videos or [p for p in folders if "frames.csv" in files or has_images(p)]
    if not videos and (log or "frames.csv" in files):
        videos = films
    if not videos and ("frames.csv" in files or not (sensors.has_odometry or sensors.channels)):
        videos = [path] if has_images(path) else []
    used = {*logs, *videos, *files.values()}
    sensors.passed_over += [
        PassedOver(p.name, "of no known use", bool(POSITIONAL.search(p.name)))
        for p in entries
        if p not in used and p.name not in COMPANIONS and not _is_frame(p, videos)
    ]
    return sensors, videos, files


def _is_frame(path: Path, videos: list[Path]) -> bool:
    return path.parent in videos and path.suffix.lower() in IMAGE_SUFFIXES


def _logs_among(entries: list[Path]) -> dict[Path, str]:
    others = (".json", *VIDEO_SUFFIXES, *IMAGE_SUFFIXES)
    files = [p for p in entries if p.suffix.lower() not in others and p.is_file()]
    if packed := [p for p in files if p.name.endswith((".db3.zstd", ".mcap.zstd"))]:
        if not all(p.with_suffix("").exists() for p in packed):
            raise InputError(f"{packed[0]}: is compressed as a whole; unpack it with unzstd")
        files = [p for p in files if p not in packed]
    return {p: name for p in files if (name := format_of(p))}


def is_split_bag(logs: dict[Path, str]) -> bool:
    """Whether files, each with its format, are the parts of one bag."""
    parts = [part for p in logs if (part := PART_NAME.fullmatch(p.stem))]
    names, numbers = {part[1] for part in parts}, {part[2] for part in parts}
    return {*logs.values()} == {"rosbag"} and len(names) == 1 and len(numbers) == len(logs)


def _one_log(folder: Path, logs: dict[Path, str], sources: Sources) -> Sensors:
    if len(logs) > 1 and not is_split_bag(logs):
        names = ", ".join(p.name for p in list(logs)[:4]) + (", ..." if len(logs) > 4 else "")
        raise InputError(f"{folder}: holds several logs ({names}); name the files instead")
    return open_log(next(iter(logs.values())), list(logs), sources)


def _file(path: Path, sources: Sources) -> Parts:
    """What belongs to flight.ulg is named flight.mp4, flight/, flight.frames.csv and so on."""
    if not path.is_file():
        raise InputError(f"{path}: is a device or a pipe; name a file or a folder")
    beside = {role: path.with_suffix(f".{role}") for role in ("frames.csv", "labels.csv")}
    files = {role: file for role, file in beside.items() if file.is_file()}
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return CsvSensors({}, sources), [path], files
    siblings = list(path.parent.iterdir())
    films = [p for p in siblings if p.stem == path.stem and p.suffix.lower() in VIDEO_SUFFIXES]
    folders = [p for p in siblings if p.name == path.stem and p.is_dir() and has_images(p)]
    videos = sorted(films + folders)
    if name := format_of(path):
        return open_log(name, [path], sources), videos, files
    if path.suffix.lower() in (".csv", ".tsv"):
        try:
            return CsvSensors.alone(path, sources), videos, files
        except NoHeader as error:
            raise InputError(f"{error}. Nor is it a TUM, KITTI or EuRoC trajectory") from None
    if path.suffix.lower() == ".txt":
        with suppress(NoHeader):
            return CsvSensors.alone(path, sources), videos, files
    if is_video(path):
        return CsvSensors({}, sources), [path], files
    raise InputError(f"{path}: has no positions in a known format: {KNOWN}")


def _footage(
    sensors: Sensors, videos: list[Path], table: Path | None, sources: Sources
) -> Footage | None:
    if sources.no_video:
        return None
    if sources.video:
        videos = [sources.video]
    elif sensors.footage:
        return _placed(sensors.footage, sensors, sources, check=True)
    if len(videos) > 1:
        raise InputError(f"{videos[0]} and {videos[1]} rank alike; choose one with --video")
    if not videos:
        if table:
            raise InputError(f"{table}: needs video.mp4 or a folder frames/ beside it")
        return None
    (path,) = videos
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    table = next(iter(_tables_of(path, table, named=bool(sources.video))), None)
    footage: Footage
    if path.is_dir():
        footage = ImageFolder(path, list_images(path, table, sources.times))
    else:
        footage = VideoFile(path, table)
    return _placed(footage, sensors, sources, check=bool(sensors.source) or not table)


def _tables_of(video: Path, table: Path | None, *, named: bool) -> list[Path]:
    """The files that may hold a video's times, best first. `table` is the recording's own."""
    own = video / "frames.csv" if video.is_dir() else video.with_suffix(".frames.csv")
    nearby = (own, table, video.absolute().with_name("frames.csv") if named else None)
    return [file for file in nearby if file and file.is_file()]


def _placed(footage: Footage, sensors: Sensors, sources: Sources, *, check: bool) -> Footage:
    """Put a video on the sensors' clock or, with `check`, make sure that it may be on it."""
    start = sources.video_start
    if not (check or sources.any_clock or start is not None) or not (span := sensors.span()):
        return footage
    times = footage.times() if footage.timed else [0.0]
    if not times:
        return footage
    if start is None:
        if footage.timed and times[0] <= span[1] and times[-1] >= span[0]:
            return footage
        if not sources.any_clock:
            cause = (
                f"its times, {times[0]:.1f} to {times[-1]:.1f} s, lie outside the other sensors', "
                f"{span[0]:.1f} to {span[1]:.1f} s; it needs"
                if footage.timed
                else "needs frames.csv with t for each frame, or"
            )
            raise InputError(
                f"{footage.path}: {cause} --video-start; edge-sa align finds the start, "
                "and --no-video leaves the video out"
            )
        footage.timed = False
    footage.shift = span[0] + (start or 0.0) - times[0]
    return footage
