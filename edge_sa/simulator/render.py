"""The camera's view: one ray for each pixel, and one look-up in an atlas of the courtyard."""

from cmath import rect
from functools import cache
from math import cos, isfinite, radians, sin, tan
from random import Random

import cv2
import numpy as np

from edge_sa.simulator import courtyard
from edge_sa.simulator.courtyard import HALF_DEPTH_M, HALF_WIDTH_M, PERIMETER_M, SKY_M, TEXELS_M
from edge_sa.simulator.motion import Truth
from edge_sa.simulator.noise import Wander
from edge_sa.simulator.traffic import SIZE_M
from edge_sa.values import Array

FIELD_OF_VIEW_RAD = radians(85)  # horizontal
CART_MOUNT_M, CART_PITCH_RAD = 1.4, radians(4)  # pitch is downward
DRONE_PITCH_RAD = radians(22)
SHAKE_RAD_S_M = 0.001  # spread of the pitch, for each m/s of speed
LIGHT_SPREAD, LIGHT_MEMORY_S = 0.05, 40.0
NOISE = 2.0  # grey levels
MID_GREY = 128
BLUR_LEVELS = 8  # copies of the atlas against aliasing; level n is for pixels n texels wide
BORDER = 8  # texels round each picture in the atlas
CART_BGR = (40, 40, 190), (50, 60, 225), (40, 40, 190), (50, 60, 225)  # its four sides
CABIN_BGR = (45, 35, 30)
NEAREST_M = 0.2
SUBPIXEL_BITS = 4
TINY = 1e-6
WALLS_ROW = 2 * HALF_DEPTH_M * TEXELS_M + 2 * BORDER
LEVEL_ROWS = WALLS_ROW + SKY_M * TEXELS_M + 2 * BORDER


@cache
def _atlas() -> Array:
    pictures = courtyard.ground(), courtyard.walls()
    width, rows = max(picture.shape[1] for picture in pictures) + BORDER, (BORDER, BORDER)
    padded = [np.pad(p, (rows, (BORDER, width - p.shape[1]), (0, 0)), "edge") for p in pictures]
    sharp = np.vstack(padded)
    return np.vstack([cv2.GaussianBlur(sharp, (0, 0), 0.4 * (n + 1)) for n in range(BLUR_LEVELS)])


class Renderer:
    """A forward camera with shake, sensor noise and slowly changing light."""

    def __init__(self, random: Random, size: tuple[int, int], flies: bool, light: float) -> None:
        width, height = size
        self._random, self._light, self._t = random, light, 0.0
        self._clouds = Wander(random, LIGHT_SPREAD, LIGHT_MEMORY_S)
        self._mount, pitch = (0.0, DRONE_PITCH_RAD) if flies else (CART_MOUNT_M, CART_PITCH_RAD)
        pixel = 2 * tan(FIELD_OF_VIEW_RAD / 2) / width
        left, up = np.meshgrid(*(pixel * ((n - 1) / 2 - np.arange(n)) for n in size))
        rays = cos(pitch) + up * sin(pitch), left, up * cos(pitch) - sin(pitch)
        self._forward, self._left, self._up = (ray.astype(np.float32) for ray in rays)
        self._pitch, self._pixel = pitch, pixel
        self._levels_m = pixel * TEXELS_M
        noise = np.random.RandomState(random.getrandbits(32))
        self._shape = height, width, 3
        self._noise = noise.normal(MID_GREY + 0.5, NOISE, 6 * height * width).astype(np.uint8)

    def view(self, truth: Truth) -> Array:
        """Take a picture."""
        image = cv2.remap(_atlas(), *self._texels(truth), cv2.INTER_LINEAR)
        if isfinite(truth.neighbour_x):
            self._draw_neighbour(image, truth)
        light = self._light * (1 + self._clouds.after(max(0.0, truth.t - self._t)))
        self._t = truth.t
        first = self._random.randrange(image.size)
        noise = self._noise[first : first + image.size].reshape(self._shape)
        return cv2.addWeighted(image, light, noise, 1.0, -MID_GREY)

    def _draw_neighbour(self, image: Array, truth: Truth) -> None:
        """A box: those of its sides that face the camera, each with a dark cabin."""
        length, width, height = SIZE_M
        corners = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
        corners = (corners.real * length + 1j * corners.imag * width) / 2
        offset = complex(truth.neighbour_x - truth.x, truth.neighbour_y - truth.y)
        corners = (corners * rect(1, truth.neighbour_yaw) + offset) * rect(1, -truth.yaw)
        for a, b, colour in zip(corners, np.roll(corners, -1), CART_BGR, strict=True):
            near, far = sorted((a, b), key=np.real)
            if (a.conjugate() * b).imag >= 0 or far.real <= NEAREST_M:
                continue
            if near.real < NEAREST_M:
                near += (far - near) * (NEAREST_M - near.real) / (far.real - near.real)
            for low, high, paint in ((0.1, 1.0, colour), (0.6, 0.92, CABIN_BGR)):
                up = height * np.array([low, low, high, high]) - truth.z - self._mount
                points = self._pixels(np.array([near, far, far, near]), up)
                cv2.fillConvexPoly(image, points, paint, cv2.LINE_AA, SUBPIXEL_BITS)

    def _pixels(self, ground: Array, up: Array) -> Array:
        """Where points appear that lie `ground` ahead and to the left of the camera."""
        turned = (ground.real + 1j * up) * rect(1, self._pitch)
        scale = 1 / (self._pixel * np.maximum(turned.real, NEAREST_M / 2))
        centre = (np.array(self._shape[1::-1]) - 1) / 2
        points = centre - np.column_stack([ground.imag * scale, turned.imag * scale])
        return np.asarray(np.round(points * 2**SUBPIXEL_BITS), np.int32)

    def _texels(self, truth: Truth) -> tuple[Array, Array]:
        """The column and row of the atlas that each pixel sees."""
        z = truth.z + self._mount
        dx = cos(truth.yaw) * self._forward - sin(truth.yaw) * self._left
        dy = sin(truth.yaw) * self._forward + cos(truth.yaw) * self._left
        dz = self._up + self._random.gauss(0.0, SHAKE_RAD_S_M * truth.speed)
        # The reciprocal of each ray's length to the nearest wall, and to the ground.
        east_west = _nearness(dx, truth.x, HALF_WIDTH_M)
        wall = np.maximum(east_west, _nearness(dy, truth.y, HALF_DEPTH_M))
        floor = dz * (-1 / z)
        reach = 1 / np.maximum(wall, floor)
        x, y = truth.x + reach * dx, truth.y + reach * dy
        # Distance along the walls from the south-west corner; the sign tells which way round.
        around = np.copysign(x + y + PERIMETER_M / 4, x * HALF_DEPTH_M - y * HALF_WIDTH_M)
        height = np.minimum(z + reach * dz, SKY_M)
        on_floor = floor > wall
        column = np.where(on_floor, x + HALF_WIDTH_M, around + PERIMETER_M / 2)
        row = np.where(on_floor, y + HALF_DEPTH_M, height + WALLS_ROW / TEXELS_M)
        level = np.floor(np.minimum(reach * self._levels_m, BLUR_LEVELS - 1))
        return column * TEXELS_M + BORDER, row * TEXELS_M + BORDER + level * LEVEL_ROWS


def _nearness(step: Array, position: float, half: float) -> Array:
    ahead, behind = max(half - position, TINY), max(half + position, TINY)
    return np.asarray(np.maximum(step * (1 / ahead), step * (-1 / behind)))
