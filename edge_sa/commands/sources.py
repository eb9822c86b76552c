"""The options of every command that reads recordings."""

import argparse
from math import isfinite
from pathlib import Path

from edge_sa.errors import InputError
from edge_sa.recording import Recording, Sources
from edge_sa.recording.stamps import PER_SECOND
from edge_sa.topics import ENGAGED, Topics

ONE_RECORDING = ("video", "video_start", "times")  # options that describe a single recording


def add_source_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `open_recording` reads."""
    group = parser.add_argument_group("sources in a log, and video beside it")
    add = group.add_argument
    add("--odometry", metavar="NAME", help="the topic, message or file with the positions")
    add("--images", metavar="TOPIC", help="the camera in a bag")
    fields = "a bag's numbers as channels, such as /cmd_vel:linear.x,angular.z"
    add("--channel", dest="channels", action="append", metavar="TOPIC:FIELDS", help=fields)
    add("--engaged", metavar="TOPIC", help=f"a bag's Bool for engagement (default: {ENGAGED})")
    column = "a CSV file's column for t, latitude, x and so on, such as altitude=Baro:ft"
    add("--column", dest="columns", action="append", metavar="ROLE=NAME[:UNIT]", help=column)
    add("--time-unit", choices=PER_SECOND, help="of a CSV file or a trajectory that states none")
    add("--system", type=int, metavar="ID", help="the vehicle in a .tlog file")
    add("--times", type=Path, metavar="FILE", help="seconds for KITTI poses or numbered images")
    video = group.add_mutually_exclusive_group()
    video.add_argument("--video", type=Path, metavar="PATH", help="a video or a folder of images")
    video.add_argument("--no-video", action="store_true", help="leave the camera out")
    start = "how long after the first position the video starts"
    add("--video-start", type=float, metavar="SECONDS", help=start)


def chosen_sources(args: argparse.Namespace, *, several: bool = False) -> Sources:
    """The sources that the options name, for one recording or `several`."""
    given = [name for name in ONE_RECORDING if getattr(args, name) is not None]
    if given and (several or len(getattr(args, "recordings", ())) > 1):
        raise InputError(
            f"--{given[0].replace('_', '-')} fits only one recording; "
            "join each log with its video by edge-sa align first"
        )
    if not isfinite(args.video_start or 0.0):
        raise InputError("--video-start must be a number of seconds")
    sources = Sources(**{name: getattr(args, name) for name in Sources._fields if name in args})
    return sources._replace(channels=tuple(args.channels or ()), columns=tuple(args.columns or ()))


def as_options(sources: Sources) -> list[str]:
    """The words of a command line that chooses the same, for several recordings."""
    named = ("odometry", "images", "engaged", "system", "time_unit")
    words = [
        f"--{n.replace('_', '-')}={v}" for n in named if (v := getattr(sources, n)) is not None
    ]
    words += [f"--channel={choice}" for choice in sources.channels]
    words += [f"--column={choice}" for choice in sources.columns]
    return [*words, "--no-video"] if sources.no_video else words


def open_recording(
    args: argparse.Namespace, path: Path, learned: Topics | None = None
) -> Recording:
    """Open a recording with the sources that were chosen, or else those that were `learned`."""
    return Recording(path, chosen_sources(args)._replace(learned=learned))
