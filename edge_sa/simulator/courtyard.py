"""The courtyard's paint: a ground plan and one strip for the four walls. It never varies."""

from colorsys import hsv_to_rgb
from itertools import product
from random import Random

import cv2
import numpy as np

from edge_sa.simulator.route import route
from edge_sa.values import Array

HALF_WIDTH_M, HALF_DEPTH_M = 19, 14
PERIMETER_M = 4 * (HALF_WIDTH_M + HALF_DEPTH_M)
SKY_M = 13  # above the tallest house
TEXELS_M = 12  # texels in a metre
SKY_BGR = (235, 206, 170)
PATH_BGR, PATH_WIDTH_M = (150, 155, 160), 3.2
GROUND_PATCHES, PATH_MARKS = 140, 70
HOUSE_WIDTH_M, HOUSE_HEIGHT_M, STOREY_M = (5.0, 10.0), (5.0, 12.0), 2.8
HUE_STEP = 0.382  # the golden angle, so that nearby houses never match
GRAIN = 7.0  # grey levels
SEED = 7


def ground() -> Array:
    """The ground from above, with row 0 at the south wall and column 0 at the west wall."""
    random = Random(SEED)
    width, depth = 2 * HALF_WIDTH_M, 2 * HALF_DEPTH_M
    image = _canvas(width, depth, (70, 120, 85))
    for _ in range(GROUND_PATCHES):
        hue, saturation = random.uniform(0.0, 0.45), random.uniform(0.2, 0.7)
        colour = _colour(hue, saturation, random.uniform(0.3, 0.8))
        x, y = random.uniform(-2, width), random.uniform(-2, depth)
        _box(image, x, y, random.uniform(1, 5), random.uniform(1, 5), colour)
    path = np.array([(point.x + HALF_WIDTH_M, point.y + HALF_DEPTH_M) for point in route()])
    texels = (path * TEXELS_M).astype(np.int32)
    cv2.polylines(image, [texels], True, PATH_BGR, round(PATH_WIDTH_M * TEXELS_M))
    for _ in range(PATH_MARKS):
        x, y = path[random.randrange(len(path))] + [random.uniform(-1.5, 1) for _ in range(2)]
        _box(image, x, y, 0.6, 0.6, _colour(random.random(), 0.3, random.uniform(0.3, 0.95)))
    return _grained(image)


def walls() -> Array:
    """The house fronts side by side, with row 0 at the ground."""
    random = Random(SEED)
    image = _canvas(PERIMETER_M, SKY_M, SKY_BGR)
    left = hue = 0.0
    while left < PERIMETER_M:
        width, height = random.uniform(*HOUSE_WIDTH_M), random.uniform(*HOUSE_HEIGHT_M)
        hue += HUE_STEP
        value = random.uniform(0.35, 0.95)
        _box(image, left, 0, width, height, _colour(hue, random.uniform(0.25, 0.7), value))
        _box(image, left, height - 0.5, width, 0.5, _colour(hue, 0.5, 0.25))
        glass = _colour(0.58, 0.3, 0.2 if value > 0.55 else 0.9)
        windows = random.randint(2, 4)
        pitch = width / windows
        for storey, window in product(range(int(height / STOREY_M)), range(windows)):
            x, y = left + (window + 0.28) * pitch, 1 + storey * STOREY_M
            _box(image, x, y, 0.44 * pitch, 1.3, glass)
        door = left + random.uniform(0.3, width - 2.3)
        _box(image, door, 0, 2.0, 2.6, _colour(hue + 0.5, 0.7, random.uniform(0.3, 0.9)))
        left += width
    return _grained(image)


def _canvas(width: int, height: int, colour: tuple[int, int, int]) -> Array:
    return np.full((height * TEXELS_M, width * TEXELS_M, 3), colour, np.uint8)


def _colour(hue: float, saturation: float, value: float) -> list[int]:
    return [round(255 * part) for part in reversed(hsv_to_rgb(hue % 1, saturation, value))]


def _box(image: Array, x: float, y: float, width: float, height: float, colour: list[int]) -> None:
    left, top, right, bottom = (max(0, round(TEXELS_M * m)) for m in (x, y, x + width, y + height))
    image[top:bottom, left:right] = colour


def _grained(image: Array) -> Array:
    grain = np.random.RandomState(SEED).normal(0.0, GRAIN, (*image.shape[:2], 1))
    return np.asarray(np.clip(image + grain, 0, 255), np.uint8)
