"""Driving a black box with simulated samples."""

from edge_sa.perception.backends import default_backend
from edge_sa.runtime.blackbox.settings import BlackBoxSettings
from edge_sa.runtime.blackbox.trace import TRACE, Tracer, retrace
from edge_sa.runtime.blackbox.writer import ClipWriter, PackedTick
from edge_sa.runtime.loop import recorded_ticks
from edge_sa.values import Frame, Shed


def live_steps(monitor, stream):
    """Yield each verdict and frame as `run` has them: from percepts, with changing shedding."""
    for number, (t, samples) in enumerate(recorded_ticks(stream, monitor.manifest.tick_s)):
        frame = next((s for s in samples if isinstance(s, Frame)), None)
        samples = [monitor.perceive(s) if s is frame else s for s in samples]
        yield monitor.step(t, samples, Shed(number // 17 % 3 * (number % 200 > 120))), frame


def traced(bundle, stream, backend=default_backend, **options):
    tracer = Tracer(bundle, backend, **options)
    return tracer, [
        PackedTick.of(tracer.tick(*step)) for step in live_steps(tracer.monitor, stream)
    ]


def keep(folder, tracer, ticks, **settings):
    writer = ClipWriter(BlackBoxSettings(folder=str(folder), **settings), tracer)
    for tick in ticks:
        writer.add(tick)
    writer.commit(last=True)
    return clips(folder)


def clips(folder):
    return sorted(path for path in folder.glob("[0-9]*") if not path.name.endswith("verdicts"))


def logged(folder):
    """The whole rows of every log, as cells."""
    texts = [path.read_text() for path in sorted(folder.glob("[0-9]*/verdicts.csv"))]
    return [line.split(",") for text in texts for line in text.split("\n")[1:-1]]


def exact(verdicts):
    """Every bit of each, in a form in which NaN equals NaN."""
    return [repr(verdict) for verdict in verdicts]


def assert_same(found, ticks):
    start = [tick.verdict.t for tick in ticks].index(found[0].t)
    assert exact(found) == exact(tick.verdict for tick in ticks[start : start + len(found)])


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
