"""Camera faults, applied to the frames of any stream, simulated or recorded."""

from collections import deque
from collections.abc import Iterable, Iterator
from random import Random

import numpy as np

from edge_sa.recording.video import quiet_opencv
from edge_sa.simulator.events import CAMERA_KINDS, Event
from edge_sa.values import Array, Frame, Reading

DIM_LIGHT = 0.75
DUSK_LIGHT = 0.078, 0.057, 0.038  # of blue, green and red, once it has fallen
DUSK_NOISE = 2.0  # grey levels, which do not fade with the light
COVERED_LIGHT = 0.08
COVERED_BLUR = 0.7  # width of a box filter, in frame widths
BLUR = 0.04  # Gaussian spread, in frame widths
ASKEW_DEG, ASKEW_SHIFT = 20.0, 0.15  # roll, and a downward shift in frame heights
ELSEWHERE_S = 20.0  # how much earlier the frames shown instead were taken
OBSTACLE_WIDTH, OBSTACLE_HEIGHT = 0.3, 0.6  # as shares of the frame's
OBSTACLE_CELLS = 7, 4  # rows and columns of its pattern
OBSTACLE_PLACE = 0.2, 0.8  # range of its centre, in frame widths
OBSTACLE_FOOT = 0.9  # in frame heights from the top


def with_camera_faults(
    samples: Iterable[Reading | Frame], events: Iterable[Event], seed: int = 0
) -> Iterator[Reading | Frame]:
    """Yield `samples` with the camera's kinds of event applied. The originals are not changed."""
    faults = [_Fault(event, seed) for event in events if event.kind in CAMERA_KINDS]
    for sample in samples:
        if isinstance(sample, Frame):
            for fault in faults:
                sample = fault.apply(sample)
        yield sample


class _Fault:
    def __init__(self, event: Event, seed: int) -> None:
        self._event = event
        self._kept: deque[Array] = deque()
        random = Random(f"{seed} {float(event.start)}")
        self._path = random.uniform(*OBSTACLE_PLACE), random.uniform(*OBSTACLE_PLACE)
        self._random = np.random.RandomState(random.getrandbits(32))
        self._pattern = self._random.randint(0, 256, (*OBSTACLE_CELLS, 3)).astype(np.uint8)

    def apply(self, frame: Frame) -> Frame:
        event = self._event
        if frame.t >= event.end and event.kind != "dusk":
            self._kept.clear()
            return frame
        if event.kind == "elsewhere" and frame.t >= event.start - ELSEWHERE_S * event.strength:
            self._kept.append(frame.image)
        return Frame(frame.t, self._spoiled(frame)) if frame.t >= event.start else frame

    def _spoiled(self, frame: Frame) -> Array:
        cv2 = quiet_opencv()
        image, strength = frame.image, self._event.strength
        height, width = image.shape[:2]
        match self._event.kind:
            case "frozen":
                self._kept = self._kept or deque([image])
                image = self._kept[0]
            case "elsewhere":
                image = self._kept.popleft()
            case "covered":
                glow = cv2.blur(image, (round(COVERED_BLUR * width),) * 2)
                image = cv2.convertScaleAbs(glow, alpha=COVERED_LIGHT)
            case "blurred":
                image = cv2.GaussianBlur(image, (0, 0), BLUR * strength * width)
            case "askew":
                warp = cv2.getRotationMatrix2D((width / 2, height / 2), ASKEW_DEG * strength, 1.0)
                warp[1, 2] += ASKEW_SHIFT * strength * height
                image = cv2.warpAffine(image, warp, (width, height), borderMode=cv2.BORDER_REFLECT)
            case "obstacle":
                image = self._with_obstacle(frame)
            case "dim":
                image = cv2.convertScaleAbs(image, alpha=DIM_LIGHT**strength)
            case "dusk":
                fallen = min((frame.t - self._event.start) / self._event.duration, 1)
                noise = self._random.normal(0.5, DUSK_NOISE * fallen**0.5, (height, width, 1))
                lit = image * np.power(DUSK_LIGHT, fallen * strength) + noise
                image = np.clip(lit, 0, 255).astype(np.uint8)
        return image

    def _with_obstacle(self, frame: Frame) -> Array:
        cv2, event, image = quiet_opencv(), self._event, frame.image.copy()
        height, width = image.shape[:2]
        centre = float(np.interp(frame.t, (event.start, event.end), self._path))
        wide, tall = OBSTACLE_WIDTH * event.strength, OBSTACLE_HEIGHT * event.strength
        top, foot = (max(0, int(height * y)) for y in (OBSTACLE_FOOT - tall, OBSTACLE_FOOT))
        left, right = (max(0, int(width * (centre + x))) for x in (-wide / 2, wide / 2))
        area = image[top : foot + 1, left : right + 1]
        area[:] = cv2.resize(self._pattern, area.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        return image
