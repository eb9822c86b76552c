"""No output replaces a file of another kind, or opens one up to more people."""

import csv
import io
import os
import shutil
import stat
import struct
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

from edge_sa.atomic import ACL, staged
from edge_sa.cli import main
from edge_sa.recording import Recording
from edge_sa.recording.ledger import Ledger
from edge_sa.runtime.verdict_table import VerdictTable
from edge_sa.simulator import Drive
from edge_sa.values import Advice, Verdict
from tests.edge_sa import logfiles

RELEASED_CSV = "t,state,score,cause,health,x,y,z,too_slow\n0.1,normal,0.2,,,1,2,,0.2\n"


def run(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    path = tmp_path_factory.mktemp("recordings") / "drive"
    Drive(seconds=4, seed=2, camera=False).save(path)
    return path


@pytest.fixture
def learned(model, monkeypatch):
    monkeypatch.setattr("edge_sa.commands.learn.learn", lambda *_: model)


def test_a_csv_file_replaces_no_log_recording_or_model(
    bundle_path, model, drive, tmp_path, refusal
):
    log, other = logfiles.tlog(tmp_path / "flight.tlog", 2), shutil.copytree(drive, tmp_path / "b")
    model.save(tmp_path / "model")
    (tmp_path / "link.csv").symlink_to(log)
    (entry := tmp_path / "00001-0001-verdicts").mkdir()
    Ledger(entry, entry.name).put("verdicts.csv", RELEASED_CSV.encode())
    before = contents(tmp_path)
    files = log, other / "odometry.csv", tmp_path / "model/model.json", tmp_path / "link.csv"
    for file in (*files, entry / "verdicts.csv"):
        line = refusal("replay", bundle_path, "--csv", file, drive)
        assert f"{file}: is not an earlier CSV file of replay, and would be lost" in line
    assert "is a folder" in refusal("replay", bundle_path, "--csv", other, drive)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("before", [RELEASED_CSV, ""])
def test_a_csv_file_replaces_its_own_kind_and_stays_private(bundle_path, drive, tmp_path, before):
    (file := tmp_path / "out.csv").write_text(before)
    file.chmod(0o600)
    for _ in range(2):
        run("replay", bundle_path, drive, "--csv", file)
    assert (mode(file), len(file.read_text().splitlines()) > 30) == (0o600, True)


def test_a_report_replaces_only_one_of_the_same_command(
    bundle_path, drive, learned, tmp_path, refusal
):
    (page := tmp_path / "index.html").write_text("<!doctype html>\n<title>edge-sa</title>mine")
    commands = {
        tmp_path / "replay.html": ("replay", bundle_path, drive, "--report"),
        tmp_path / "learn.html": ("learn", drive, "-o", tmp_path / "model", "--report"),
    }
    for own, command in commands.items():
        run(*command, own)
        own.chmod(0o640)
        run(*command, own)
        assert mode(own) == 0o640
    before = contents(tmp_path)
    for own, command in commands.items():
        for other in {page, *commands} - {own}:
            assert "is not an earlier report of this command" in refusal(*command, other)
    assert contents(tmp_path) == before


def draw(path, left, right):
    """With the labels of profile's plot, this is the file that edge-sa 0.1 wrote."""
    figure = Figure((11, 4), layout="constrained")
    history, tail = figure.subplots(1, 2)
    history.plot(np.linspace(20, 4000))
    history.set(xlabel="tick", ylabel=left, yscale="log")
    tail.loglog([1, 2], [1, 0.5])
    tail.set(xlabel="µs", ylabel=right)
    figure.savefig(path)
    return path.read_bytes()


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_a_plot_replaces_only_a_plot_of_profile(bundle_path, tmp_path, refusal, suffix):
    file, command = tmp_path / f"a.{suffix}", ("profile", bundle_path, "--ticks", 5, "--plot")
    theirs = draw(file, "speed (m/s)", "height")
    assert "is not an earlier plot of profile" in refusal(*command, file)
    assert file.read_bytes() == theirs
    released = draw(file, "frame (µs)", "share of ticks that take as long")
    file.chmod(0o600)
    for _ in range(2):
        run(*command, file)
    assert (mode(file), file.read_bytes() != released) == (0o600, True)


@pytest.mark.parametrize("text", ['{"format": "layers-model"}', '{"files": []}', "not JSON"])
def test_another_programs_index_is_no_model_or_bundle(model, drive, tmp_path, refusal, text):
    model.save(tmp_path / "model")
    for index, command in (
        ("model.json", ("learn", drive)),
        ("manifest.json", ("export", tmp_path / "model")),
    ):
        (folder := tmp_path / f"with {index}").mkdir()
        (folder / index).write_text(text)
        assert "would be lost" in refusal(*command, "-o", folder)
        assert contents(folder) == {folder / index: text.encode()}


def test_a_model_and_a_bundle_stay_private_when_replaced(drive, learned, tmp_path):
    model, bundle = tmp_path / "model", tmp_path / "bundle"
    for command in (("learn", drive, "-o", model), ("export", model, "-o", bundle)):
        run(*command)
        folder = command[-1]
        index, other = sorted(folder.iterdir())
        index.write_bytes(index.read_bytes()[:100])  # one that is damaged can be made again
        modes = {folder: 0o700, index: 0o640, other: 0o600}
        for path, wanted in modes.items():
            path.chmod(wanted)
        run(*command)
        assert {path: mode(path) for path in modes} == modes
        assert index.stat().st_size > 100


def test_a_file_that_is_new_to_a_folder_is_as_private_as_the_others(tmp_path):
    for name, wanted in (("index", 0o644), ("tables", 0o600)):
        (tmp_path / name).touch(wanted)
    with staged(tmp_path) as new:
        new.mkdir()
        (new / "network").touch()
    assert mode(tmp_path / "network") == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_and_group_are_kept_or_the_new_group_gains_nothing(tmp_path, monkeypatch):
    def replaced():
        with staged(file) as new:
            new.touch()
        return file.stat().st_uid, file.stat().st_gid, mode(file)

    def not_permitted(*_):
        raise PermissionError

    (file := tmp_path / "file").touch(0o640)
    os.chown(file, 1234, 5678)
    assert replaced() == (1234, 5678, 0o640)
    monkeypatch.setattr(os, "chown", not_permitted)
    assert replaced() == (0, os.getegid(), 0o600)


def test_an_acl_is_kept_as_its_mask_would_let_the_group_in(tmp_path):
    # Tag, permissions and id: the owner, one user, the group, the mask, and others.
    entries = (1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    (file := tmp_path / "file").touch()
    try:
        os.setxattr(file, ACL, acl)
    except OSError:
        pytest.skip("this file system has no ACLs")
    with staged(file) as new:
        new.touch()
    assert os.getxattr(file, ACL) == acl


def test_a_new_recording_replaces_nothing(drive, tmp_path, refusal):
    (file := tmp_path / "notes.txt").write_text("mine")
    for target in (file, tmp_path):
        assert "already exists" in refusal("align", drive, "-o", target)
        assert "already exists" in refusal("record", "--link", tmp_path / "port", "-o", target)
    assert contents(tmp_path) == {file: b"mine"}


@pytest.mark.parametrize("advice", [None, Advice(False, 0.5, (2.0,))])
def test_all_causes_are_the_last_column(model, advice):
    table = VerdictTable(file := io.StringIO(), replace(model.manifest, actions=("a:b",)))
    verdict = Verdict(1.0, "alarm", 2.0, "speed", (), 0, 0, 0, {"too_slow": 2.0}, advice=advice)
    table.write(verdict._replace(causes=("speed", "channel:imu")))
    table.write(verdict._replace(state="normal", cause=""))
    header, *rows = csv.reader(file.getvalue().splitlines())
    assert header[8:] == ["too_slow", "advice", "advice_confidence", "advice:a:b", "causes"]
    assert [(row[3], *row[12:]) for row in rows] == [("speed", "speed channel:imu"), ("", "")]


def test_verdicts_in_a_recordings_folder_are_no_channels(bundle_path, laps, tmp_path):
    other = shutil.copytree(laps, tmp_path / "other")
    assert main(["replay", str(bundle_path), str(laps), "--csv", str(other / "out.csv")]) == 0
    assert list(Recording(other).channels) == ["control"]
