"""Photographs of real things, pasted over the test recordings. They come with scikit-image."""

from functools import cache, partial
from random import Random

import cv2
import numpy as np

from edge_sa.calibration.evaluation import score
from edge_sa.recording import Label
from edge_sa.values import Frame
from tests.benchmarks.figures import at_least
from tests.benchmarks.recordings import altered

SHARE, SHOWN_S, EVERY_S = 0.03, 4.0, 10.0
THINGS = (  # each photograph, and the rows and columns of a thing in it
    ("astronaut", 10, 512, 20, 370),
    ("astronaut", 340, 512, 270, 512),
    ("camera", 60, 512, 0, 340),
    ("chelsea", 0, 300, 60, 400),
    ("coffee", 15, 390, 75, 485),
    ("stereo_motorcycle", 70, 450, 90, 690),
    ("rocket", 120, 420, 270, 380),
)


@cache
def things():
    from skimage import data

    found = []
    for name, top, bottom, left, right in THINGS:
        photograph = getattr(data, name)()
        photograph = photograph[0] if isinstance(photograph, tuple) else photograph
        order = cv2.COLOR_RGB2BGR if photograph.ndim == 3 else cv2.COLOR_GRAY2BGR
        found.append(cv2.cvtColor(photograph[top:bottom, left:right], order))
    return found


def pasted(image, thing, down, across):
    """`down` and `across` say where, from 0 to 1."""
    rows, columns = image.shape[:2]
    scale = (SHARE * rows * columns / thing[..., 0].size) ** 0.5
    thing = cv2.resize(thing, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    height, width = thing.shape[:2]
    top, left = round(down * (rows - height)), round(across * (columns - width))
    image = image.copy()
    image[top : top + height, left : left + width] = thing
    return image


def with_things(stream, events):
    for sample in stream:
        shown = [own for label, own in events if label.start <= sample.t < label.end]
        if shown and isinstance(sample, Frame):
            sample = Frame(sample.t, pasted(sample.image, *shown[0]))
        yield sample


def found(run, test, seed, large):
    """They are shown where the recording has no label and no gap. Only `large` has a target."""
    random, times, events = Random(seed), np.array(test.frame_times()), []
    for start in np.arange(times[0] + EVERY_S, times[-1] - SHOWN_S, EVERY_S):
        end, thing = start + SHOWN_S, (random.choice(things()), random.random(), random.random())
        filmed = np.histogram(times, 4, (start, end))[0].all()
        if filmed and not any(own.start < end and start < own.end for own in test.labels()):
            events.append((Label(start, end, "object"), thing))
    verdicts = run(altered(test, partial(with_things, events=events)))
    delays = [event.delay_s for event in score(verdicts, [label for label, _ in events]).events]
    share = 100 * np.mean([delay is not None for delay in delays])
    return at_least(f"% of {len(events)} pasted things found", 90 if large else None, share)
