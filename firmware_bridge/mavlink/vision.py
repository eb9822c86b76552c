"""The camera's own position, offered to the autopilot's estimator while it is confident."""

import math

from edge_sa.firmware_bridge.mavlink.decoder import Decoder
from edge_sa.firmware_bridge.mavlink.geometry import add, swap_ned
from edge_sa.firmware_bridge.mavlink.packets import Message, mav
from edge_sa.firmware_bridge.messages import camera_position
from edge_sa.values import Vector, Verdict

JUMP_M = 1.0  # a step this far beyond the vehicle's own motion is a reset
ATTITUDE_VARIANCE_RAD2 = math.pi**2  # the camera measures no attitude
DIAGONAL = (0, 6, 11, 15, 18, 20)  # of a 6 x 6 upper triangle, row by row


class Vision:
    """Makes VISION_POSITION_ESTIMATE messages in the autopilot's local frame."""

    def __init__(self, max_sigma_m: float) -> None:
        self._max_sigma_m = max_sigma_m
        self._previous: tuple[float, Vector] | None = None
        self._resets = 0

    def estimate(self, verdict: Verdict, decoder: Decoder) -> Message | None:
        """Return the estimate for this verdict, or None if it is not fit to fly by."""
        if not (position := camera_position(verdict)) or decoder.offset is None:
            return None
        x, y, z, sigma = position
        if sigma > self._max_sigma_m:
            return None
        local, attitude = decoder.local, decoder.attitude
        east, north, up = add((x, y, z), decoder.offset, -1)
        if not math.isfinite(up):  # a bundle in two dimensions
            up = local.z if local and math.isfinite(local.z) else 0.0
        self._count_jump(
            verdict.t, (east, north, up), math.hypot(local.vx, local.vy) if local else 0
        )
        covariance = [0.0] * 21
        for axis, index in enumerate(DIAGONAL):
            covariance[index] = sigma**2 if axis < 3 else ATTITUDE_VARIANCE_RAD2
        angles = (attitude.roll, attitude.pitch, attitude.yaw) if attitude else (0.0, 0.0, 0.0)
        return mav.MAVLink_vision_position_estimate_message(
            max(0, round(verdict.t * 1e6)),
            *(*swap_ned(east, north, up), *angles, covariance, self._resets % 256),
        )

    def _count_jump(self, t: float, position: Vector, speed: float) -> None:
        if self._previous:
            then, before = self._previous
            travel = speed * (t - then) if math.isfinite(speed) else 0.0
            self._resets += math.dist(position, before) > JUMP_M + travel
        self._previous = t, position
