import threading
import time
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from edge_sa.errors import InputError
from edge_sa.monitor import Monitor
from edge_sa.perception.encoder import Percept
from edge_sa.runtime.budget import Budget
from edge_sa.runtime.live import LiveTicks
from edge_sa.runtime.loop import recorded_ticks
from edge_sa.values import Frame, Odometry


def test_ticks_follow_frames_and_go_on_without_them():
    stream = [Odometry(step / 20, 0, 0) for step in range(21)]
    stream += [Frame(t, None) for t in (0.03, 0.16, 0.88)]
    ticks = list(recorded_ticks(sorted(stream, key=lambda sample: sample.t), 0.1))
    assert [t for t, _ in ticks] == [0, 0.03, 0.16, 0.32, 0.42, 0.52, 0.62, 0.72, 0.82, 0.88, 1.04]
    assert sum(len(samples) for _, samples in ticks) == len(stream)
    assert all(sample.t <= t for t, samples in ticks for sample in samples)


def test_a_year_of_silence_is_skipped():
    ticks = list(recorded_ticks([Odometry(0, 0, 0), Odometry(3e7, 0, 0)], 0.1))
    assert len(ticks) < 110
    assert ticks[-1] == (3e7, [Odometry(3e7, 0, 0)])


class StagedCamera:
    """Gives one frame, and then hangs."""

    ended = False

    def __init__(self, shape):
        self.frames, self.release = [Frame(0.0, np.zeros(shape, np.uint8))], threading.Event()

    def read(self):
        return self.frames.pop() if self.frames else self.release.wait() and None

    def close(self):
        self.ended = True


def test_a_hung_camera_does_not_stop_the_ticks(camera_bundle):
    camera = StagedCamera((96, 128, 3))
    live = LiveTicks(Monitor(camera_bundle), camera, Budget(1))
    ticks = live.ticks(None)
    assert isinstance(next(samples for _, samples in ticks if samples)[0], Percept)
    assert [samples for _, samples in islice(ticks, 3)] == [[], [], []]
    live.stop()
    camera.release.set()
    assert list(ticks) == []


def test_a_stop_waits_neither_for_a_slow_tick_nor_for_a_hung_camera(camera_bundle):
    slow = replace(camera_bundle, manifest=replace(camera_bundle.manifest, tick_s=30.0))
    camera = StagedCamera((96, 128, 3))
    live = LiveTicks(Monitor(slow), camera, Budget(1))
    threading.Timer(0.1, live.stop).start()
    start = time.monotonic()
    assert 0 < len(list(live.ticks(None))) < 3
    assert time.monotonic() - start < 3
    camera.release.set()


def test_the_service_outlasts_a_camera_of_another_shape(camera_bundle, caplog):
    camera = StagedCamera((90, 160, 3))
    live = LiveTicks(Monitor(camera_bundle), camera, Budget(1), persist=True)
    assert [samples for _, samples in islice(live.ticks(None), 4)] == [[]] * 4
    live.stop()
    camera.release.set()
    assert "160x90 differ in shape" in caplog.text


def test_a_camera_of_another_shape_is_refused(camera_bundle):
    live = LiveTicks(Monitor(camera_bundle), StagedCamera((90, 160, 3)), Budget(1))
    with pytest.raises(InputError, match="160x90 differ in shape from the learned 128x96"):
        list(live.ticks(None))
