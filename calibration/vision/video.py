"""The camera's networks and vocabulary."""

from dataclasses import replace
from math import ceil, exp

import numpy as np
import torch

from edge_sa.bundle import DECODER, ENCODER, schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.model import SUMMARY, Model, Summary
from edge_sa.calibration.vision.cluster_networks import with_networks
from edge_sa.calibration.vision.kvae import LATENT, STATE, Dynamics, KalmanVAE, even_light
from edge_sa.calibration.vision.onnx_export import to_onnx
from edge_sa.calibration.vision.optimiser import Losses, as_array, as_tensor
from edge_sa.calibration.vision.training import BATCH, LENGTH, Frames, train
from edge_sa.calibration.vocabulary.clustering import Clusters
from edge_sa.calibration.vocabulary.route import passed_again
from edge_sa.calibration.vocabulary.statistics import moments
from edge_sa.cython_ext import Block
from edge_sa.errors import InputError
from edge_sa.perception.encoder import OUTPUTS, PICTURE, THUMBNAIL, thumbnail
from edge_sa.values import Array

EPOCHS, LEAST_STEPS, MOST_STEPS = 70, 1500, 3500
PRETRAINING = 0.2  # as many steps again for the plain VAE, where clusters need its latents
HELD_OUT = 0.12  # share of the frames
STRETCH_S, LEAST_STRETCHES = 3.0, 60  # stretches are shorter where there would be fewer
GOLDEN = (5**0.5 - 1) / 2
LONGEST_STEP = 3.0  # ticks between the frames of a sequence
SOFTNESS = 4.0  # of the cluster head's targets, so that it learns what nearby passes share
COMPONENTS = 8  # of the latent, for clustering
CHUNK = 16  # frames filtered in a row, for the clusters' statistics

# The position block of the camera-only filter, in seconds of travel.
LOCATOR_MEMORY_S = 0.7  # its velocity settles on the cluster's over this long
POSITION_WANDER, VELOCITY_WANDER = 0.4, 0.5  # in one second
LOCATOR_FLOOR = 0.1


class VideoLearner:
    """`held_out` marks the ticks whose frames the network never trains on, and
    `other_passes` says whether those stand for a new run, or are much like their neighbours."""

    def __init__(self, ticks: Ticks, manifest: Manifest, steps: int | None, seed: int) -> None:
        torch.manual_seed(seed)
        self._ticks, self._manifest = ticks, manifest
        self._losses: Losses = []
        self._rows = rows = ticks.framed(round(STRETCH_S / manifest.tick_s))
        gaps = np.diff(ticks.t[rows], prepend=-np.inf) / manifest.tick_s
        self._joined = (gaps < LONGEST_STEP) & (np.diff(ticks.run[rows], prepend=-1) == 0)
        frames = [thumbnail(frame) for row in rows if (frame := ticks.frames[row]) is not None]
        pixels = torch.from_numpy(np.array(frames))
        self._network = KalmanVAE()
        self._frames = Frames(pixels, as_tensor(np.where(self._joined, gaps, 1)))
        self._unseen, self.other_passes = _hold_out(ticks, rows, manifest, seed)
        self.held_out = np.zeros(len(ticks), bool)
        self.held_out[rows[self._unseen]] = True
        epochs = EPOCHS * len(rows) // (BATCH * LENGTH)
        self._steps = steps or min(max(epochs, LEAST_STEPS), MOST_STEPS)

    def features(self) -> Array:
        """Train a plain VAE, and return rows to cluster: one unit is a second's usual change."""
        self._train(np.ones(len(self._rows), bool), max(round(PRETRAINING * self._steps), 1))
        latents = self._encode()
        latents = latents - latents.mean(0)
        latents = latents @ np.linalg.eigh(latents.T @ latents)[1][:, -COMPONENTS:]
        lag = max(round(1 / self._manifest.tick_s), 1)
        change = np.quantile(np.linalg.norm(latents[lag:] - latents[:-lag], axis=1), 0.6)
        features = np.full((len(self._ticks), COMPONENTS), np.nan)
        features[self._rows] = latents / max(change, 1e-6)
        return features

    def fit(self, model: Model, clusters: Clusters, states: Array | None) -> Model:
        """Train under the clusters' guidance, and add the networks and their tables to `model`."""
        frames, labels = self._frames, clusters.labels[self._rows]
        frames.alpha = as_tensor(np.nan_to_num(clusters.probabilities(self._rows)))
        frames.places = as_tensor(np.nan_to_num(clusters.probabilities(self._rows, SOFTNESS)))
        speed = self._manifest.odometry.speed if self._manifest.odometry else 1.0
        centres = as_tensor(clusters.nodes)
        if states is not None:
            frames.odometry = as_tensor(np.nan_to_num(states[self._rows]) / speed)
            frames.centres = as_tensor(schema.MOTION.read(model.tables).mean / speed)
            centres = frames.centres[:, :2].clone()
        dynamics = self._network.guide(centres, 0 if states is None else states.shape[1])
        self._train(labels >= 0, self._steps)
        tables, z = self._tables(dynamics, labels, speed)
        if "networks" in self._manifest.features:
            usable = self._ticks.regular(self._manifest.tick_s)[self._rows] & self._settled()
            block = with_networks(schema.VIDEO.read(tables), z, labels, usable, self._unseen)
            tables |= schema.VIDEO.write(block)
        tables |= SUMMARY.write(Summary(losses=np.array(self._losses)))
        weights = {name: value.numpy() for name, value in self._network.state_dict().items()}
        tables = {**model.tables, **tables}
        return replace(model, tables=tables, networks=self._networks(), weights=weights)

    def _networks(self) -> dict[str, bytes]:
        encoder, decoder = self._network.encoder, self._network.decoder
        inputs = {"latents": (2, LATENT), "picture": (1, *PICTURE)}
        encoding = to_onnx(encoder, {"frame": (1, *THUMBNAIL)}, OUTPUTS)
        return {ENCODER: encoding, DECODER: to_onnx(decoder, inputs, ["errors"])}

    def _train(self, usable: Array, steps: int) -> None:
        windows = np.lib.stride_tricks.sliding_window_view
        unbroken = windows(self._joined, LENGTH)[:, 1:].all(1)
        starts, held_out = (
            torch.from_numpy(np.flatnonzero(unbroken & windows(usable & part, LENGTH).all(1)))
            for part in (~self._unseen, self._unseen)
        )
        if not (len(starts) and len(held_out)):
            raise InputError("too little to learn from: the video and the odometry barely overlap")
        self._losses = train(self._network, self._frames, starts, held_out, steps)

    @torch.no_grad()
    def _encode(self) -> Array:
        batches = self._frames.pixels.split(512)  # type: ignore[no-untyped-call]
        seen = (even_light(batch.float())[0] for batch in batches)
        return as_array(torch.cat([self._network.encoder.heads(batch)[0] for batch in seen]))

    def _settled(self) -> Array:
        """Whether each frame is filtered after another."""
        return np.asarray(self._joined & (np.arange(len(self._rows)) % CHUNK > 0))

    @torch.no_grad()
    def _tables(
        self, dynamics: Dynamics, labels: Array, speed: float
    ) -> tuple[dict[str, Array], Array]:
        """The trained matrices, with noise from held-out frames; and each frame's state."""
        frames, size, count, a = self._frames, len(dynamics.B), len(labels), self._encode()
        rows = torch.arange(count + -count % CHUNK).clamp(max=count - 1).view(-1, CHUNK)
        hard = as_tensor(np.eye(size)[labels])
        filtered = dynamics(as_tensor(a)[rows], hard[rows], frames.ticks[rows])
        z, innovation = (as_array(values.flatten(0, 1)[:count]) for values in filtered[:2])
        mean, cov = moments(z, labels, size)
        latent_mean, latent_cov = moments(a, labels, size)
        unseen = self._unseen & (labels >= 0)
        settled = unseen & self._settled()
        block = Block(
            A=as_array(dynamics.A),
            b=as_array(dynamics.B),
            Q=np.tile(np.diag(as_array(dynamics.log_Q.exp())), (size, 1, 1)),
            C=as_array(dynamics.C),
            R=np.tile(np.mean(innovation[settled] ** 2, 0), (size, 1)),
            mean=mean,
            cov=cov + 1e-3 * np.eye(STATE),
        )
        variance = np.einsum("kii->ki", latent_cov)
        latents = schema.DiagonalGaussians(latent_mean, (variance + variance.mean(0)) / 2 + 1e-6)
        tables = schema.VIDEO.write(block) | schema.LATENT.write(latents)
        if frames.odometry is not None and frames.centres is not None:
            D, E = as_array(dynamics.D), as_array(dynamics.E + frames.centres)
            k = labels[unseen]
            located = np.einsum("nos,ns->no", D[k], z[unseen]) + E[k]
            errors = located - as_array(frames.odometry)[unseen]
            R = np.tile(np.quantile(errors**2, 0.68, 0) + LOCATOR_FLOOR**2, (size, 1))
            moves = self._locator_dynamics(as_array(frames.centres) * speed, speed)
            locator = schema.LocatorModel(*moves, R * speed**2, D * speed, E * speed)
            tables |= schema.LOCATOR.write(locator)
        return tables, z

    def _locator_dynamics(self, centres: Array, speed: float) -> tuple[Array, Array, Array]:
        """Unobserved, the position moves at about its cluster's mean velocity."""
        tick_s, (size, width) = self._manifest.tick_s, centres.shape
        keep, axes = exp(-tick_s / LOCATOR_MEMORY_S), width // 2
        A = np.kron([[1, tick_s], [0, keep]], np.eye(axes))
        Q = np.diag(np.repeat([POSITION_WANDER, VELOCITY_WANDER], axes) ** 2) * speed**2 * tick_s
        b = centres * np.repeat([0, 1 - keep], axes)
        return np.tile(A, (size, 1, 1)), b, np.tile(Q, (size, 1, 1))


def _hold_out(ticks: Ticks, rows: Array, manifest: Manifest, seed: int) -> tuple[Array, bool]:
    """Long stretches of frames where another pass covers the place, as they show what a new run
    will be like. Without enough of those, stretches so short that no place is left unlearned."""
    again = np.ones(len(rows), bool)
    if manifest.odometry and manifest.odometry.places:
        again = passed_again(ticks, manifest.odometry)[rows]
    length = min(round(STRETCH_S / manifest.tick_s), len(rows) // LEAST_STRETCHES)
    if again.mean() < 2 * HELD_OUT:
        again[:], length = True, 0
    stretch = np.arange(len(rows)) // max(length, LENGTH + 1)
    preference = (np.arange(stretch[-1] + 1) + 7 * seed) * GOLDEN % 1  # spreads them evenly
    preference += np.bincount(stretch, again) / np.bincount(stretch) > 0.8
    return np.isin(stretch, np.argsort(-preference)[: ceil(HELD_OUT * len(preference))]), length > 0
