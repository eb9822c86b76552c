"""Restoring a monitor in mid-drive. This fails for a detector whose state a snapshot misses."""

import io
import random
from dataclasses import replace

import numpy as np
import pytest

from edge_sa.calibration.continual.pages import extend
from edge_sa.calibration.learn import Options, learn
from edge_sa.errors import InputError
from edge_sa.monitor import Monitor
from edge_sa.perception.backends import default_backend
from edge_sa.recording import Recording
from edge_sa.runtime.blackbox.codec import MISFITS, from_tree, pack, records
from edge_sa.runtime.blackbox.snapshot import Snapshots
from edge_sa.runtime.blackbox.trace import TRACE, retrace
from edge_sa.simulator import Drive, Event
from edge_sa.values import Odometry
from tests.edge_sa.blackbox.boxes import assert_same, traced
from tests.support import changed

EVENTS = [Event("weave", 12, 9), Event("stop", 24, 3), Event("uturn", 42, 9)]


def trace_of(path, tracer, ticks):
    path.write_bytes(b"".join([tracer.opening(), ticks[0].snapshot, *(t.record for t in ticks)]))
    return path


def assert_restores_anywhere(tmp_path, tracer, ticks):
    starts = [number for number, tick in enumerate(ticks) if tick.snapshot]
    assert len(starts) > 8
    for start in starts:
        path = trace_of(tmp_path / TRACE, tracer, part := ticks[start : start + 90])
        found = list(retrace(tracer.bundle, path)[1])
        assert len(found) == len(part)
        assert_same(found, part)


def test_the_demos_monitor_restores_anywhere(flight, tmp_path):
    assert_restores_anywhere(tmp_path, *flight)


def test_so_does_one_with_wheel_odometry_that_fails_at_dusk_and_an_inexact_engine(
    camera_bundle, tmp_path
):
    class Half:
        def __init__(self, model):
            self.runner = default_backend(model)
            self.inputs, self.outputs = self.runner.inputs, self.runner.outputs

        def run(self):
            self.runner.run()
            for output in self.outputs.values():
                output[...] = output.astype(np.float16)

    drive = Drive(seconds=46, seed=5, frame="relative", events=[Event("dusk", 2, 40)])
    stream = changed(drive.stream(), Odometry, lambda s: None if 27 < s.t < 38 else s)
    options = {"relative": True, "muted": ["camera_disagrees"]}
    assert_restores_anywhere(tmp_path, *traced(camera_bundle, stream, Half, **options))


def test_so_does_one_with_the_optional_detectors_styles_advice_and_a_page(laps, tmp_path):
    def saved(name, **options):
        Drive(camera=False, **options).save(tmp_path / name)
        return [Recording(tmp_path / name)]

    styles = {name: saved(name, seconds=90, style=name) for name in ("drowsy", "aggressive")}
    options = Options(added=["coupling", "lanes"], styles=styles, actions=["control:speed"])
    turn = saved("turn", seconds=30, seed=2, events=[Event("uturn", 5, 12)])
    bundle = extend(learn([Recording(laps)], options), turn).bundle()
    tracer, ticks = traced(bundle, Drive(seconds=60, seed=3, events=EVENTS, camera=False).stream())
    assert {tick.verdict.page for tick in ticks} == {"base", "turn"}
    assert ticks[-1].verdict.style and not all(tick.verdict.advice.stop for tick in ticks)
    assert_restores_anywhere(tmp_path, tracer, ticks)


def test_state_of_an_unknown_type_is_not_passed_over(camera_bundle):
    monitor = Monitor(camera_bundle)
    snapshots = Snapshots(monitor)
    monitor.dice = random.Random(1)
    with pytest.raises(TypeError, match="random:Random"):
        snapshots.take()


def test_a_trace_that_does_not_fit_is_set_aside_with_the_reason(flight, tmp_path, caplog):
    tracer, ticks = flight
    path, bundle = trace_of(tmp_path / TRACE, tracer, ticks[:40]), tracer.bundle
    whole = path.read_bytes()
    assert not retrace(replace(bundle, manifest=replace(bundle.manifest, particles=64)), path)
    path.write_bytes(whole[:-30000] + bytes([whole[-30000] ^ 1]) + whole[-29999:])
    assert not retrace(bundle, path)
    path.write_bytes(whole[:-100] + bytes(5000))
    assert len(list(retrace(bundle, path)[1])) == 39
    assert "another bundle" in caplog.messages[0] and "checksum" in caplog.messages[1]
    path.write_bytes(whole + pack(["tuple", 1, 2]))
    with pytest.raises(InputError, match=r"trace\.bin: is damaged"):
        list(retrace(bundle, path)[1])


@pytest.mark.parametrize(
    "name", ["os:system", "edge_sa.bundle.store:Path", "edge_sa.bundle.store:Store"]
)
def test_a_trace_can_make_nothing_but_plain_values_and_parts_of_a_monitor(camera_bundle, name):
    (tree,) = records(io.BytesIO(pack([name, "x"])))
    with pytest.raises(MISFITS, match=name):
        from_tree(tree)
    with pytest.raises(MISFITS, match=name):
        Snapshots(Monitor(camera_bundle)).restore([[], [[name, None, ["tuple"]]], []])
