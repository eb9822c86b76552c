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


class RouteNodes(NamedTuple):
    """The columns of a route's nodes, each a short piece that is passed in one direction.

    Lengths are in metres and angles in radians. Where there is a range, its sigma counts from its
    ends.
    """

    x: Array
    y: Array
    way_x: Array  # the direction of travel, of length 1
    way_y: Array
    bend: Array  # of that direction for each metre, to the left
    line: Array  # standard deviation across the route
    course: Array  # and of the direction
    turn: Array  # the measured rate of turn over the speed, which lags `bend`
    turn_sigma: Array  # rad/s
    slowest: Array
    fastest: Array
    speed_sigma: Array
    wait_s: Array  # the longest that is usual
    lowest: Array
    highest: Array
    height_sigma: Array
    facing_x: Array
    facing_y: Array
    facing_sigma: Array


class Drift(NamedTuple):
    """How the odometry's coordinates move against the route's, as standard deviations.

    Fixed ones have an offset, which changes over `offset_s`. Relative ones drift with each spacing
    travelled, and their heading also by `slip` times the root of the angle turned.
    """

    line_m: float  # what is left across the route, at a typical place
    offset_m: float
    offset_s: float
    along_m: float
    across_m: float
    heading_rad: float
    slip: float
    relative: bool = False
    glitch_m: float = 0.0  # up to which jumps are common, and may fade without a jump back


class RouteFit(NamedTuple):
    """Means over the particles, and then four figures of the likeliest. Residuals are sigmas."""

    glitch: float  # the probability that the odometry is not to be trusted
    glitch_s: float  # for how long that has been so; a small glitch's seconds count less
    glitch_m: float  # by how much
    against: float  # the probability of going against the graph
    free: float  # and of being off it
    off_route: float
    order: float  # the distance from the branch that was due
    too_slow: float
    too_fast: float
    wait: float  # times the longest that is usual
    turn: float
    course: float
    facing: float
    node: int  # -1 while it is not placed
    way: complex  # that is expected
    distance_m: float  # from the route
    offset: complex  # that takes fixed coordinates to the route's, as they drift
