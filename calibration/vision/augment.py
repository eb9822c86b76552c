"""Changes to training frames: those that are normal from run to run, and those that are faults.

Frames are (count, 3, height, width), from 0 to 255. Shifts are shares of half the frame.
"""

import torch
from torch import Tensor
from torch.nn import functional

PAN, LIFT, ZOOM, ROLL_RAD = 0.6, 0.06, 0.04, 0.04
SHEAR = 0.2  # seen from one side, the near ground shifts more than the horizon
WIDE = 0.6  # tan(half the field of view) squared, for a common wide lens
ASPECT = 1.5  # between the common shapes of frame
LOG_GAMMA, LOG_GAIN, LOG_TINT, LOG_SHADE = 0.3, 0.4, 0.08, 0.2
NOISE = 3.0  # grey levels, at most
WEATHERED, FOGGY = 0.2, 0.6  # share of the frames, and of those
ASKEW_LIFT, ASKEW_RAD = (0.3, 0.6), (0.2, 0.6)
BLUR_PIXELS = 0.9, 3.0
OBSTACLE = 0.13, 0.55  # side, as a share of the frame's
ON_LENS, DIRT = 0.25, (0.35, 0.8)  # the share of obstacles that is dirt, and its side


def _between(low: float, high: float, *shape: int, like: Tensor) -> Tensor:
    return low + (high - low) * torch.rand(shape, device=like.device)


def _within(size: float, *shape: int, like: Tensor) -> Tensor:
    return _between(-size, size, *shape, like=like)


def _warp(
    frames: Tensor, pan: Tensor, lift: Tensor, zoom: Tensor, roll: Tensor, shear: Tensor
) -> Tensor:
    """A pan turns the camera, which also stretches one side of a wide view."""
    height, width = frames.shape[2:]
    pan, lift, zoom, roll, shear = (v.view(-1, 1, 1) for v in (pan, lift, zoom, roll, shear))
    x = (2 * torch.arange(width, device=frames.device) + 1) / width - 1
    y = (2 * torch.arange(height, device=frames.device)[:, None] + 1) / height - 1
    scale = zoom.exp() / (1 - WIDE * pan * x)
    across = scale * (x * roll.cos() + pan + y * (shear - roll.sin() / ASPECT))
    down = scale * (x * roll.sin() * ASPECT + lift + y * roll.cos())
    grid = torch.stack([across, down], 3)
    return functional.grid_sample(frames, grid, padding_mode="reflection", align_corners=False)


def other_line(frames: Tensor, length: int) -> Tensor:
    """The view from a slightly different pose, the same for each `length` frames in a row."""
    count = len(frames) // length
    # Warping softens a frame, so some are left as they are.
    strength = _between(-0.2, 1.5, count, like=frames).clamp(0, 1)
    sizes = PAN, LIFT, ZOOM, ROLL_RAD, SHEAR
    changes = (strength * _within(size, count, like=frames) for size in sizes)
    return _warp(frames, *(change.repeat_interleave(length) for change in changes))


def magnified(frames: Tensor, factors: Tensor) -> Tensor:
    """The middle of each frame, so many times as large."""
    none = torch.zeros_like(factors)
    return _warp(frames, none, none, -factors.log(), none, none)


def other_light(frames: Tensor) -> Tensor:
    """Another exposure, tint and shading, with sensor noise."""
    count, _, height, width = frames.shape
    shade = _within(LOG_SHADE, count, 1, 2, 3, like=frames)
    shade = functional.interpolate(shade, (height, width), mode="bilinear")
    exposure = _within(LOG_GAIN, count, 1, 1, 1, like=frames)
    gain = exposure + _within(LOG_TINT, count, 3, 1, 1, like=frames)
    gamma = _within(LOG_GAMMA, count, 1, 1, 1, like=frames).exp()
    lit = (frames + 1).div_(256).log_().mul_(gamma).add_(gain).add_(shade).exp_().mul_(255)
    level = _between(0, NOISE, count, 1, 1, 1, like=frames)
    noise = level * _within(1.7, count, 1, height, width, like=frames)
    return lit.add_(noise).clamp_(0, 255)


def other_weather(frames: Tensor, length: int) -> Tensor:
    """Snow or wet ground turns some shades brighter than others, and fog veils the distance.

    It is the same for each `length` frames in a row.
    """
    count, (height, width) = len(frames) // length, frames.shape[2:]
    weathered = (torch.rand(count) < WEATHERED).repeat_interleave(length)
    chosen = weathered.nonzero()[:, 0].to(frames.device)
    if not len(chosen):
        return frames

    def between(low: float, high: float, *shape: int) -> Tensor:
        values = _between(low, high, count, 1, *shape, like=frames)
        return values.repeat_interleave(length, 0)[chosen]

    def smooth(field: Tensor) -> Tensor:
        return functional.interpolate(field, (height, width), mode="bilinear")

    grey = frames[chosen].mean(1, keepdim=True)
    shade = grey - grey.mean((2, 3), keepdim=True)
    shade /= grey.std((2, 3), keepdim=True) + 1
    covered = torch.sigmoid(4 * (between(0.5, 1.2, 1, 1) - (shade - between(-1, 1, 1, 1)).abs()))
    snowy = frames[chosen].lerp(between(60, 230, 1, 1), covered * smooth(between(0, 1, 2, 3)))
    foggy = between(0, 1, 1, 1) < FOGGY
    veil = smooth(between(0.5, 1.15, 4, 3) * foggy).clamp(max=0.97)
    return frames.index_put((chosen,), snowy.lerp(smooth(between(100, 200, 2, 1)), veil))


def askew(frames: Tensor) -> Tensor:
    """A camera that has been rolled, tilted or both."""
    count = len(frames)
    kind = torch.randint(3, (count,), device=frames.device)
    lift = _between(*ASKEW_LIFT, count, like=frames) * _within(1, count, like=frames).sign()
    roll = _between(*ASKEW_RAD, count, like=frames) * _within(1, count, like=frames).sign()
    lift[kind == 0], roll[kind == 1] = 0, 0
    none = torch.zeros_like(lift)
    return _warp(frames, none, lift, none, roll, none)


def blurred(frames: Tensor) -> Tensor:
    """A lens out of focus."""
    sigma = _between(*BLUR_PIXELS, len(frames), 1, 1, 1, like=frames)

    def smoothing(size: int) -> Tensor:
        at = torch.arange(size, device=frames.device)
        return torch.softmax(-(((at[:, None] - at) / sigma) ** 2) / 2, -1)

    return smoothing(frames.shape[2]) @ frames @ smoothing(frames.shape[3]).mT


def blinded(frames: Tensor) -> Tensor:
    """A covered lens, whose last few grey levels and noise the gain has raised."""
    count, (height, width) = len(frames), frames.shape[2:]
    glow = functional.interpolate(
        _between(0, 2, count, 3, 2, 2, like=frames), (height, width), mode="bilinear"
    )
    glow *= _between(0, 1, count, 1, 1, 1, like=frames)
    noise = _between(0, 1, count, 1, 1, 1, like=frames) * torch.randn_like(frames)
    return (glow + noise).round().clamp(min=0) * _between(1, 16, count, 1, 1, 1, like=frames)


def with_obstacle(frames: Tensor) -> Tensor:
    """A box or an oval of some plain or mottled colour in front of the scene, or dirt on the lens,
    which is larger, dull and out of focus."""
    count, _, height, width = frames.shape
    dirt = _between(0, 1, count, 1, 1, 1, like=frames) < ON_LENS

    def between(own: tuple[float, float], of_dirt: tuple[float, float]) -> Tensor:
        of_obstacle = _between(*own, count, 1, 1, 1, like=frames)
        return torch.where(dirt, _between(*of_dirt, count, 1, 1, 1, like=frames), of_obstacle)

    def offsets(size: int) -> Tensor:
        centre = _between(0.15, 0.85, count, 1, 1, 1, like=frames)
        at = torch.arange(size, device=frames.device) / size
        return ((at - centre) * 2 / between(OBSTACLE, DIRT)).abs()

    power = between((2, 10), (2, 3))
    radius = offsets(height).mT ** power + offsets(width) ** power
    opacity = ((1 - radius) / between((1e-3, 1e-3), (0.3, 1.0)) + 0.5).clamp(0, 1)
    mottle = _within(160, count, 3, height // 4, width // 4, like=frames) * between((0, 1), (0, 0))
    tint = _within(70, count, 3, 1, 1, like=frames) * between((1, 1), (0.2, 0.6))
    paint = between((0, 255), (20, 130)) + tint + functional.interpolate(mottle, (height, width))
    return frames.lerp(paint.clamp(0, 255), opacity)
