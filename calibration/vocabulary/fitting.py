"""Clusters and their tables, from a table of ticks: the part that a model and a page share."""

import logging
from typing import TYPE_CHECKING

import numpy as np

from edge_sa.bundle import schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.tables import Tables
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.model import Model
from edge_sa.calibration.options import Options
from edge_sa.calibration.vocabulary.channels import ChannelData
from edge_sa.calibration.vocabulary.clustering import cluster
from edge_sa.calibration.vocabulary.motion import MotionData
from edge_sa.calibration.vocabulary.statistics import transitions
from edge_sa.errors import InputError
from edge_sa.values import Array

if TYPE_CHECKING:
    from edge_sa.calibration.vision.video import VideoLearner

RESOLUTION, CAMERA_RESOLUTION = 0.35, 0.25  # of clusters, in seconds of travel

log = logging.getLogger(__name__)


class Fitting:
    """`labels` has each tick's cluster, or -1, and `unseen` marks the frames that are held out."""

    def __init__(
        self,
        ticks: Ticks,
        manifest: Manifest,
        options: Options,
        channels: ChannelData | None,
        video: "VideoLearner | None",
        wanted: Array | None = None,
    ) -> None:
        """Cluster the `wanted` ticks, or all."""
        self._ticks, self._manifest, self._video, self.channels = ticks, manifest, video, channels
        self.rng, info = np.random.default_rng(options.seed), manifest.odometry
        self._motion = motion = MotionData(ticks, manifest) if info else None
        parts = [motion.features()] if motion else []
        if video:
            if options.clustering == "joint" or not (info and info.places):
                parts.append(video.features())
        elif channels and not motion:
            if not channels.watched:
                raise InputError("too little to learn from: no channel ever changes")
            parts.append(channels.features())
        table = np.hstack(parts)
        if wanted is not None:
            table[~wanted] = np.nan
        resolution = CAMERA_RESOLUTION if manifest.camera else RESOLUTION
        self._clusters = cluster(table, resolution, self.rng, options.clusters)
        self.labels, self.size = self._clusters.labels, self._clusters.size
        self.unseen = video.held_out if video else np.zeros(len(ticks), bool)
        seconds = ticks.dt[self.labels >= 0].sum()
        log.info("%.0f s of engaged time fall into %d clusters", seconds, self.size)

    def tables(self, labels: Array) -> dict[str, Array]:
        """All but the camera's, fitted to the ticks that are not labelled -1."""
        ticks = self._ticks
        tables = schema.CHAIN.write(
            transitions(self._clusters.nodes, labels, ticks.dt, ticks.follows)
        )
        for sensor in (self._motion, self.channels):
            tables |= sensor.tables(labels, self.size) if sensor else {}
        return tables

    def model(self, tables: Tables) -> Model:
        """A model without limits, with these tables too. This trains the camera's networks."""
        model = Model(self._manifest, {**tables, **self.tables(self.labels)})
        info = self._manifest.odometry
        states = self._motion.states if self._motion and info and info.places else None
        return self._video.fit(model, self._clusters, states) if self._video else model
