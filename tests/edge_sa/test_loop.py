import threading
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from edge_sa.errors import InputError
from edge_sa.firmware_bridge import LinkSettings, open_link
from edge_sa.firmware_bridge.controller import Controller
from edge_sa.monitor import Monitor
from edge_sa.perception.encoder import Percept
from edge_sa.runtime import live as live_module
from edge_sa.runtime.budget import Budget
from edge_sa.runtime.live import LiveTicks
from edge_sa.runtime.loop import recorded_ticks, watch
from edge_sa.values import Frame, Odometry, Shed
from tests.firmware_bridge.support import PATIENCE_S, Clock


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


@pytest.mark.realtime
def test_a_hung_camera_does_not_stop_the_ticks(camera_bundle):
    camera = StagedCamera((96, 128, 3))
    live = LiveTicks(Monitor(camera_bundle), camera, Budget(1))
    ticks = live.ticks(None)
    assert isinstance(next(samples for _, samples in ticks if samples)[0], Percept)
    assert [samples for _, samples in islice(ticks, 3)] == [[], [], []]
    live.stop()
    camera.release.set()
    assert list(ticks) == []


@pytest.mark.realtime
def test_a_stop_waits_neither_for_a_slow_tick_nor_for_a_hung_camera(camera_bundle):
    slow = replace(camera_bundle, manifest=replace(camera_bundle.manifest, tick_s=30.0))
    camera = StagedCamera((96, 128, 3))
    live = LiveTicks(Monitor(slow), camera, Budget(1))
    threading.Timer(0.1, live.stop).start()
    start = time.monotonic()
    assert 0 < len(list(live.ticks(None))) < 3
    assert time.monotonic() - start < 3
    camera.release.set()


@pytest.mark.realtime
def test_the_service_outlasts_a_camera_of_another_shape(camera_bundle, caplog):
    camera = StagedCamera((90, 160, 3))
    live = LiveTicks(Monitor(camera_bundle), camera, Budget(1), persist=True)
    assert [samples for _, samples in islice(live.ticks(None), 4)] == [[]] * 4
    live.stop()
    camera.release.set()
    assert "160x90 differ in shape" in caplog.text


@pytest.mark.realtime
def test_a_camera_with_a_long_and_steady_delay_sheds_nothing(camera_bundle):
    class LateCamera(StagedCamera):
        def read(self):
            time.sleep(0.05)
            return Frame(time.monotonic() - 3, self.frames[0].image)

    monitor, budget = Monitor(camera_bundle), Budget(2)
    live = LiveTicks(monitor, LateCamera((96, 128, 3)), budget)
    ticks = (tick for tick in live.ticks(None) if tick[1])
    levels = {budget.shed for _ in islice(watch(monitor, ticks, budget), 75)}
    live.stop()
    assert budget.missed > 2
    assert levels == {Shed.NOTHING}


@pytest.mark.realtime
def test_a_camera_that_fails_and_will_not_close_ends_the_ticks(camera_bundle):
    camera = SimpleNamespace(ended=False, read=lambda: 1 / 0, close=lambda: {}["closing"])
    with pytest.raises(KeyError, match="closing"):
        list(islice(LiveTicks(Monitor(camera_bundle), camera, Budget(1)).ticks(None), 100))


@pytest.mark.parametrize("tick_s", [0.25, 1.0, 3.0])
@pytest.mark.realtime
def test_slow_ticks_send_five_verdicts_a_second_and_a_hung_loop_none(
    camera_bundle, monkeypatch, tick_s
):
    clock, heard = Clock(0.0), []
    monitor = Monitor(
        replace(camera_bundle, manifest=replace(camera_bundle.manifest, tick_s=tick_s))
    )
    live = LiveTicks(monitor, None, Budget(1))

    def wait(seconds):
        heard.extend((clock.now, report.sequence) for report in controller.poll(PATIENCE_S))
        clock.now += seconds + 1e-9

    monkeypatch.setattr(live_module, "time", SimpleNamespace(monotonic=clock))
    with (
        closing(Controller()) as controller,
        closing(open_link(LinkSettings(controller.port, "frames"), clock=clock)) as link,
    ):
        controller.greet(PATIENCE_S)
        verdicts = watch(monitor, live.ticks(link))
        link.send(next(verdicts))
        monkeypatch.setattr(live._news, "wait", wait)
        for verdict in islice(verdicts, 3):
            link.send(verdict)
        times, sequences = zip(*heard, strict=True)
        assert clock.now == pytest.approx(3 * tick_s)
        assert max(np.diff([0, *times, clock.now])) < 0.2
        assert sequences == tuple(range(len(heard)))
        assert len(controller.poll(PATIENCE_S)) == 1
        clock.now += 10
        assert controller.poll(0.3) == []


@pytest.mark.realtime
def test_a_camera_of_another_shape_is_refused(camera_bundle):
    live = LiveTicks(Monitor(camera_bundle), StagedCamera((90, 160, 3)), Budget(1))
    with pytest.raises(InputError, match="160x90 differ in shape from the learned 128x96"):
        list(live.ticks(None))
