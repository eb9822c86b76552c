"""A trace: all that went into a monitor from one snapshot on, so that it can be run again exactly.

Its first record is an `Opening`, the second a snapshot, and each of the others a tick.
"""

import hashlib
import json
import logging
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from math import inf
from pathlib import Path
from typing import Any, NamedTuple, cast

from edge_sa import __version__
from edge_sa.bundle import STORE, TABLES, Bundle
from edge_sa.bundle.migration import FORMAT, migrated_trace
from edge_sa.bundle.tables import map_tables
from edge_sa.cython_ext import INSTRUCTIONS
from edge_sa.errors import InputError
from edge_sa.monitor import Monitor
from edge_sa.perception.backends import Backend, Runner, default_backend
from edge_sa.runtime.blackbox.codec import MISFITS, from_tree, pack, records
from edge_sa.values import Array, Frame, Shed, Verdict

TRACE = "trace.bin"
SNAPSHOT_S = 5.0  # between snapshots, each of which a clip can start from

Outputs = tuple[Array, ...]

log = logging.getLogger(__name__)


class Opening(NamedTuple):
    """What a trace was made with."""

    bundle: str
    version: str
    format: int
    kernels: str
    relative: bool
    muted: tuple[str, ...]
    left_out: tuple[str, ...] = ()
    causes: Mapping[str, str] | None = None


class Tick(NamedTuple):
    """One step of the monitor. `before` is a snapshot, if one was due."""

    number: int
    verdict: Verdict
    shed: Shed
    samples: Sequence[object]
    outputs: tuple[tuple[Outputs, ...], ...]  # of each run of each network in that step
    before: dict[str, Any] | None
    frame: Frame | None

    def packed(self) -> bytes:
        """Its record."""
        t, state, _, cause = self.verdict[:4]
        return pack((t, self.shed, tuple(self.samples), self.outputs, state, cause))


class Tap:
    """A network whose outputs are `kept`, or are taken from a `script`, as engines round apart."""

    def __init__(self, runner: Runner) -> None:
        self.inputs, self.outputs, self._runner = runner.inputs, runner.outputs, runner
        self.kept: list[Outputs] | None = None
        self.script: deque[Outputs] = deque()

    def run(self) -> None:
        """Compute the outputs."""
        if self.script:
            for output, values in zip(self.outputs.values(), self.script.popleft(), strict=True):
                output[...] = values
        else:
            self._runner.run()
        if self.kept is not None:
            self.kept.append(tuple([output.copy() for output in self.outputs.values()]))


class Tracer:
    """Makes a `monitor`, to be given percepts and not frames. Call `tick` after each step."""

    def __init__(
        self,
        bundle: Bundle,
        backend: Backend,
        relative: bool = False,
        muted: Sequence[str] = (),
        left_out: Sequence[str] = (),
        causes: Mapping[str, str] | None = None,
    ) -> None:
        self.bundle, self.relative, self._muted = bundle, relative, tuple(muted)
        self._left_out, self._causes = tuple(left_out), dict(causes or {})
        self.monitor = _tapped(bundle, backend, relative, muted, left_out, causes)
        self._count, self._snapshot_t, self._taps = 0, -inf, _taps(self.monitor)
        for tap in self._taps:
            tap.kept = []
        self._before: dict[str, Any] | None = self.monitor.save()

    def tick(self, verdict: Verdict, frame: Frame | None) -> Tick:
        """References to the step just made. Now and then, it takes a snapshot for the next."""
        inputs, outputs = self.monitor.inputs, tuple([tuple(tap.kept or ()) for tap in self._taps])
        for tap in self._taps:
            tap.kept = []
        tick = Tick(self._count, verdict, inputs.shed, inputs.samples, outputs, self._before, frame)
        self._count, self._before = self._count + 1, None
        if not tick.number:
            self._snapshot_t = verdict.t
        elif abs(verdict.t - self._snapshot_t) >= SNAPSHOT_S:
            self._before, self._snapshot_t = self.monitor.save(), verdict.t
        return tick

    def opening(self) -> bytes:
        """The first record. Any thread may ask for it."""
        made = identity(self.bundle), __version__, FORMAT, INSTRUCTIONS
        return pack(Opening(*made, self.relative, self._muted, self._left_out, self._causes))


def identity(bundle: Bundle, as_stored: bool = False) -> str:
    """A checksum of all that decides a bundle's verdicts, with or without any migration."""
    content, tables, networks = asdict(bundle.manifest), bundle.tables, bundle.networks
    if as_stored and (bundle.path / STORE.index).is_file():
        (content, files), tables = STORE.read(bundle.path), map_tables(bundle.path / TABLES)
        networks = {name: data for name, data in files.items() if data in networks.values()}
        del content["format"]
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
    for name in sorted(tables):
        digest.update(name.encode() + tables[name].tobytes())
    for name in sorted(networks):
        digest.update(networks[name])
    return digest.hexdigest()


def retrace(
    bundle: Bundle, path: Path, causes: Mapping[str, str] | None = None
) -> tuple[Monitor, Iterator[Verdict]] | None:
    """A monitor as it was at the trace's start, and its verdicts; or None, and it logs why.

    If `causes` are given, the trace must have been made with them.
    """
    trees = _trees(path)
    try:
        opening, snapshot = from_tree(next(trees, None)), next(trees, None)
        if not (isinstance(opening, Opening) and snapshot):
            raise ValueError("it has no snapshot")
        if opening.format > FORMAT:
            raise ValueError("it was made with a later version of edge-sa")
        if opening.bundle != identity(bundle, as_stored=opening.format < FORMAT):
            raise ValueError("it was made with another bundle")
        if causes is not None and causes != (opening.causes or {}):
            raise ValueError("it was made with other levels of the causes")
        options = opening.relative, opening.muted, opening.left_out, opening.causes
        monitor = _tapped(bundle, default_backend, *options)
        monitor.load(from_tree(snapshot))
        if not sum(1 for _ in trees):  # damage must be found before the first verdict is given
            raise ValueError("it has no tick")
    except MISFITS as error:
        log.warning(
            "%s: can't be used, as %s; replaying the sensor files from a fresh start, "
            "so verdicts may differ from those on board",
            *(path, error),
        )
        return None
    return monitor, _verdicts(monitor, _taps(monitor), path, opening)


def _verdicts(monitor: Monitor, taps: list[Tap], path: Path, made: Opening) -> Iterator[Verdict]:
    trees, differing = _trees(path), []
    try:
        next(trees), next(trees)
        for t, shed, samples, outputs, state, cause in map(from_tree, trees):
            for tap, script in zip(taps, outputs, strict=True):
                tap.script = deque(script)
            verdict = monitor.step(t, samples, shed)
            if made.format < FORMAT:  # judged by other rules, from evidence that is not migrated
                causes = (cause,) if cause else ()
                verdict = verdict._replace(
                    state=state, cause=cause, causes=causes, lost=(), warnings=()
                )
            elif (verdict.state, verdict.cause) != (state, cause):
                differing.append(t)
            yield verdict
    except MISFITS as error:
        raise InputError(f"{path}: is damaged ({error}); remove it to replay the rest") from None
    if differing:
        log.warning(
            "%s: %d verdicts differ from those on board, the first at %.1f s; "
            "that was version %s with %s kernels, and this is %s with %s",
            *(path, len(differing), differing[0]),
            *(made.version, made.kernels, __version__, INSTRUCTIONS),
        )


def _tapped(
    bundle: Bundle,
    backend: Backend,
    relative: bool,
    muted: Sequence[str],
    left_out: Sequence[str],
    causes: Mapping[str, str] | None,
) -> Monitor:
    return Monitor(
        bundle,
        relative=relative,
        muted=muted,
        left_out=left_out,
        causes=causes,
        backend=lambda m: Tap(backend(m)),
    )


def _taps(monitor: Monitor) -> list[Tap]:
    return cast(list[Tap], monitor.runners)


def _trees(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        yield from migrated_trace(records(file))
