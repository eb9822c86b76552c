"""A small network for each cluster, on top of its linear dynamics: the AMJPF (Slavic, 5.2.1)."""

import numpy as np
import torch
from torch import Tensor, nn

from edge_sa.calibration.vision.optimiser import as_array, as_tensor, batch_of, optimise
from edge_sa.cython_ext import Block
from edge_sa.values import Array

HIDDEN = 16
STEPS, BATCH = 400, 512
JITTER = 0.1  # of the inputs, in standard deviations, as the sigma points spread them too


class ClusterNetworks(nn.Module):
    """They start at zero, so the linear model is kept unless they do better on held-out steps."""

    def __init__(self, clusters: int, size: int) -> None:
        super().__init__()
        self.W1 = nn.Parameter(torch.randn(clusters, HIDDEN, size) / size**0.5)
        self.b1 = nn.Parameter(0.3 * torch.randn(clusters, HIDDEN))
        self.W2 = nn.Parameter(torch.zeros(clusters, size, HIDDEN))

    def forward(self, k: Tensor, x: Tensor) -> Tensor:
        hidden = ((self.W1[k] * x[:, None]).sum(2) + self.b1[k]).relu()
        return (self.W2[k] * hidden[:, None]).sum(2)


def with_networks(
    block: Block, states: Array, labels: Array, usable: Array, unseen: Array
) -> Block:
    """The block with W1, b1 and W2. `usable` marks the states that follow another."""
    before, A, b, mean = np.roll(states, 1, 0), block.A, block.b, block.mean
    errors = states - np.einsum("tij,tj->ti", A[labels], before) - b[labels]
    usable = usable & (labels >= 0) & np.isfinite(errors).all(1)
    rows, held_out = np.flatnonzero(usable & ~unseen), np.flatnonzero(usable & unseen)
    offsets = before - mean[labels]
    spread, error = offsets[usable].std(0) + 1e-6, errors[usable].std(0) + 1e-6
    k, x, y = torch.from_numpy(labels), as_tensor(offsets / spread), as_tensor(errors / error)
    networks = ClusterNetworks(*mean.shape)

    def loss(device: torch.device) -> Tensor:
        batch = batch_of(networks, rows, held_out, BATCH)
        jitter = JITTER if networks.training else 0.0
        inputs = x[batch] + jitter * torch.randn_like(x[batch])
        found: Tensor = networks(k[batch].to(device), inputs.to(device))
        return (found - y[batch].to(device)).square().mean()

    losses = optimise("cluster networks", networks, loss, STEPS)
    left = min(row[2] for row in losses) / float(y[torch.as_tensor(held_out)].square().mean())
    W1 = as_array(networks.W1) / spread
    b1 = as_array(networks.b1) - np.einsum("khn,kn->kh", W1, mean)
    W2 = as_array(networks.W2) * error[:, None]
    return block._replace(Q=block.Q * min(left, 1.0), W1=W1, b1=b1, W2=W2)
