"""The optical flow's VAE and its block of the filter (Slavic, 5.3)."""

from itertools import pairwise
from math import prod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_sa.bundle.networks import FLOW_DECODER, FLOW_ENCODER
from edge_sa.calibration.features.learner import Learned, TrainingData
from edge_sa.calibration.vision.cluster_networks import with_networks
from edge_sa.calibration.vision.onnx_export import to_onnx
from edge_sa.calibration.vision.optimiser import as_array, as_tensor, batch_of, optimise
from edge_sa.calibration.vocabulary.statistics import linear_block, moments, shared_motion
from edge_sa.detectors.flow import FEWEST_TICKS, FLOW, MOST_TICKS, FlowTables
from edge_sa.errors import InputError
from edge_sa.perception.encoder import PICTURE

FIELD, LATENT, HIDDEN = (2, 4, 8), 8, 64
VALUES = prod(FIELD)
TEXTURE = 0.01  # mean square slope below which a window's flow shrinks towards zero
STEPS, BATCH, DIVERGENCE = 600, 256, 0.003
STATE_FLOOR = 0.15
NOISE = 0.3  # share of each window's variance that is taken to be its own


def lucas_kanade(before: Tensor, after: Tensor) -> Tensor:
    """The flow between two pictures, in pixels to the right and down, for each window."""
    both = functional.pad(torch.cat([before, after], 1), (2, 2, 2, 2), "replicate")
    before, after = functional.avg_pool2d(both, 3, 1).chunk(2, 1)
    mean, change = (before + after) / 2, (after - before)[..., 1:-1, 1:-1]
    x = (mean[..., 1:-1, 2:] - mean[..., 1:-1, :-2]) / 2
    y = (mean[..., 2:, 1:-1] - mean[..., :-2, 1:-1]) / 2
    pairs = (x, x), (x, y), (y, y), (x, change), (y, change)
    products = torch.cat([(a * b).mean(1, keepdim=True) for a, b in pairs], 1)
    xx, xy, yy, xt, yt = functional.avg_pool2d(products, 8, 4, 2).split(1, 1)  # type: ignore[no-untyped-call]
    xx, yy = xx + TEXTURE, yy + TEXTURE
    determinant: Tensor = xx * yy - xy * xy
    return torch.cat([xy * yt - yy * xt, xy * xt - xx * yt], 1) / determinant


class FlowEncoder(nn.Module):
    """From two pictures, so many ticks apart, to the flow of one tick and its latent."""

    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale, self.log_variance = scale, nn.Parameter(torch.full((LATENT,), -3.0))
        self.encode = nn.Sequential(
            nn.Flatten(), nn.Linear(VALUES, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, LATENT)
        )

    def forward(self, before: Tensor, after: Tensor, ticks: Tensor) -> tuple[Tensor, Tensor]:
        flow = lucas_kanade(before, after) / (self.scale * ticks)
        return self.encode(flow), flow


class FlowDecoder(nn.Module):
    """The mean square error of the flow that each latent stands for.

    It is taken over the flow's own size, as a sharp turn is measured less exactly.
    """

    def __init__(self) -> None:
        super().__init__()
        self.draw = nn.Sequential(nn.Linear(LATENT, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, VALUES))

    def forward(self, latents: Tensor, flow: Tensor) -> Tensor:
        error: Tensor = self.draw(latents) - flow.flatten(1)
        return (error * error).mean(1) / (1 + flow.square().flatten(1).mean(1))


def train_flow(training: TrainingData) -> Learned:
    """Its clusters are the filter's own, so the flow is judged by where the camera is."""
    manifest, ticks = training.model.manifest, training.ticks
    framed = [(row, p) for row, p in enumerate(training.percepts) if p]
    flows = np.full((len(ticks), *FIELD), np.nan, np.float32)
    for (last, before), (row, after) in pairwise(framed):
        apart = (after.t - before.t) / manifest.tick_s
        if ticks.run[last] == ticks.run[row] and FEWEST_TICKS < apart < MOST_TICKS:
            pair = (as_tensor(p.picture[None]) for p in (before, after))
            flows[row] = lucas_kanade(*pair)[0].numpy() / apart
    known = np.isfinite(flows).all((1, 2, 3))
    rows = np.flatnonzero(known & ~training.unseen)
    held_out = np.flatnonzero(known & training.unseen)
    if not (len(rows) and len(held_out)):
        raise InputError("too little to learn the optical flow from: the frames are too far apart")
    encoder, decoder = FlowEncoder(float(np.sqrt(np.mean(flows[known] ** 2))) + 1e-4), FlowDecoder()
    vae, data = nn.ModuleList([encoder, decoder]), as_tensor(flows / encoder.scale)

    def loss(device: torch.device) -> Tensor:
        flow = data[batch_of(vae, rows, held_out, BATCH)].to(device)
        mean, log_variance = encoder.encode(flow), encoder.log_variance
        noise = (log_variance / 2).exp() * torch.randn_like(mean)
        latent = mean + noise if vae.training else mean
        divergence = (mean * mean + log_variance.exp() - log_variance).sum(1) / 2
        total: Tensor = decoder(latent, flow) + DIVERGENCE * divergence
        return total.mean()

    optimise("optical flow", vae, loss, min(training.most_steps or STEPS, STEPS))
    states, usable = as_array(encoder.encode(data)), ticks.regular(manifest.tick_s)
    labels = np.where(training.unseen, -1, training.labels)
    # Each cluster draws the flow back to its own, so that a lasting change stays an error.
    A = shared_motion(states - moments(states, labels, training.size)[0][training.labels], usable)
    block = linear_block(states, labels, training.size, A, usable, np.full(LATENT, STATE_FLOOR))
    if "networks" in manifest.features:
        block = with_networks(block, states, training.labels, usable, training.unseen)
    pictures = {"before": (1, *PICTURE), "after": (1, *PICTURE), "ticks": (1,)}
    networks = {
        FLOW_ENCODER: to_onnx(encoder, pictures, ["latent", "flow"]),
        FLOW_DECODER: to_onnx(decoder, {"latents": (2, LATENT), "flow": (1, *FIELD)}, ["errors"]),
    }
    usual, cov = moments(as_array(data.flatten(1)), labels, training.size)
    # Shaking moves many windows together, so the gauge looks where they don't.
    cov = (cov.mean(0) + NOISE * np.diag(cov.mean(0).diagonal() + 1e-6)) / (1 + NOISE)
    gauge = np.linalg.solve(cov, usual.T).T
    # A cluster's mean fits its own frames too well, so held-out ones say what a pace of 1 is.
    flow, k = as_array(data.flatten(1))[held_out], training.labels[held_out]
    found, expected = ((gauge[k] * values).sum(1) for values in (flow, usual[k]))
    usual *= max(np.median((found + 1e-6) / (expected + 1e-6)), 0.1)
    return Learned(FLOW.write(FlowTables(block, usual, gauge)), networks=networks)
