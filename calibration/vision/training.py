"""The Kalman VAE's losses."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from edge_sa.calibration.vision import augment
from edge_sa.calibration.vision.kvae import FAULTS, KalmanVAE, even_light
from edge_sa.calibration.vision.optimiser import Losses, optimise

BATCH, LENGTH = 64, 2  # sequences in a step, and frames in each
FAULTY = 10  # blurred frames that are added to each step, and as many tilted ones
BLINDED = 2  # of the blurred ones, which show nothing at all
COVERED = 0.25  # share of frames with an obstacle, which the decoder must see past
MOST_VALIDATED = 400  # sequences

# Weights of the losses, against one for the cross-entropy of the clusters.
RECONSTRUCTION, DIVERGENCE, ODOMETRY, FAULT = 8.0, 0.01, 0.5, 1.0
PRIOR = 0.1  # precision of the latent's prior, once the dynamics have taken over
SMOOTHING = 0.02  # of the cluster probabilities


@dataclass
class Frames:
    """Training data, with an entry for each frame. It stays on the CPU, in bytes."""

    pixels: Tensor
    ticks: Tensor  # since the frame before
    alpha: Tensor | None = None  # cluster probabilities
    places: Tensor | None = None  # the same, spread wider
    odometry: Tensor | None = None  # generalised states, in seconds of travel
    centres: Tensor | None = None  # of the clusters, in the same units


def train(
    network: KalmanVAE, frames: Frames, starts: Tensor, held_out: Tensor, steps: int
) -> Losses:
    """Fit to the sequences that begin at `starts`."""
    held_out = held_out[:: len(held_out) // MOST_VALIDATED + 1]
    chances = _chances(frames, starts)

    def loss(device: torch.device) -> Tensor:
        if not network.training:
            return _loss(network, frames, held_out, device)
        batch = starts[torch.multinomial(chances, BATCH, replacement=True)]
        return _loss(network, frames, batch, device)

    return optimise("Kalman VAE" if network.dynamics else "VAE", network, loss, steps)


def _chances(frames: Frames, starts: Tensor) -> Tensor:
    """Every cluster is drawn about as often, so that the head learns likelihoods, and a long
    wait in one place does not crowd out the rest."""
    if frames.alpha is None:
        return torch.ones(len(starts))
    alpha = frames.alpha[starts]
    return alpha @ (1 / (alpha.sum(0) + 1))


def _loss(network: KalmanVAE, frames: Frames, starts: Tensor, device: torch.device) -> Tensor:
    rows = starts[:, None] + torch.arange(LENGTH)
    seen = frames.pixels[rows.flatten()].to(device).float()
    a, mean, variance, places, loss = _through_decoder(network, seen)
    prior = PRIOR if network.dynamics else 1.0
    divergence = (prior * (mean * mean + variance) - variance.log()).sum(1).mean() / 2
    if network.dynamics and frames.alpha is not None and frames.places is not None:
        alpha = frames.alpha[rows].to(device)
        filtered = network.dynamics(a.view(*rows.shape, -1), alpha, frames.ticks[rows].to(device))
        divergence += filtered.surprise.mean()
        targets = frames.places[rows.flatten()].to(device)
        loss += functional.cross_entropy(places, targets, label_smoothing=SMOOTHING)
        if frames.odometry is not None and frames.centres is not None:
            offsets = frames.odometry[rows][..., None, :].to(device) - frames.centres.to(device)
            errors = (network.dynamics.odometry(filtered.z) - offsets).square().sum(-1)
            loss += ODOMETRY * (alpha * errors).sum(-1).mean()
    return loss + DIVERGENCE * divergence


def _through_decoder(network: KalmanVAE, clean: Tensor) -> tuple[Tensor, ...]:
    """A latent, its mean and variance, the clusters' odds, and the loss of pictures and faults."""
    count, seen, faults = len(clean), clean, clean.new_zeros(len(clean), FAULTS)
    covered = torch.arange(0)
    if network.training:
        clean, seen, faults, covered = _augmented(clean)
    even = even_light(seen)[0]
    outputs = network.encoder.heads(even.contiguous(memory_format=torch.channels_last))
    mean, variance, places = (output[:count] for output in outputs[:3])
    a = mean + variance.sqrt() * torch.randn_like(mean) if network.training else mean
    picture = functional.avg_pool2d(even[:count], 2)
    picture[covered] = functional.avg_pool2d(even_light(clean[covered])[0], 2)
    loss = RECONSTRUCTION * network.decoder(a, picture).mean()
    loss += FAULT * FAULTS * functional.binary_cross_entropy_with_logits(outputs[3], faults)
    return a, mean, variance, places, loss


@torch.no_grad()
def _augmented(frames: Tensor) -> tuple[Tensor, ...]:
    """The frames to draw, those to encode with some faulty ones after them, their faults, and the
    rows that have an obstacle."""
    clean = augment.other_light(augment.other_weather(augment.other_line(frames, LENGTH), LENGTH))
    count = len(clean)
    blur, tilt, cover = torch.randperm(count).split([FAULTY, FAULTY, count - 2 * FAULTY])  # type: ignore[no-untyped-call]
    cover = cover[: round(COVERED * count)]
    seen = torch.cat([clean, augment.blurred(clean[blur]), augment.askew(clean[tilt])])
    seen[count : count + BLINDED] = augment.blinded(clean[:BLINDED])
    seen[cover] = augment.with_obstacle(clean[cover])
    faults = clean.new_zeros(len(seen), FAULTS)
    faults[count : count + FAULTY, 0] = faults[count + FAULTY :, 1] = faults[cover, 2] = 1
    return clean, seen, faults, cover
