"""The tables that define a switching filter. The first axis of a block's table is the cluster."""

from math import inf
from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]


class Transitions(NamedTuple):
    """How clusters follow one another.

    `rates[g, i, j]` is the rate per second of moving from cluster i to j, after between g and
    g + 1 times `bin_s[i]` seconds in i; the last bin has no end. `prior` weighs restarts.
    """

    rates: Array
    bin_s: Array
    prior: Array


class Block(NamedTuple):
    """One linear Gaussian model for each cluster.

    Over `tick_s` seconds, x' = A x + b + noise(Q); a fraction h of that uses I + h (A - I), h b
    and h Q. The observation is y = C x + d + noise(diag R), and without C it is the first values
    of x. A particle that starts in a cluster takes its `mean` and `cov`.

    With W1, each cluster adds a small network, W2 relu(W1 x + b1), to x', and the prediction is
    unscented (Slavic 5.5).

    A block with a `source` is observed through that earlier block's updated state: D x + E is
    added to its `y` (Slavic 8.4). The predictive likelihood is Student's with `dof` degrees of
    freedom, and counts to the power of `weight`. Without `signals`, only the mean is reported.
    """

    A: Array
    b: Array
    Q: Array
    R: Array
    mean: Array
    cov: Array
    C: Array | None = None
    d: Array | None = None
    D: Array | None = None
    E: Array | None = None
    W1: Array | None = None
    b1: Array | None = None
    W2: Array | None = None
    source: int | None = None
    tick_s: float = 1.0
    dof: float = inf
    weight: float = 1.0
    signals: bool = True
