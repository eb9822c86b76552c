"""The interface that every build of the kernels has.

Inputs and results are arrays that a kernel owns: write into them and read from them in place. A
constructor raises ValueError for a table of the wrong shape or with an impossible value.
"""

from collections.abc import Sequence

from .specs import Array, Block, Drift, RouteFit, Transitions

class Stateful:
    """A kernel that remembers. What one build saves, any build can load into a kernel that was
    made from the same tables. `load` raises ValueError for what it could not safely go on from.
    """

    def save(self) -> list[Array]: ...
    def load(self, saved: Sequence[Array]) -> None: ...

class BlockFilter:
    """Its filter saves and loads it."""

    y: Array  # the next observation; a value that is not finite is missing
    noise: Array  # its variance, added to the cluster's R
    mean: Array  # of the updated state, over all particles
    variance: Array
    # The rest is averaged over the predicted particles, and is NaN where it has no observation.
    predicted: Array  # the expected observation
    innovation: float  # squared Mahalanobis distance for each observed value
    observation_error: float  # mean square
    state_error: float  # mean square of the update
    db1: float  # prediction against observation; only when the whole state is observed directly
    db2: float  # prediction against cluster
    def gaussian(self, hypothesis: int) -> tuple[Array, Array]: ...

class SwitchingFilter(Stateful):
    blocks: tuple[BlockFilter, ...]
    evidence: Array  # log likelihood of each cluster, for an informed step
    prior: Array  # of each cluster for a restart; a sum below 1 makes newcomers weigh less
    draws: Array  # the last step's uniform draws: one for each particle, and one to resample
    particles: int
    resample_below: float  # share of effective particles
    effective_share: float
    resampled: bool
    klda: float
    surprise: float  # log of how much better the best cluster fits the evidence than the particles
    def __init__(
        self,
        chain: Transitions,
        blocks: Sequence[Block],
        particles: int,
        seed: int = 0,
        resample_below: float = 0.6,
        share: bool = True,
    ) -> None: ...
    def step(self, dt: float, informed: bool = False) -> None: ...
    def restart(self, share: float = 1) -> None: ...
    def use(self, particles: int) -> None: ...
    def cluster_weights(self) -> Array: ...
    def hypotheses(self) -> list[tuple[int, int, float, int, float]]: ...

class RouteGraph:
    """`nodes` has the columns of `RouteNodes`, and `edges` rows of start, end and passes."""

    size: int
    spacing: float
    def __init__(self, nodes: Array, edges: Array, spacing: float) -> None: ...

class RouteFilter(Stateful):
    """Particles on a route's graph. On an empty one they only tell whether to trust the odometry.

    A jump of `jump_m` is a glitch however noisy the position is, and a glitch is taken for true
    after `patience_s`. A filter that is `searching` tries every node and both directions,
    against the hypothesis that the vehicle is on none.
    """

    placed: bool  # on the graph, which relative odometry is not at first
    lost: float  # log probability of that hypothesis
    def __init__(
        self,
        graph: RouteGraph,
        drift: Drift,
        jump_m: float,
        patience_s: float,
        searching: bool = False,
    ) -> None: ...
    def step(
        self,
        dt: float,
        position: complex,
        height: float,
        speed: float,
        jump: complex,
        jump_up: float,
        variance: float,
        seen: complex,
        gap: bool,
    ) -> bool:
        """`jump` is the part of the move that the velocity does not explain, `variance` adds to
        the position's, and `seen` is NaN or a camera's position. After a `gap` the vehicle may be
        at any node near the position. Return whether the particles were weighed."""
    def fit(
        self, direction: complex, lag_m: float, turn: float, facing: complex, waited_s: float
    ) -> RouteFit:
        """How these fit the graph, with the latest step's position and speed. The direction is
        that of `lag_m` back."""
    def frame(self) -> tuple[complex, complex, float]:
        """The likeliest rotation, shift and lift that take the odometry to the graph. In fixed
        coordinates they only undo a glitch."""
    def agreement(self, radius: float) -> float:
        """The probability of being this close to the likeliest place."""
    def restart(self) -> None: ...
    def place(self, rotation: complex, shift: complex) -> None:
        """Go on from this frame."""
    def unplace(self) -> None: ...
    def adopt(self, search: RouteFilter) -> None:
        """Go on with the best particles of a search that has had the same steps."""

class ClusterScores(Stateful):
    """A feature group is (size, dof): consecutive values, given those before, as one Student's t.

    A sample that is odd in one group is therefore still placed by the others. `cov` holds a
    matrix for each cluster, or just its diagonal.
    """

    sample: Array
    scores: Array
    best_score: float
    residual: Array  # whitened, from the best cluster; each value is given those before it
    def __init__(
        self, mean: Array, cov: Array, feature_groups: Sequence[tuple[int, float]]
    ) -> None: ...
    def match(self) -> int: ...
    def mean_residual(self, particles: SwitchingFilter) -> list[float]:
        """Of the sample that was matched last, from the cluster of each of the `particles`."""

class NeuralGas:
    size: int
    @property
    def nodes(self) -> Array: ...
    def __init__(self, first_two: Array, capacity: int) -> None: ...
    def adapt(self, samples: Array) -> None: ...
    def grow(self) -> None: ...

class Shrinker:
    def __init__(self, width: int, height: int) -> None: ...
    def __call__(self, image: Array, out: Array) -> None: ...

class Edges:
    """A view is 2 x 16 x 32 bytes: the strength of each cell's upright and level edges, over that
    of the edges around it. Which side of an edge is brighter does not count, as snow turns that.
    """

    def __call__(self, planes: Array) -> Array: ...

class ViewFilter(Stateful):
    """`views` have their mean taken off and 128 added, and `lengths` are the travel from each to
    the next, or 0 at a track's end. `joins` are how many views on or back another pass was at the
    same place, or 0. `belief` has a row for going along the tracks, and one for against.

    `predict` moves it, also between joined passes, turns a share of it round, and spreads a share
    over all. `update` takes a view of length 1 without its mean. Its `scores` are in standard
    deviations over all views, and count `weight` times as log likelihoods. It returns the log of
    the expected likelihood. Of the views that have next to no belief, it scores one in `every` by
    turns, and the rest count as 0.
    """

    belief: Array
    scores: Array
    def __init__(self, views: Array, lengths: Array, joins: Array) -> None: ...
    def predict(self, travel: float, turn: float, anywhere: float) -> None: ...
    def update(self, view: Array, weight: float, every: int = 1) -> float: ...

class PatchMatcher:
    """`recorded` has rows and columns of patches for each view. A call gives each patch's least
    mean square difference from those of `views` that lie within so many cells `down` and `across`.
    """

    def __init__(self, recorded: Array, down: int, across: int) -> None: ...
    def __call__(self, patches: Array, views: Array) -> Array: ...

class ChannelMeans(Stateful):
    """`radians` converts each angle, and is 0 for other channels. A channel without a new sample
    holds its value, and is NaN after `stale_s`. Samples that are invalid or older are ignored.
    """

    values: Array
    def __init__(self, radians: Array, stale_s: Array) -> None: ...
    def clear(self) -> None: ...
    def add(self, t: float, channels: tuple[int, ...], values: tuple[float, ...]) -> None: ...
    def tick(self, t: float) -> None: ...

class ChannelRegression(Stateful):
    """A channel of `kind` 1 is an angle near `centre`, and one of kind 2 is an angle that goes all
    the way round, whose rate is used. Each is standardised by `mean` and `spread`.

    `inputs` holds five values for each channel (itself, three low-pass filters, and the size of
    the fastest), then 1. `activity` holds two (roughness and level), then 1. Channel i is
    predicted as `W[i] @ inputs` from the channels that it `needs`. Its value is the size of its
    smoothed error over `V[i] @ activity` or, if that is more, `least[i]`. After a gap, the
    divisor also holds the error of filters that have just started.
    """

    raw: Array
    inputs: Array
    values: Array
    states: Array  # generalised: each channel's standardised value and its rate
    def __init__(self, **tables: Array) -> None: ...
    def step(self, dt: float) -> None: ...
    def run(self, raw: Array, dt: Array) -> dict[str, Array]: ...

class LaneInformation(Stateful):
    """A segment is x and y of its start and of its end, and its width.

    The likelihood p of a pose is the best segment's, from Gaussians in the offset (with half the
    width for sigma) and in the heading (25 degrees, fading with the length of `direction`). The
    information is log2(9) times the mean of 1 - p over 9 samples. In the future, the velocity
    becomes `gain` times the `command` after `delay_s`, and the lane runs straight on.
    """

    bits: Array  # reactive, predictive, and the three mixed windows
    history: Array  # all that it remembers
    tracking_error: float  # metres from the middle of the nearest lane
    half_width: float  # of that lane
    opposed: bool  # whether the vehicle goes against it
    def __init__(self, segments: Array, gain: float = 1, delay_s: float = 0) -> None: ...
    def step(
        self, dt: float, position: complex, velocity: complex, direction: complex, command: complex
    ) -> None: ...

class Dictionary(Stateful):
    """An entry is a word of each vocabulary, the inner one first, and how often they met."""

    evidence: tuple[Array, ...]  # log likelihood of each vocabulary's words
    def __init__(self, entries: Array, sizes: Sequence[int]) -> None: ...
    def surprise(self) -> float:
        """Log of how much less likely the outer evidence is, given the inner, than by chance."""

class Cusum(Stateful):
    """Each value becomes u = (value - typical) / (limit - typical), from 0 to `strongest`.

    A tier is (threshold, cap, rise, fall). Its total changes each second by min(u, cap) less the
    threshold, times `rise` or `fall`, and stays between 0 and `ceiling`. A signal's evidence is
    its highest total, plus `hint` times min(u, 1) smoothed over `hint_s`, which ranks quiet ticks.
    """

    evidence: Array
    held: Array  # where it is not 0, a NaN leaves the evidence as it is; elsewhere NaN is typical
    def __init__(
        self,
        typical: Array,
        limit: Array,
        strongest: Array,
        tiers: Sequence[tuple[float, float, float, float]],
        ceiling: float,
        hint: float,
        hint_s: float,
    ) -> None: ...
    def set_limits(self, typical: Array, limit: Array) -> None: ...
    def clear(self) -> None: ...
    def add(self, values: list[float], dt: float) -> float:
        """Take in one tick, and return the highest evidence."""

    def peaks(self, values: Array, dt: float) -> Array:
        """Take in a row for each tick, and return the highest evidence that each signal reached."""
