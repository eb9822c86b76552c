import errno
import os
import random
import shutil
import signal
import subprocess
import threading
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pytest

from edge_sa.bundle import Bundle
from edge_sa.calibration.continual.pages import extend
from edge_sa.demo import BUNDLE
from edge_sa.firmware_bridge.controller import Controller
from edge_sa.perception.backends import default_backend
from edge_sa.recording import Recording, ledger
from edge_sa.replay import replay
from edge_sa.runtime.blackbox import box, store, writer
from edge_sa.runtime.blackbox.box import BlackBox
from edge_sa.runtime.blackbox.settings import BlackBoxSettings
from edge_sa.runtime.blackbox.trace import TRACE, Tracer
from edge_sa.simulator import Drive, Event
from edge_sa.values import Engagement, Frame, Odometry
from tests.edge_sa.blackbox.boxes import (
    assert_same,
    clips,
    keep,
    live_steps,
    logged,
    traced,
)
from tests.support import EDGE_SA


@pytest.fixture(autouse=True)
def unsynced(monkeypatch):
    """A kill loses nothing that was written, so these tests need not wait for the disk."""
    monkeypatch.setattr(os, "fsync", lambda _: None)


def size_of(folder):
    return sum(ledger.on_disk(path.stat().st_size) for path in folder.rglob("*"))


def test_it_keeps_every_verdict_and_clips_that_replay_exactly(flight, tmp_path, caplog):
    tracer, ticks = flight
    first, second, *_ = keep(tmp_path / "box", tracer, ticks)
    assert (first.name, second.name) == ("00001-0002-speed", "00001-0003-camera_fault")
    rows = [(float(row[0]), row[1]) for row in logged(tmp_path / "box")]
    assert rows == [tick.verdict[:2] for tick in ticks]
    found = list(replay(tracer.bundle, recording := Recording(first)))
    assert_same(found, ticks)
    alarms = [verdict for verdict in found if verdict.state == "alarm"]
    assert (alarms[0].cause, alarms[-1].cause) == ("speed", "camera_fault")
    assert 10 <= alarms[0].t - found[0].t < 15.2 and 14.8 < found[-1].t - alarms[-1].t <= 15
    kept = [tick for tick in ticks if found[0].t <= tick.verdict.t <= found[-1].t]
    samples = list(recording.stream())
    assert samples[0][1:] == Engagement(0, True)[1:]
    assert [s[1:3] for s in samples if isinstance(s, Odometry)] == [
        s[1:3] for tick in kept for s in tick.readings if isinstance(s, Odometry)
    ]
    assert sum(isinstance(s, Frame) for s in samples) == sum(bool(t.picture) for t in kept)
    assert {path.stat().st_mode & 0o77 for path in tmp_path.rglob("*")} == {0}
    assert not [record for record in caplog.records if record.levelname != "INFO"]
    other = replace(tracer.bundle, manifest=replace(tracer.bundle.manifest, particles=100))
    assert {"speed", "camera_fault"} <= {v.cause for v in replay(other, recording)}
    assert "replaying the sensor files" in caplog.text


def test_a_clip_teaches_a_page_and_carries_its_coordinates(model, tmp_path):
    drive = Drive(seconds=50, seed=2, events=[Event("uturn", 20, 12)], camera=False)
    (clip,) = keep(tmp_path / "a", *traced(model.bundle(), drive.stream()))
    extended = extend(model, [Recording(clip)], "fine").bundle()
    assert "alarm" not in {verdict.state for verdict in replay(extended, Recording(clip))}
    info = replace(model.manifest.odometry, frame="geo", geo_origin=(47.5, 8.25, 400.0))
    geo = replace(model.bundle(), manifest=replace(model.manifest, odometry=info))
    drive = replace(drive, seconds=12, events=[Event("stop", 6, 5)])
    for relative, expected in ((False, ("geo", info.geo_origin)), (True, ("relative", None))):
        (clip,) = keep(tmp_path / expected[0], *traced(geo, drive.stream(), relative=relative))
        assert (Recording(clip).frame, Recording(clip).origin) == expected


def test_lost_ticks_and_the_cap_split_a_clip_into_parts_that_each_replay(flight, tmp_path):
    tracer, ticks = flight
    found = keep(tmp_path / "gap", tracer, ticks[:290] + ticks[295:500])
    assert len(found) == 3  # a new cause's onset is not left in the repeat that follows the gap
    found += keep(tmp_path / "cap", tracer, ticks[:500], cap_mb=6)
    assert len(found) > 4
    for clip in found:
        assert_same(list(replay(tracer.bundle, Recording(clip))), ticks)


def test_it_stays_under_its_cap_by_pruning_only_what_it_wrote(flight, tmp_path):
    tracer, ticks = flight
    folder, outside = tmp_path / "box", tmp_path / "outside"
    for _ in range(3):
        keep(folder, tracer, ticks[:260], before_s=1)
    labelled, renamed, linked = clips(folder)
    (labelled / "labels.csv").write_text("start,end,kind\n")
    renamed.rename(folder / "00002-0009-speed")
    (linked / "frames").rename(outside)
    (linked / "frames").symlink_to(outside)
    shutil.copytree(folder / "00001-0001-verdicts", folder / ".00001-0007-verdicts")
    for name in ("00000-0001-speed/odometry.csv", ".00000-0002-speed/a", "notes.txt"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")
    ours = {path for run in "123" for path in folder.glob(f"0000{run}-0001-verdicts/**/*")}
    theirs = {p: p.read_bytes() for p in tmp_path.rglob("*") if p.is_file() and p not in ours}
    for _ in range(3):
        keep(folder, tracer, ticks, cap_mb=5, before_s=1)
        assert 2e6 < sum(size_of(entry) for entry in folder.glob("0000[4-6]*")) <= 5e6
    assert {path: path.read_bytes() for path in theirs} == theirs
    assert clips(folder)[-1].name.startswith("00006") and not list(folder.glob("00004*speed"))
    assert len(logged(folder)) > 2 * len(ticks)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk_is_logged_once_and_outlasted(
    flight, tmp_path, monkeypatch, caplog, code
):
    tracer, ticks = flight

    def failing(*_):
        raise OSError(code, os.strerror(code))

    def with_fault():
        yield from ticks[:250]
        with monkeypatch.context() as patch:
            for name in ("mkdir", "rename", "unlink", "rmdir"):
                patch.setattr(Path, name, failing)
            patch.setattr(os, "fdopen", lambda descriptor, _: failing(os.close(descriptor)))
            yield from ticks[250:550]
        yield from ticks[550:]

    before, after = keep(tmp_path, tracer, with_fault())
    assert caplog.text.count(os.strerror(code)) == 1
    for clip in (before, after):
        assert_same(list(replay(tracer.bundle, Recording(clip))), ticks)
    assert float(logged(tmp_path)[-1][0]) == ticks[-1].verdict.t


def test_it_gives_up_old_clips_rather_than_fill_a_small_disk(flight, tmp_path, monkeypatch):
    def usage(_):
        return usual._replace(free=store.SPARE_BYTES + 3_000_000 - sizes[0])

    usual, sizes, (tracer, ticks) = shutil.disk_usage(tmp_path), [0], flight
    monkeypatch.setattr(shutil, "disk_usage", usage)
    monkeypatch.setattr(
        store.ClipStore, "_remove", recounting(store.ClipStore._remove, sizes, tmp_path)
    )
    monkeypatch.setattr(ledger.Ledger, "sync", recounting(ledger.Ledger.sync, sizes, tmp_path))
    for _ in range(4):
        found = keep(tmp_path, tracer, ticks[:260], cap_mb=20, before_s=1)
    assert size_of(tmp_path) < 3.3e6
    assert found[-1].name.startswith("00004") and not found[0].name.startswith("00001")


def recounting(method, sizes, folder):
    def counted(*arguments):
        method(*arguments)
        sizes[0] = size_of(folder)

    return counted


def test_a_second_run_leaves_the_folder_to_the_first(flight, tmp_path, caplog):
    with closing(store.ClipStore(tmp_path, 10**7)):
        assert keep(tmp_path, *flight) == []
    assert caplog.text.count("another edge-sa run is using it") == 1


@pytest.mark.realtime
def test_a_hung_disk_holds_up_neither_the_loop_nor_the_exit(camera_bundle, tmp_path, monkeypatch):
    release, writers = threading.Event(), set()
    monkeypatch.setattr(os, "fsync", lambda _: writers.add(threading.get_ident()) or release.wait())
    monkeypatch.setattr(box, "COMMIT_S", 0.001)
    monkeypatch.setattr(box, "PACKED_BYTES", 300_000)
    tracer = Tracer(camera_bundle, default_backend)
    black_box = BlackBox(BlackBoxSettings(folder=str(tmp_path)), tracer)
    for step in islice(live_steps(tracer.monitor, Drive().stream()), 200):
        black_box.add(*step)
    black_box.close(0.01)
    release.set()
    black_box.close(30)
    assert writers and threading.get_ident() not in writers
    assert 10 < len(logged(tmp_path)) < 200


def test_the_ring_is_bounded_in_bytes(flight, monkeypatch):
    monkeypatch.setattr(writer, "RING_BYTES", 1_500_000)
    ring = writer.Ring(60)
    for tick in flight[1]:
        ring.add(tick)
        assert sum(held.size for _, ticks in ring.segments for held in ticks) <= 1_500_000
        assert ring.segments[0].ticks[0].snapshot


def killed(work, writes, share):
    """Do `work` in a child that is killed at a change to the disk, with a share of it written."""
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    try:
        countdown, real_open = iter(range(writes)), os.fdopen

        def dying(call):
            def counted(*arguments, **options):
                if next(countdown, None) is None:
                    os.kill(os.getpid(), signal.SIGKILL)
                return call(*arguments, **options)

            return counted

        class Torn:
            def __init__(self, *arguments):
                self.file = real_open(*arguments, buffering=0)

            def write(self, data):
                self.file.write(data[: (cut := int(share * len(data)))])
                dying(self.file.write)(data[cut:])

            def close(self):
                self.file.close()

        os.fdopen = lambda *arguments: closing(Torn(*arguments))
        for name in ("mkdir", "rename", "replace", "unlink", "rmdir"):
            setattr(Path, name, dying(getattr(Path, name)))
        work()
    finally:
        os._exit(0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_is_readable_after_each_of_100_kills(flight, tmp_path):
    """All runs share one small folder, so kills also hit the pruning and the clearing up."""
    (tracer, ticks), rng, checked = flight, random.Random(1), set()
    start = next(tick.number for tick in ticks[195:] if tick.snapshot)
    part = [t if t.number % 4 == 0 else t._replace(picture=None) for t in ticks[start:][:100]]

    def work():
        for _ in range(9):
            keep(tmp_path, tracer, part, cap_mb=4)

    for _ in range(100):
        assert killed(work, rng.randrange(130), rng.random()) == signal.SIGKILL
        for clip in set(clips(tmp_path)) - checked:
            checked.add(clip)
            recording = Recording(clip)
            readings = [s for s in recording.stream() if not isinstance(s, Frame | Engagement)]
            written = {repr(s[1:]) for tick in part for s in tick.readings}
            assert readings and {repr(s[1:]) for s in readings} <= written
            assert_same(list(replay(tracer.bundle, recording)), ticks)
        assert all((clip / TRACE).exists() for clip in clips(tmp_path))
        assert size_of(tmp_path) <= 4e6
    assert len(checked) > 50
    assert {row[0] for row in logged(tmp_path)} <= {str(tick.verdict.t) for tick in part}
    keep(tmp_path, tracer, part, cap_mb=4)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.realtime
def test_run_keeps_one_by_default_that_replays_to_its_own_log(tmp_path, monkeypatch):
    Drive(seconds=20, seed=1, events=[Event("covered", 2, 18)]).save(tmp_path / "drive")
    (tmp_path / "c.toml").write_text('without = ["channel:control", "heading"]')
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path))
    folder, deadline = tmp_path / "blackbox", time.monotonic() + 60
    with closing(Controller()) as controller:
        options = "--link", controller.port, "--protocol", "frames"
        command = [*EDGE_SA, "run", BUNDLE, *options, "--camera", tmp_path / "drive/video.mp4"]
        command += ["--config", tmp_path / "c.toml"]
        with subprocess.Popen(command) as process:
            while not clips(folder) and process.poll() is None and time.monotonic() < deadline:
                controller.send(Odometry(time.monotonic(), 0, 0))
                controller.poll(0.05)
            process.terminate()
    assert process.returncode == 0
    recording = Recording(*clips(folder))
    found = [[str(v.t), v.state, f"{v.score:.5g}"] for v in replay(Bundle.open(BUNDLE), recording)]
    rows = [row[:3] for row in logged(folder)]
    assert found[:20] == rows[rows.index(found[0]) :][:20] and found[-1][1] == "alarm"
    assert recording.has_odometry and len(recording.frame_times()) > 5


def test_advice_is_refused_for_a_bundle_without_actions(bundle_path, tmp_path, refusal):
    (tmp_path / "c.toml").write_text('[link]\nprotocol = "frames"\nadvice = true')
    line = refusal("run", bundle_path, "--config", tmp_path / "c.toml", "--link", tmp_path / "p")
    assert line.endswith("needs 1 to 6 actions, and this bundle was learned without any")
