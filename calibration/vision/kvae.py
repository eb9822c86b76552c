"""The cluster-guided Kalman VAE (Slavic, sections 7.2.4 and 8.2.2).

A VAE maps a frame to a latent a. A smaller state z moves by A and B and is seen through C, each
mixed from the clusters' own by the probabilities alpha. D and E map z to the odometry.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_sa.perception.encoder import LEAST_CONTRAST

LATENT, STATE, HIDDEN = 32, 8, 96
FAULTS = 3  # blurred, askew, obstacle
BLACK = 16.0  # grey levels added before the logarithm, so that noise in shadows stays small

NEAR = 2.0  # between clusters' centres, in seconds of usual change
DROPOUT = 0.1


def even_light(frames: Tensor) -> tuple[Tensor, Tensor]:
    """Remove each frame's exposure, colour cast and contrast; return it, and that contrast."""
    centred = (frames + BLACK).log_()
    centred -= centred.mean((2, 3), keepdim=True)
    contrast = (centred * centred).mean((1, 2, 3), keepdim=True).sqrt() + LEAST_CONTRAST
    return centred.div_(contrast), contrast.flatten(1)


def layer(inputs: int, outputs: int, stride: int, side: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class FrameEncoder(nn.Module):
    """It ends in the outputs of a `Percept`. `guide` sizes `places` and sets `centres`."""

    def __init__(self) -> None:
        super().__init__()
        self.centres: Tensor = nn.Buffer(torch.zeros(1, 1))
        self.trunk = nn.Sequential(
            layer(3, 16, 2), layer(16, 32, 2), layer(32, 48, 2), layer(48, 48, 1)
        )
        self.landmarks = nn.Sequential(
            layer(48, HIDDEN, 1, side=1),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.BatchNorm1d(HIDDEN),
        )
        self.layout = nn.Sequential(
            layer(48, 48, 2),
            nn.Flatten(),
            nn.Dropout(DROPOUT),
            nn.Linear(48 * 2 * 4, HIDDEN, bias=False),
            nn.BatchNorm1d(HIDDEN),
            nn.ReLU(inplace=True),
        )
        self.latent = nn.Linear(HIDDEN, LATENT)
        self.variance = nn.Linear(HIDDEN, LATENT)
        self.faults = nn.Linear(2 * HIDDEN, FAULTS)
        self.places = nn.Linear(2 * HIDDEN, 1)
        nn.init.constant_(self.variance.bias, -3)

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        even, contrast = even_light(frames)
        mean, variance, places, faults = self.heads(even)
        # Confidence is the probability that lies around the likeliest cluster.
        centres = self.centres.T  # a broadcast along the short axis would be slow
        offsets = centres - centres.index_select(1, places.argmax(1))
        near = (offsets * offsets).sum(0) < NEAR**2
        confidence = (places.softmax(1) * near).sum(1, keepdim=True)
        condition = torch.cat([confidence, faults.sigmoid(), contrast.log()], 1)
        return mean, variance, places, condition, functional.avg_pool2d(even, 2)

    def heads(self, seen: Tensor) -> tuple[Tensor, ...]:
        """The latent's mean and variance, and the log odds of each cluster and each fault."""
        features = self.trunk(seen)
        hidden = self.layout(features)
        # Landmarks count wherever they are in the frame, as they do under another heading.
        both = torch.cat([hidden, self.landmarks(features)], 1)
        variance = torch.sigmoid(self.variance(hidden)) + 1e-4
        return self.latent(hidden), variance, self.places(both), self.faults(both)


class FrameDecoder(nn.Module):
    """Draws a small picture from each latent, and returns its mean square error."""

    def __init__(self) -> None:
        super().__init__()
        self.draw = nn.Sequential(
            nn.Linear(LATENT, 16 * 4 * 8),
            nn.ReLU(inplace=True),
            nn.Unflatten(1, (16, 4, 8)),
            nn.Conv2d(16, 48, 3, 1, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(48, 3 * 4 * 4, 1),
            nn.PixelShuffle(4),
        )

    def forward(self, latents: Tensor, picture: Tensor) -> Tensor:
        error: Tensor = self.draw(latents) - picture
        return (error * error).mean((1, 2, 3))


class Filtered(NamedTuple):
    """A Kalman filter's results, for each sequence and frame."""

    z: Tensor
    innovation: Tensor  # of a
    surprise: Tensor  # negative log likelihood of a


class Dynamics(nn.Module):
    """Each cluster's matrices are shared ones plus its own changes, which weight decay shrinks."""

    def __init__(self, clusters: int, odometry: int) -> None:
        super().__init__()
        self.shared_A = nn.Parameter(0.95 * torch.eye(STATE))
        self.shared_C = nn.Parameter(0.2 * torch.randn(LATENT, STATE))
        self.log_Q = nn.Parameter(torch.full((STATE,), -2.0))
        self.log_R = nn.Parameter(torch.full((LATENT,), -1.0))
        self.own_A = nn.Parameter(torch.zeros(clusters, STATE, STATE))
        self.own_C = nn.Parameter(torch.zeros(clusters, LATENT, STATE))
        self.B = nn.Parameter(torch.zeros(clusters, STATE))
        self.D = nn.Parameter(torch.zeros(clusters, odometry, STATE))
        self.E = nn.Parameter(torch.zeros(clusters, odometry))

    @property
    def A(self) -> Tensor:
        return self.shared_A + self.own_A

    @property
    def C(self) -> Tensor:
        return self.shared_C + self.own_C

    def forward(self, a: Tensor, alpha: Tensor, ticks: Tensor) -> Filtered:
        """Filter sequences of latents, each frame so many `ticks` after the one before.

        The likelihood is exact, so the lower bound needs no smoothing pass. The update is in
        information form, as z is smaller than a.
        """
        eye = torch.eye(STATE, device=a.device)
        h = ticks[..., None, None]
        A = eye + h * (torch.tensordot(alpha, self.A, 1) - eye)
        B, Q = h * (alpha @ self.B)[..., None], h * torch.diag(self.log_Q.exp())
        C, precision = torch.tensordot(alpha, self.C, 1), (-self.log_R).exp()[:, None]
        weighted = (C * precision).mT
        J = weighted @ C
        z, P = a.new_zeros(len(a), STATE, 1), eye.expand(len(a), -1, -1) * 4
        results = []
        for t in range(a.shape[1]):
            if t:
                z, P = A[:, t] @ z + B[:, t], A[:, t] @ P @ A[:, t].mT + Q[:, t]
            v = a[:, t, :, None] - C[:, t] @ z
            pull, growth = weighted[:, t] @ v, eye + P @ J[:, t]
            P = torch.linalg.solve(growth, P)
            step = P @ pull
            distance = (v * v * precision).sum((1, 2)) - (pull * step).sum((1, 2))
            z = z + step
            surprise = (distance + torch.logdet(growth) + self.log_R.sum()) / 2
            results.append((z[..., 0], v[..., 0], surprise))
        return Filtered(*(torch.stack(values, 1) for values in zip(*results, strict=True)))

    def odometry(self, z: Tensor) -> Tensor:
        """D z + E for every cluster: the odometry's offset from that cluster's mean."""
        return torch.einsum("kos,...s->...ko", self.D, z) + self.E


class KalmanVAE(nn.Module):
    """A plain VAE until `guide` gives it clusters."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.decoder = FrameEncoder(), FrameDecoder()
        self.dynamics: Dynamics | None = None

    def guide(self, centres: Tensor, odometry: int) -> Dynamics:
        """Add the linear part, and a head that tells the clusters apart."""
        self.encoder.places = nn.Linear(self.encoder.places.in_features, len(centres))
        self.encoder.centres = centres
        self.dynamics = Dynamics(len(centres), odometry)
        return self.dynamics
