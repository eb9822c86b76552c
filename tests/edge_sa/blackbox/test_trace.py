"""Restoring a monitor in mid-drive. This fails for a detector whose state a snapshot misses."""

import io
import random
from dataclasses import replace

import numpy as np
import pytest

from edge_sa.bundle import Bundle
from edge_sa.calibration.continual.pages import extend
from edge_sa.calibration.learn import Options, learn
from edge_sa.errors import InputError
from edge_sa.monitor import Monitor
from edge_sa.perception.backends import default_backend
from edge_sa.recording import Recording
from edge_sa.replay import replay
from edge_sa.runtime.blackbox.codec import MISFITS, from_tree, pack, records
from edge_sa.runtime.blackbox.trace import TRACE, retrace
from edge_sa.runtime.loop import recorded_ticks, watch
from edge_sa.simulator import Drive, Event
from edge_sa.values import Odometry
from tests.edge_sa.blackbox.boxes import assert_restores_anywhere, trace_of, traced
from tests.support import FORMAT1, changed

AFRESH = {"inputs", "estimate", "evidence", "restart", "observations", "_sway", "block", "words"}
AFRESH |= {"_blind", "_route", "watched"}
EVENTS = [Event("weave", 12, 9), Event("stop", 24, 3), Event("uturn", 42, 9)]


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


def attributes(part, path="monitor"):
    """Each attribute of each part that its STATE does not name, in a form that can be compared."""
    for name, value in vars(part).items():
        parts = value if isinstance(value, list) else [value]
        if name in part.STATE:
            for own in (own for own in parts if hasattr(own, "STATE")):
                yield from attributes(own, f"{path}.{name}.{type(own).__name__}")
        else:
            yield f"{path}.{name}", repr(value.save() if hasattr(value, "STATE") else value)


def test_what_changes_and_is_not_saved_is_worked_out_afresh_at_each_tick():
    for name in ("camera", "bundle"):
        bundle = Bundle.open(FORMAT1 / name)
        monitor, drive = Monitor(bundle), Drive(seconds=8, camera=name == "camera")
        before = dict(attributes(monitor))
        list(watch(monitor, recorded_ticks(drive.stream(), bundle.manifest.tick_s)))
        changed = {k.rpartition(".")[2] for k, v in attributes(monitor) if before.get(k) != v}
        assert changed <= AFRESH


def test_state_of_an_unknown_type_is_not_passed_over():
    with pytest.raises(TypeError, match="random:Random"):
        pack({"dice": random.Random(1)})


def test_a_clip_of_format_1_shows_its_alarm_although_the_route_was_found_long_before(caplog):
    clip = Recording(FORMAT1 / "clip")
    found = list(replay(Bundle.open(FORMAT1 / "bundle"), clip))
    assert "can't be used" not in caplog.text
    assert (len(found), found[0].t) == (120, 80.1)
    assert not any("unlocated" in verdict.health for verdict in found)
    assert (found[-1].state, found[-1].cause) == ("alarm", "wrong_way")
    assert found[-1].signals["wrong_way"] > 0.5
    assert [v.cause for v in found if v.state == "alarm"][:7] == ["weaving"] * 7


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
    path.write_bytes(whole + pack((1, 2)))
    with pytest.raises(InputError, match=r"trace\.bin: is damaged"):
        list(retrace(bundle, path)[1])


@pytest.mark.parametrize(
    "name", ["os:system", "edge_sa.bundle.store:Path", "edge_sa.bundle.store:Store"]
)
def test_a_trace_can_make_nothing_but_plain_values(name):
    (tree,) = records(io.BytesIO(pack(name)))
    tree = [tree, "x"]
    with pytest.raises(MISFITS, match=name):
        from_tree(tree)
