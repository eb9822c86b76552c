"""Endless input for a timing: a recording or the bundle's sample, over and over."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.errors import InputError
from edge_sa.recording import Recording
from edge_sa.recording.video import quiet_opencv
from edge_sa.runtime.selfcheck import sample_frames, sample_readings
from edge_sa.values import Array, Frame, Reading

Size = tuple[int, int]


def endless(
    bundle: Bundle, recording: Recording | None, size: Size | None
) -> Iterator[Reading | Frame]:
    """Frames have `size`, or else that of the recording or of the learned camera."""
    camera, tick_s = bundle.manifest.camera, bundle.manifest.tick_s
    if recording is None:
        sample = _sample(bundle, size or (camera.width, camera.height) if camera else None)
        return _repeated(lambda: sample, tick_s)
    return (
        Frame(s.t, _resized(s.image, size)) if size and isinstance(s, Frame) else s
        for s in _repeated(lambda: recording.stream(camera=bool(camera)), tick_s)
    )


def _sample(bundle: Bundle, size: Size | None) -> list[Reading | Frame]:
    """The sample keeps only some frames, so each is shown until the next."""
    samples: list[Reading | Frame] = list(sample_readings(bundle))
    if size and (frames := sample_frames(bundle)):
        times = [t for t, _ in frames]
        images = [
            _resized(np.ascontiguousarray(planes.transpose(1, 2, 0)), size) for _, planes in frames
        ]
        end = max([times[-1], *(sample.t for sample in samples)])
        ticks = np.arange(times[0], end + 1e-6, bundle.manifest.tick_s).tolist()
        samples += [Frame(t, images[np.searchsorted(times, t, "right") - 1]) for t in ticks]
    return sorted(samples, key=attrgetter("t"))


def _repeated(
    stream: Callable[[], Iterable[Reading | Frame]], gap_s: float
) -> Iterator[Reading | Frame]:
    end = 0.0
    while True:
        shift = None
        for sample in stream():
            shift = end + gap_s - sample.t if shift is None else shift
            end = sample.t + shift
            yield sample._replace(t=end)
        if shift is None:
            raise InputError("the recording has no samples for this bundle")


def _resized(image: Array, size: Size) -> Array:
    return np.asarray(quiet_opencv().resize(image, size))
