"""`edge-sa align`: a new recording whose camera and odometry agree."""

import argparse
import heapq
from itertools import chain
from math import inf, isfinite
from operator import itemgetter
from pathlib import Path

import numpy as np

from edge_sa.calibration.alignment.clocks import clock_offset
from edge_sa.calibration.alignment.drift import correct
from edge_sa.calibration.alignment.markers import Lens, Marker, marker_fixes, read_markers
from edge_sa.commands.sources import add_source_options, chosen_sources
from edge_sa.errors import InputError
from edge_sa.recording import Recording, write_recording
from edge_sa.recording.footage import Footage
from edge_sa.recording.formats.series import as_odometry
from edge_sa.recording.writer import check_new
from edge_sa.values import Array, Odometry

NEAR_S = 10.0  # how far clocks that claim to agree are searched
ACCURACY = Odometry._fields.index("accuracy")  # the columns before it are the ones aligned
INTRINSICS = (4, 8, 9, 12)  # fx, fy, cx and cy, with as much distortion as OpenCV takes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("recording", type=Path, metavar="RECORDING")
    parser.add_argument("-o", "--output", type=Path, metavar="NEW", help="without it, only report")
    clocks = parser.add_argument_group("clocks").add_mutually_exclusive_group()
    clocks.add_argument(
        "--max-offset",
        type=float,
        metavar="SECONDS",
        help=f"how far to search (default: {NEAR_S:g}, or everywhere if the start is unknown)",
    )
    clocks.add_argument("--keep-clock", action="store_true", help="the clocks agree already")
    markers = parser.add_argument_group("markers")
    markers.add_argument("--markers", type=Path, metavar="FILE", help="id,size,x,y,z,facing_deg")
    markers.add_argument("--dictionary", default="4X4_50", help="default: %(default)s")
    lens = markers.add_mutually_exclusive_group()
    lens.add_argument("--fov", type=float, metavar="DEGREES", help="across the picture")
    lens.add_argument(
        "--intrinsics", type=float, nargs="+", metavar="N", help="fx fy cx cy [k1 k2 p1 p2 [k3]]"
    )
    markers.add_argument(
        "--mount",
        type=float,
        nargs=3,
        default=(0.0, 0.0, 0.0),
        metavar=("FORWARD", "LEFT", "UP"),
        help="metres from the point that the odometry follows to the camera",
    )
    add_source_options(parser)


def main(args: argparse.Namespace) -> None:
    """Estimate what was asked for, report it, and write the new recording."""
    _check(args)
    markers = read_markers(args.markers) if args.markers else None
    sources = chosen_sources(args)._replace(any_clock=not args.keep_clock)
    recording = Recording(args.recording, sources)
    footage = recording.footage
    if not (footage and recording.has_odometry):
        lacking = "odometry" if footage else "video; name one with --video"
        raise InputError(f"{args.recording}: has no {lacking}")
    samples = (s for s in recording.stream(camera=False) if isinstance(s, Odometry))
    values = np.fromiter(chain.from_iterable(samples), float)
    odometry = values.reshape(-1, len(Odometry._fields))
    odometry = odometry[np.isfinite(odometry[:, 1:3]).all(1)]
    if not args.keep_clock:
        _align_clocks(args, footage, odometry)
    if markers is not None:
        odometry = _follow_markers(args, footage, odometry, markers)
    if args.output:
        frame, origin = ("site", None) if args.markers else (recording.frame, recording.origin)
        rest = (s for s in recording.stream(camera=False) if not isinstance(s, Odometry))
        poses = (as_odometry(*row.tolist()) for row in odometry)
        merged = heapq.merge(rest, poses, key=itemgetter(0))
        write_recording(
            args.output, merged, recording.labels(), frame, origin, footage, recording.topics
        )
        print(f"wrote {args.output}")


def _check(args: argparse.Namespace) -> None:
    if args.output:
        check_new(args.output)
        if args.recording.resolve() in args.output.resolve().parents:
            raise InputError(f"{args.output}: name a folder outside the recording")
    if args.max_offset is not None and not args.max_offset > 0:
        raise InputError("--max-offset must be above 0")
    if not all(map(isfinite, (*args.mount, *(args.intrinsics or ())))):
        raise InputError("--mount and --intrinsics take numbers")
    intrinsics = args.intrinsics
    if intrinsics and (len(intrinsics) not in INTRINSICS or min(intrinsics[:2]) <= 0):
        raise InputError("--intrinsics takes fx fy cx cy in pixels, then 0, 4, 5 or 8 more numbers")
    if args.markers and not (args.intrinsics or 0 < (args.fov or 0) < 180):
        raise InputError("--markers needs the lens: --fov in degrees below 180, or --intrinsics")


def _align_clocks(args: argparse.Namespace, footage: Footage, odometry: Array) -> None:
    roughly_known = footage.timed or args.video_start is not None
    most_s = args.max_offset or (NEAR_S if roughly_known else inf)
    offset = clock_offset(footage.frames(), odometry[:, :ACCURACY], most_s)
    footage.shift += offset.seconds
    print(
        f"camera clock: {offset.seconds:+.3f} s, correlation {offset.correlation:.2f}; the video "
        f"starts {footage.times()[0] - odometry[0, 0]:.3f} s after the first position"
    )


def _follow_markers(
    args: argparse.Namespace, footage: Footage, odometry: Array, markers: dict[int, Marker]
) -> Array:
    lens = Lens(args.fov, args.intrinsics or ())
    seen = list(marker_fixes(footage.frames(), markers, lens, args.dictionary))
    corrected, misfit_m = correct(odometry[:, :ACCURACY], seen, args.mount)
    print(f"markers: seen in {len(seen)} frames, typically {misfit_m:.2f} m from the new track")
    if lost := len(odometry) - len(corrected):
        print(f"left out {lost} positions between resets of the odometry, with too few markers")
    kept = np.searchsorted(odometry[:, 0], corrected[:, 0])
    return np.column_stack([corrected, odometry[kept, ACCURACY]])
