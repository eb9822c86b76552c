"""The words for actions, what each does, and where the demonstrations went (Alemaw, 8.2)."""

import numpy as np

from edge_sa.bundle import schema
from edge_sa.bundle.manifest import Manifest, OdometryInfo
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.features.learner import Learned, TrainingData, learns, plain_words
from edge_sa.calibration.vocabulary.statistics import moments
from edge_sa.detectors.advice import ACTION, ActionTables, Adviser
from edge_sa.detectors.goals import HORIZON_S, REACH, Goals
from edge_sa.errors import InputError
from edge_sa.estimation.channels import RADIANS, channel_names
from edge_sa.estimation.odometry import MOVING
from edge_sa.values import Array

RESOLUTION = 0.08  # of words, in standard deviations
LEAD_S = 0.2  # an action is learned from this long after the tick, as it takes effect that late
LONGEST_LAG_S = 1.5  # from an action to the motion that it gives
UNSEEN = 0.5  # ticks' worth of every other action in each cluster
VIDEO_RIDGE = 200.0  # ticks' worth of no dependence on the video
GOAL_TRAVEL, GOAL_DIRECTION = 0.4, 0.5  # ticks count towards a cluster's goal within these
LEAD_RESOLUTION, SPEED_RESOLUTION = 0.15, 0.1  # of a neighbour, in seconds of travel


def action_columns(manifest: Manifest) -> list[int]:
    """Where each action's channel lies in a row of all channels."""
    names = channel_names(manifest.groups)
    for action in manifest.actions:
        if action not in names:
            raise InputError(
                f"--actions: there is no channel {action}; name some of {' '.join(names)}"
            )
    return [names.index(action) for action in manifest.actions]


@learns(Adviser)
def learn_advice(training: TrainingData) -> Learned:
    """The words are in the channels' own units."""
    manifest, ticks = training.model.manifest, training.ticks
    units = [RADIANS.get(name[-4:], 1.0) for name in manifest.actions]
    taken = ticks.channels[:, action_columns(manifest)] / units
    actions = ticks.later(taken, LEAD_S)
    spread = np.nanstd(actions, 0) + 1e-9
    _, words = plain_words("the actions", actions, RESOLUTION * spread, training.rng)
    mean, known = moments(actions, words, words.max() + 1)[0], (words >= 0) & (training.labels >= 0)
    counts = np.zeros((training.size, len(mean)))
    np.add.at(counts, (training.labels[known], words[known]), 1)
    counts += UNSEEN * counts.sum(0) / counts.sum() + 1e-3
    span = np.array([np.nanmin(taken, 0), np.nanmax(taken, 0)])
    tables = ActionTables(mean, spread, span, counts / counts.sum(1, keepdims=True))
    if manifest.camera:
        view, G, L = _video_model(training, actions - mean[words], words)
        tables = tables._replace(view=view, G=G, L=L)
    if (info := manifest.odometry) and info.places:
        tables = tables._replace(outcome=_outcomes(ticks, info, ticks.later(words, -LEAD_S, -1)))
        tables = _with_goals(tables, training, info)
    return Learned(ACTION.write(tables))


def _video_model(
    training: TrainingData, residuals: Array, words: Array
) -> tuple[schema.DiagonalGaussians, Array, Array]:
    """Each word's Gaussian over the latent, and G and L, which map the latent to its action."""
    seen = np.flatnonzero([percept is not None for percept in training.percepts] & (words >= 0))
    latents = np.array([p.latent for row in seen if (p := training.percepts[row])])
    size = words.max() + 1
    mean, cov = moments(latents, words[seen], size)
    variance = np.einsum("kii->ki", cov)
    G = np.zeros((size, residuals.shape[1], latents.shape[1]))
    for word in range(size):
        rows = words[seen] == word
        X = latents[rows] - mean[word]
        gram = X.T @ X + VIDEO_RIDGE * np.diag(variance.mean(0) + 1e-6)
        G[word] = np.linalg.solve(gram, X.T @ residuals[seen[rows]]).T
    view = schema.DiagonalGaussians(mean, (variance + variance.mean(0)) / 2 + 1e-6)
    return view, G, -np.einsum("kan,kn->ka", G, mean)


def _outcomes(ticks: Ticks, info: OdometryInfo, words: Array) -> Array:
    """The speed and the curvature that each word leads to, each after the lag that fits best."""
    speed, turn = ticks.table("pace", 2).T
    columns = []
    for values in (speed, turn / np.maximum(speed, MOVING * info.speed)):
        lags = np.linspace(0, LONGEST_LAG_S, 16)
        fits = [moments(ticks.later(values[:, None], s), words, words.max() + 1) for s in lags]
        columns.append(min(fits, key=lambda fit: fit[1].mean())[0])
    return np.hstack(columns)


def _with_goals(tables: ActionTables, training: TrainingData, info: OdometryInfo) -> ActionTables:
    """Add the table of `Goals`, from times without a neighbour near, and how one bends them."""
    ticks = training.ticks
    place = ticks.table("place", 2, False)
    position, direction = place[:, :2] @ [1, 1j], place[:, 2:4] @ [1, 1j]
    goal, speed = ticks.later(position, HORIZON_S), ticks.later(place[:, 4], HORIZON_S / 2)
    known, weight = np.isfinite(goal + position + speed), np.ones(len(ticks))
    if ticks.neighbour is not None:
        weight[np.hypot(*ticks.neighbour[:, :2].T) < REACH * info.speed] = 0.01
    mean, rows = schema.PLACE.read(training.model.tables).mean, []
    middles, ways = mean[:, :2] @ [1, 1j], mean[:, info.axes :][:, :2] @ [1, 1j]
    for middle, way in zip(middles, ways, strict=True):
        offset = (position[known] - middle) * way.conjugate()
        # Other lines past the same place count too, so that the goal is the usual one.
        distance = np.hypot(offset.real, offset.imag / 4) / (GOAL_TRAVEL * info.speed)
        distance = distance**2 + abs((direction[known] - way) / GOAL_DIRECTION) ** 2
        shares = weight[known] * np.exp((distance.min() - distance) / 2)
        X = np.c_[np.ones(len(offset)), offset.real]
        gram = X.T * shares @ X + np.diag([0, 1e-3 * shares.sum()])
        fit = np.linalg.solve(gram, X.T * shares @ goal[known])
        rows.append([middle, way, *fit, np.average(speed[known], weights=shares)])
    table = np.array(rows).view(float)
    if ticks.neighbour is None:
        return tables._replace(goal=table)
    goals, passing = Goals(table, info.speed), np.full((len(ticks), 4), np.nan)
    for row in np.flatnonzero(known & (weight < 1)):
        motion, (offset, velocity) = ticks.motions[row], ticks.neighbour[row].view(complex)
        assert motion
        own, facing = motion.position, motion.facing
        usual, way, usual_speed = goals.at(own, facing)
        other = own + facing * offset, facing * np.exp(1j * np.angle(velocity))
        lead, pace = goals.lead(own, facing, *other), abs(velocity) / max(goals.at(*other)[2], 1e-3)
        left = ((goal[row] - usual) * way.conjugate()).imag
        passing[row] = lead, pace * info.speed, left, speed[row] - usual_speed
    scale = np.multiply([LEAD_RESOLUTION, SPEED_RESOLUTION], info.speed)
    vocabulary, words = plain_words("a neighbour's motion", passing[:, :2], scale, training.rng)
    aside = moments(passing[:, 2:], words, words.max() + 1)[0]
    return tables._replace(goal=table, passing=vocabulary, aside=aside)
