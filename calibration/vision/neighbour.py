"""A network that spots the neighbour, and the vocabulary of how the two vehicles interact."""

from math import radians, tan

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_sa.bundle.networks import SPOTTER
from edge_sa.calibration.data.survey import LEAST_S
from edge_sa.calibration.features.learner import MOST_WORDS, Learned, TrainingData
from edge_sa.calibration.vision import augment
from edge_sa.calibration.vision.kvae import even_light, layer
from edge_sa.calibration.vision.onnx_export import to_onnx
from edge_sa.calibration.vision.optimiser import as_array, as_tensor, batch_of, optimise
from edge_sa.calibration.vocabulary.clustering import quantise
from edge_sa.calibration.vocabulary.statistics import linear_block, transitions
from edge_sa.cython_ext import Block, Transitions
from edge_sa.detectors.neighbour import NEIGHBOUR, SEEN, NeighbourTables
from edge_sa.errors import InputError
from edge_sa.perception.encoder import THUMBNAIL, thumbnail
from edge_sa.values import Array

# Lengths are in seconds of travel at the typical speed.
REACH = 5.0  # a neighbour beyond it is ignored
AHEAD_RAD, ASIDE_RAD = radians(35), radians(60)  # taken to be in the camera's view, and out of it
STEPS, BATCH = 1000, 48
NEARER = 3.5  # the most that a frame is magnified
POSITION = 4.0  # the weight of its loss, against one for the neighbour's presence
RESOLUTION, FLOOR = 0.1, 0.12
VELOCITY_MEMORY_S = 1.0


class Spotter(nn.Module):
    """Each cell of a frame says how sure it is of a neighbour, and how far away that is. The
    bearing comes from where those cells lie, so it carries over to places that it was not shown.
    """

    def __init__(self, stride: float) -> None:
        super().__init__()
        self.stride, self.lens = stride, nn.Parameter(torch.tensor([-0.9, 0.0]))
        layers = layer(3, 12, 2), layer(12, 24, 2), layer(24, 24, 1), layer(24, 24, 1)
        self.cells = nn.Sequential(*layers, nn.Conv2d(24, 3, 1))
        rows, columns = THUMBNAIL[1] // 4, THUMBNAIL[2] // 4
        self.across = nn.Buffer(((2 * torch.arange(columns) + 1) / columns - 1).repeat(rows))

    def heads(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The log odds of a neighbour, the log of its distance ahead, and its bearing's tangent."""
        odds, depth, shift = self.cells(even_light(frames)[0]).flatten(2).unbind(1)
        shares = odds.softmax(1)
        across = (shares * (self.across + shift / 4)).sum(1)
        return odds.amax(1), (shares * depth).sum(1), self.lens[0] * across + self.lens[1]

    def forward(self, frames: Tensor) -> Tensor:
        odds, depth, tangent = self.heads(frames)
        forward = self.stride * depth.exp()
        return torch.stack([odds.sigmoid(), forward, forward * tangent], 1)


def train_neighbour(training: TrainingData) -> Learned:
    """From the ticks' `neighbour`."""
    manifest, ticks = training.model.manifest, training.ticks
    assert manifest.odometry and ticks.neighbour is not None
    stride = manifest.odometry.speed
    offsets = ticks.neighbour[:, :2] @ [1, 1j] / stride
    rows = ticks.framed(1)
    rows = rows[[ticks.motions[row] is not None for row in rows]]
    ahead = (abs(np.angle(offsets)) < AHEAD_RAD) & (abs(offsets) < REACH)
    if ahead[rows].sum() * manifest.tick_s < LEAST_S or not (ahead & training.unseen).any():
        raise InputError(
            f"too little to learn from: the neighbour must be ahead for {LEAST_S:.0f} s"
        )
    pixels = torch.from_numpy(np.array([thumbnail(np.asarray(ticks.frames[row])) for row in rows]))
    spotter, steps = Spotter(stride), min(training.most_steps or STEPS, STEPS)
    _train(spotter, pixels, offsets[rows], ahead[rows], training.unseen[rows], steps)
    spotted = np.full((len(ticks), 3), np.nan)
    with torch.no_grad():
        spotted[rows] = as_array(torch.cat([spotter(part.float()) for part in pixels.split(512)]))  # type: ignore[no-untyped-call]
    held_out = ahead & training.unseen
    errors = abs(spotted[held_out, 1:] @ [1, 1j] / stride / offsets[held_out] - 1)
    words = _vocabulary(training, ticks.neighbour, abs(offsets) < REACH, spotted[:, 0])
    tables = NEIGHBOUR.write(NeighbourTables(*words, np.array([np.nanmedian(errors)])))
    network = to_onnx(spotter, {"frame": (1, *THUMBNAIL)}, ["neighbour"])
    return Learned(tables, networks={SPOTTER: network})


def _train(
    spotter: Spotter, pixels: Tensor, offsets: Array, ahead: Array, unseen: Array, steps: int
) -> None:
    absent = ~((abs(np.angle(offsets)) < ASIDE_RAD) & (abs(offsets) < 1.3 * REACH))
    safe = np.where(ahead, offsets, 1)
    targets = as_tensor(np.c_[ahead, np.log(safe.real), safe.imag / safe.real])
    # Half of what is drawn shows the neighbour, however rare that is.
    repeats = np.where(ahead, max(round(absent.sum() / ahead.sum()), 1), absent)
    rows = np.repeat(np.arange(len(ahead)), np.where(unseen, 0, repeats))
    held_out = np.repeat(np.arange(len(ahead)), np.where(unseen, repeats, 0))

    def loss(device: torch.device) -> Tensor:
        batch = batch_of(spotter, rows, held_out, BATCH)
        frames = pixels[batch].to(device).float()
        present, depth, tangent = targets[batch].to(device).T
        if spotter.training:
            # Magnified, a neighbour looks nearer than any that was recorded.
            zoom = NEARER ** (2 * torch.rand_like(depth) - 1).clamp(min=0)
            zoom = torch.minimum(zoom, tan(AHEAD_RAD) / tangent.abs()).clamp(min=1)
            frames = augment.other_light(augment.magnified(frames, zoom))
            depth, tangent = depth - zoom.log(), tangent * zoom
        odds, found_depth, found_tangent = spotter.heads(frames)
        errors: Tensor = (found_depth - depth).abs() + (found_tangent - tangent).abs()
        found: Tensor = functional.binary_cross_entropy_with_logits(odds, present)
        found += POSITION * (present * errors).mean()
        return found

    optimise("neighbour", spotter, loss, steps)


def _vocabulary(
    training: TrainingData, states: Array, near: Array, chances: Array
) -> tuple[Transitions, Block, Array]:
    """A word also knows how often its neighbour is out of view."""
    manifest, ticks = training.model.manifest, training.ticks
    assert manifest.odometry
    stride, states = manifest.odometry.speed, np.where(near[:, None], states, np.nan)
    words = quantise(states / (RESOLUTION * stride), training.rng, MOST_WORDS)
    keep = np.exp(-manifest.tick_s / VELOCITY_MEMORY_S)
    A = np.kron([[1, manifest.tick_s], [0, keep]], np.eye(2))
    usable, floor = ticks.regular(manifest.tick_s), np.full(4, FLOOR * stride)
    block = linear_block(states, words.labels, words.size + 1, A, usable, floor)
    block = block._replace(R=block.R[:, :2])
    # Where there is no neighbour, its state is and stays zero.
    block.A[-1] = block.b[-1] = block.mean[-1] = 0
    labels = np.where(words.labels < 0, words.size, words.labels)
    nodes = np.vstack([words.nodes, [REACH / RESOLUTION, 0, 0, 0]])
    seen = np.isfinite(chances)
    missed = np.bincount(labels[seen], chances[seen] <= SEEN, len(nodes))
    hidden = (missed + 1) / (np.bincount(labels[seen], minlength=len(nodes)) + 2)
    return transitions(nodes, labels, ticks.dt, ticks.follows), block, hidden
