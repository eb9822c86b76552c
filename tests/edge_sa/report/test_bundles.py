"""Reports of every kind of bundle, and the files that they must leave alone."""

import csv
import io
import json
import re
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

from edge_sa.calibration.continual.pages import extend
from edge_sa.calibration.learn import Options, learn
from edge_sa.calibration.model import Model
from edge_sa.cli import main
from edge_sa.demo import BUNDLE
from edge_sa.recording import Recording, write_recording
from edge_sa.report import learning
from edge_sa.report.timeline import Timeline
from edge_sa.runtime.verdict_table import VerdictTable
from edge_sa.simulator import Drive, Event, intersection
from edge_sa.values import Channels, Odometry, Verdict
from tests.support import changed

STOP = Drive(seconds=20, seed=40, camera=False, events=[Event("stop", 7, 4)])


@pytest.fixture
def shown(tmp_path):
    """The headings and the names of the traces in a report of a replay or of a model."""

    def run(source):
        path = tmp_path / "report.html"
        if isinstance(source, Model):
            learning.write_model_report(path, source, "model")
        else:
            source.report.write(path)
        body = re.search(r"<main>.*</main>", path.read_text(), re.S)[0]
        return {*re.findall(r"<h[23]>([^<]*?) ?<", body), *re.findall(r'"name": "(.*?)"', body)}

    return run


def saved(drive, path):
    drive.save(path)
    return path


def test_without_a_route_clusters_are_of_speed_and_turn(watched, shown, tmp_path):
    laps = saved(Drive("drone", seconds=50, seed=1, camera=False), tmp_path / "laps")
    model = learn([Recording(laps)], Options(route="no"))
    found = watched(model.bundle(), saved(replace(STOP, vehicle="drone"), tmp_path / "stop"))
    assert re.match(
        r"Too slow: .* 0\.\d+ m/s where [12]\.\d+ m/s .* learned", found.sentences["speed"]
    )
    assert {"Route", "Speed and turn", "clusters", "alarm"} <= shown(found)
    assert {"Site", "Clusters: speed and turn", "Coverage"} <= shown(model)


def test_a_drone_above_its_route_on_a_site_with_another_origin(watched, tmp_path):
    def higher(s):
        return s._replace(y=s.y - 111.2, z=s.z + np.clip(s.t - 5, 0, 4), vz=s.vz + (5 < s.t < 9))

    laps, flight = Drive("drone", seconds=90, camera=False), Drive("drone", 16, 3, camera=False)
    write_recording(tmp_path / "laps", laps.stream(), frame="geo", origin=(47.0, 8.0, 0.0))
    stream = changed(flight.stream(), Odometry, higher)
    write_recording(tmp_path / "flight", stream, frame="geo", origin=(47.001, 8.0, 0.0))
    found = watched(learn([Recording(tmp_path / "laps")]).bundle(), tmp_path / "flight")
    distance, usual = map(float, re.findall(r"([\d.]+) m", found.sentences["off_route"]))
    assert usual < 1 and distance == pytest.approx(4, abs=0.6)
    assert re.search(r"climb is (0\.[89]|1\.?)\d* m/s where -?0\.\d+ m/s", found.sentences["speed"])
    traces = {trace["name"]: trace for trace in found.report.maps()[0].figure.data}
    middles, last = traces["middles"], found.verdicts[-1]
    assert np.hypot(middles["x"] - last.x, middles["y"] - last.y).min() < 2


def test_channels_alone(watched, shown, tmp_path):
    def stuck(s):
        return s._replace(values=(*s.values[:2], 35.0)) if s.t > 50 else s

    stream = [
        s for s in Drive(seconds=55, seed=1, camera=False).stream() if isinstance(s, Channels)
    ]
    write_recording(tmp_path / "laps", stream)
    write_recording(tmp_path / "stuck", changed(stream, Channels, stuck))
    model = learn([Recording(tmp_path / "laps")])
    found = watched(model.bundle(), tmp_path / "stuck")
    assert "steering" in found.sentences["channel:control"]
    assert {"Channels", "clusters", "alarm", "expected"} <= (parts := shown(found))
    assert "Route" not in parts and "Clusters: channels" in shown(model)


def test_a_camera_alone(watched, shown, camera_bundle, eventful):
    manifest = replace(camera_bundle.manifest, odometry=None, groups={}, features=())
    found = watched(replace(camera_bundle, manifest=manifest), eventful)
    assert "The picture stands still" in found.sentences["camera_fault"]
    assert {"Views", "clusters", "alarm", "expected"} <= shown(found)


def test_odometry_that_is_never_placed_is_drawn_alone(watched, shown, model, tmp_path):
    drive = replace(STOP, seconds=10, frame="relative", events=[Event("stop", 4, 4)])
    parts = shown(watched(model.bundle(), saved(drive, tmp_path / "drive")))
    assert {"The odometry&#39;s own track, which was never placed on the route", "error"} <= parts
    assert "clusters" not in parts


def test_a_map_of_lanes_alone(watched, shown, tmp_path):
    (tmp_path / "map.json").write_text(json.dumps(intersection.lane_map()))
    model = learn([], Options(map=tmp_path / "map.json"))
    write_recording(tmp_path / "drive", (s for s in intersection.drive(3, "off_road") if s.t > 70))
    found = watched(model.bundle(), tmp_path / "drive")
    distance, edge = map(float, re.findall(r"(\d\.\d+) m", found.sentences["off_route"]))
    assert edge == intersection.LANE_M / 2 < distance < 0.55
    assert {"Route", "lanes", "alarm"} <= shown(found)
    assert {"Site", "lanes"} <= (parts := shown(model)) and "Coverage" not in parts


def test_each_page_has_its_own_limit(watched, shown, model, tmp_path):
    stop = saved(STOP, tmp_path / "stop")
    paged = extend(model, [Recording(stop)], "halt")
    (page,) = paged.manifest.pages
    page = replace(page, limits={**page.limits, "too_slow_here": (0.0, 77.0)})
    paged = replace(paged, manifest=replace(paged.manifest, pages=(page,)))
    found = watched(paged.bundle(), stop)
    limit = Timeline(found.report.history, []).signal("too_slow_here").data[1]
    first = next(verdict.t for verdict in found.verdicts if verdict.page == "halt")
    assert [*zip(limit["x"], limit["y"], strict=True)][:2] == [
        (found.verdicts[0].t, model.manifest.limits["too_slow_here"][1]),
        (first, 77.0),
    ]
    assert "Route" in shown(found) and "Coverage of the first recordings" in shown(paged)


def test_styles_and_advice_get_strips_and_figures(watched, shown, laps, tmp_path):
    styles = {
        name: [Recording(saved(Drive(seconds=100, camera=False, style=name), tmp_path / name))]
        for name in ("normal", "aggressive")
    }
    model = learn([Recording(laps)], Options(styles=styles, actions=["control:speed"]))
    found = watched(model.bundle(), saved(replace(STOP, seconds=70), tmp_path / "stop"))
    history = found.report.history
    assert history.spells["style"][-1].word == found.verdicts[-1].style != ""
    assert {spell.word for spell in history.spells["advice"]} == {"stop", "go"}
    assert history.columns["advice:control:speed"][-1] == found.verdicts[-1].advice.values[0]
    assert "Route" in shown(found)


def test_a_report_never_replaces_an_input(laps, tmp_path, refusal):
    inside, model = laps / "report.html", tmp_path / "model"
    assert "outside the recording" in refusal("replay", BUNDLE, laps, "--report", inside)
    assert "outside the recording" in refusal("replay", BUNDLE, laps, "--report", BUNDLE / "a.html")
    assert "outside the recording" in refusal("learn", laps, "-o", model, "--report", inside)
    assert "outside the model" in refusal("learn", laps, "-o", model, "--report", model / "a.html")
    assert "must end in .html" in refusal("learn", laps, "-o", model, "--report", "flight.ulg")
    both = tmp_path / "both.html"
    assert "by both" in refusal("replay", BUNDLE, laps, "--report", both, "--csv", both)
    assert "name one with --report" in refusal("replay", BUNDLE, laps, "--occlusion")
    assert f"{laps}: has no camera" in refusal(
        "replay", BUNDLE, laps, "--report", both, "--occlusion"
    )
    assert not any(tmp_path.iterdir())


def test_a_failure_part_way_keeps_the_old_report(eventful, tmp_path, refusal):
    broken, report = shutil.copytree(eventful, tmp_path / "broken"), tmp_path / "old.html"
    (broken / "vehicle.csv").write_text("t,engaged\n0,1\n2,1\n3,7\n4,1\n")
    old = "<!doctype html>\n<title>old · edge-sa</title><h1>old</h1><p>Replayed with bundle"
    report.write_text(old)
    assert "vehicle.csv" in refusal("replay", BUNDLE, broken, "--report", report)
    assert report.read_text() == old


def test_learn_writes_its_report(model, laps, tmp_path, monkeypatch):
    monkeypatch.setattr("edge_sa.commands.learn.learn", lambda *_: model)
    report = tmp_path / "model.html"
    assert main(["learn", str(laps), "-o", str(tmp_path / "model"), "--report", str(report)]) == 0
    assert (
        "aim at 1 an hour; 200 s of held-out data could at best show under 54" in report.read_text()
    )


def test_a_failed_report_leaves_the_model(model, laps, tmp_path, refusal, monkeypatch):
    monkeypatch.setattr("edge_sa.commands.learn.learn", lambda *_: model)
    (tmp_path / "file").touch()
    line = refusal("learn", laps, "-o", tmp_path / "model", "--report", tmp_path / "file/a.html")
    assert str(tmp_path / "file") in line
    assert Model.open(tmp_path / "model").manifest.limits == model.manifest.limits


def test_a_missing_library_is_named_before_learning(laps, tmp_path, refusal, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("edge_sa.report")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    line = refusal("learn", laps, "-o", tmp_path / "model", "--report", tmp_path / "a.html")
    assert "needs jinja2" in line and not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["=1+1", "a;@SUM(1)", "a\n=1", "a\r+1", "a\t-1", 'a; "=1'])
def test_no_name_starts_a_formula_or_a_line_in_csv(model, name):
    file = io.StringIO(newline="")
    table = VerdictTable(file, replace(model.manifest, styles=(name,)))
    table.write(Verdict(1.0, "alarm", 1.0, name, (name,), -2.0, 0, 0, {name: 3.0}, style=name))
    header, row = csv.reader(file.getvalue().splitlines())
    assert len(header) == len(row) == 11 and row[5] == "-2.0000"
    assert header[8] == row[3] == row[4] == row[9] == row[10]
    assert not any(re.match(r'[\s"]*[-+=@]', part) for part in re.split("[;\t]", row[3]))
    assert re.sub(r"[\s']", "", row[3]) == re.sub(r"\s", "", name)
