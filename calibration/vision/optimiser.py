"""Training a network, on a GPU if there is one."""

import copy
import logging
from collections.abc import Callable
from math import cos, inf, pi

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import AdamW, lr_scheduler
from tqdm import tqdm

from edge_sa.values import Array

LEARNING_RATE, WEIGHT_DECAY = 5e-3, 0.05
WARM_UP = 0.03  # share of the steps
CHECKS, PATIENCE = 25, 8  # of the validation loss: in all, and without a better one

Losses = list[tuple[int, float, float]]  # at each check: the step, on a batch, and on held-out data

log = logging.getLogger(__name__)


def optimise(
    name: str, network: nn.Module, loss: Callable[[torch.device], Tensor], steps: int
) -> Losses:
    """Keep the weights that validate best.

    `loss` is that of a new batch while the network is `training`, and else of held-out data.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = lr_scheduler.LambdaLR(
        optimiser, lambda n: min((n + 1) / (WARM_UP * steps), (1 + cos(pi * n / steps)) / 2)
    )
    best, best_weights, checks = inf, copy.deepcopy(network.state_dict()), 0
    losses: Losses = []
    title = f"{name} on {device}"
    with tqdm(range(1, steps + 1), title, unit="step", mininterval=1, disable=None) as progress:
        if progress.disable:  # as the output is no terminal
            log.info("training the %s, for up to %d steps", title, steps)
        for step in progress:
            optimiser.zero_grad()
            network.train()
            (batch := loss(device)).backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
            optimiser.step()
            schedule.step()
            if (steps - step) % max(steps // CHECKS, 1):
                continue
            with torch.no_grad():
                network.eval()
                held_out = float(loss(device))
                losses.append((step, float(batch), held_out))
            progress.set_postfix(validation=f"{held_out:.3f}", refresh=False)
            checks += 1
            if held_out < best:
                best, best_weights, checks = held_out, copy.deepcopy(network.state_dict()), 0
            if checks == PATIENCE:
                break
    network.load_state_dict(best_weights)
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    return losses


def batch_of(network: nn.Module, rows: Array, held_out: Array, size: int) -> Tensor:
    """So many of the `rows` at random while training, and else an even share of `held_out`."""
    if network.training:
        return torch.from_numpy(rows)[torch.randint(len(rows), (size,))]
    return torch.from_numpy(held_out[:: len(held_out) // (8 * size) + 1].copy())


def as_tensor(array: Array) -> Tensor:
    """In float32."""
    return torch.from_numpy(np.array(array, np.float32))


def as_array(tensor: Tensor) -> Array:
    """In float64."""
    return tensor.detach().double().numpy()
