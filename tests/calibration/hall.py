"""A simulated indoor run: laps of a hall with ArUco markers, and odometry that drifts."""

import cv2
import numpy as np

from edge_sa.values import Frame, Odometry

SIZE, FOV_DEG, SIDE_M = (320, 240), 70.0, 0.5
MOUNT = 0.3, 0.0, 1.0
LAP_S = 20.0
# Each marker's x, y, z and the way that it faces. About half of a lap shows none.
MARKERS = {
    3: (7, 0.5, 1.2, 180),
    7: (7, 2.5, 0.8, 180),
    11: (-7, -1, 1.0, 0),
    20: (-2, 4.5, 1.3, -90),
}
TABLE = "id,size,x,y,z,facing_deg\n" + "".join(
    f"{number},{SIDE_M},{x},{y},{z},{facing}\n" for number, (x, y, z, facing) in MARKERS.items()
)
CODES = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
TEXELS, FINE = 60, 2  # across a marker; and rays across a pixel


def truth(t):
    """The position as x + iy, and the yaw."""
    angle = 2 * np.pi * t / LAP_S
    place = 4.5 * np.cos(angle) + 2.5j * np.sin(angle)
    return place, np.angle(-4.5 * np.sin(angle) + 2.5j * np.cos(angle))


def odometry(seconds, seed, turn=0.0, shift=0j):
    """Dead reckoning at 20 Hz from the true start, with a wheel too large and a biased gyro."""
    random, t = np.random.default_rng(seed), np.arange(0, seconds, 0.05)
    place, yaw = truth(t)
    veer = turn + np.cumsum(random.normal(0.0005, 0.002, len(t)))
    steps = np.diff(place, prepend=place[0]) * 1.04 * np.exp(1j * veer)
    path = place[0] + shift + np.cumsum(steps + random.normal(0, 0.003, (len(t), 2)) @ (1, 1j))
    return [Odometry(s, p.real, p.imag, yaw=a) for s, p, a in zip(t, path, yaw + veer, strict=True)]


def frames(seconds, seed, rate=4.0):
    random = np.random.default_rng(seed)
    width, height = (FINE * side for side in SIZE)
    focal = width / 2 / np.tan(np.radians(FOV_DEG) / 2)
    prints = {
        number: np.pad(
            cv2.aruco.generateImageMarker(CODES, number, TEXELS), 10, constant_values=255
        )
        for number in MARKERS
    }
    edges = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]]) * TEXELS + 9.5
    for t in np.arange(0.1, seconds, 1 / rate):
        place, yaw = truth(t)
        camera, image = place + MOUNT[0] * np.exp(1j * yaw), np.full((height, width), 150, np.uint8)
        for number, (x, y, z, facing) in MARKERS.items():
            right = 1j * np.exp(1j * np.radians(facing)) * SIDE_M / 2
            ahead = (complex(x, y) + right * np.array([-1, 1, 1, -1]) - camera) * np.exp(-1j * yaw)
            up = z + SIDE_M / 2 * np.array([1, 1, -1, -1]) - MOUNT[2]
            if ahead.real.min() > 0.5:
                pixels = np.column_stack([-ahead.imag, -up]) / ahead.real[:, None] * focal
                pixels += (width - 1) / 2, (height - 1) / 2
                warp = cv2.getPerspectiveTransform(edges, np.float32(pixels))
                options = {"dst": image, "borderMode": cv2.BORDER_TRANSPARENT}
                cv2.warpPerspective(prints[number], warp, (width, height), **options)
        grey = cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA) + random.normal(
            0, 2, SIZE[::-1]
        )
        yield Frame(t, cv2.cvtColor(grey.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR))
