"""Both reports in a browser."""

import csv
import re
from dataclasses import replace

import numpy as np
import pytest

from edge_sa.calibration.learn import learn
from edge_sa.calibration.model import Model
from edge_sa.cli import main
from edge_sa.demo import BUNDLE
from edge_sa.recording import Label, Recording
from edge_sa.replay import begin_replay
from edge_sa.report.colours import COLOURS
from edge_sa.report.learning import write_model_report
from edge_sa.report.replay import ReplayReport
from edge_sa.simulator import Drive, Event
from edge_sa.values import Channels, Engagement, Odometry
from tests.edge_sa.report.browsing import RANGE, drawn, traces

HOSTILE = '<a href="x">a</a><img src=x onerror=window.ran=1></script>&amp;%{x}'


def run(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def test_a_replay_shows_what_the_csv_holds(eventful, camera_bundle, opened, tmp_path, capsys):
    report, table = tmp_path / "report.html", tmp_path / "table.csv"
    run("replay", BUNDLE, eventful, "--report", report, "--csv", table, "--occlusion")
    rows, page = list(csv.DictReader(table.read_text().splitlines())), opened(report)
    lines = capsys.readouterr().out.splitlines()
    printed = [re.match(r"alarm from (\S+) s to (\S+) s: (\w+)", line) for line in lines]
    listed = [
        text.splitlines()[1].split(" ", 1)
        for text in page.locator("#alarms .entry").all_inner_texts()
    ]
    assert listed == [
        [cause, f"0:{start:0>4} to 0:{end:0>4}"]
        for start, end, cause in (found.groups() for found in printed if found)
    ]
    assert [cause for cause, _ in listed] == ["speed", "scene", "camera_fault"]

    route = {trace["name"]: trace for trace in traces(drawn(page, ".map"))}
    assert len(route["middles"]["x"]) == len(camera_bundle.tables["chain/prior"])
    for state in ("normal", "alarm"):
        x = np.array([float(row["x"]) for row in rows if row["state"] == state])
        assert route[state]["colour"] == COLOURS[state]
        assert np.nanmin(abs(x[:, None] - route[state]["x"]), 1).max() < 1e-4

    captions = page.locator("#alarm-2 figcaption b").all_inner_texts()
    assert captions[:4] == ["Frame", "As the model sees it", "Expected frame", "Error"]
    assert captions[4:] == ["Positioning", "Prediction", "Update"]
    assert page.locator("#attention img").count() >= 8
    assert page.evaluate("[...document.images].every(image => image.naturalWidth >= 128)")
    arrows = [
        trace["name"]
        for trace in traces(drawn(page, "#alarm-1 div:has(> h3:has-text('Velocity')) > .chart"))
    ]
    assert {"expected", "actual", "error"} <= {*arrows}

    signal, limit, *_ = traces(drawn(page, ".signal:has(code:text-is('too_slow_here')) .plot"))
    assert signal["x"] == [float(row["t"]) for row in rows]
    expected = [float(row["too_slow_here"] or "nan") for row in rows]
    np.testing.assert_allclose(signal["y"], expected, rtol=1e-4)
    assert limit["y"] == [camera_bundle.manifest.limits["too_slow_here"][1]] * 2


def test_signals_zoom_together(seen, opened, tmp_path):
    seen.report.write(tmp_path / "report.html")
    page = opened(tmp_path / "report.html")
    score = drawn(page, "#time .shaded")
    box, whole = score.bounding_box(), score.evaluate(RANGE)
    page.mouse.move(box["x"] + 350, box["y"] + 40)
    page.mouse.down()
    page.mouse.move(box["x"] + 640, box["y"] + 40, steps=3)
    page.mouse.up()
    page.wait_for_selector("#time .shaded .zoombox", state="detached")
    start, end = zoomed = score.evaluate(RANGE)
    assert (start, end) == pytest.approx((8.2, 16.4), abs=0.5)
    assert drawn(page, "#time .time:not(.shaded)").evaluate(RANGE) == zoomed
    assert drawn(page, "details[open] .plot").evaluate(RANGE) == zoomed
    page.click("#whole")
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    assert score.evaluate(RANGE) == whole


class Renamed(Recording):
    """The readers of files tidy names, but a source in Python need not."""

    def __init__(self, path):
        super().__init__(path)
        self.channels = {HOSTILE: (HOSTILE, "b", "c")}

    def stream(self, **options):
        yield Engagement(0.0, True, HOSTILE)
        for s in super().stream(**options):
            if isinstance(s, Channels):
                yield s._replace(group=HOSTILE, names=self.channels[HOSTILE])
            elif isinstance(s, Odometry):
                yield s

    def labels(self):
        return [Label(1, 19, HOSTILE)]


def test_names_stay_text(laps, opened, tmp_path):
    path = tmp_path / "<i>run\udcff"
    Drive(seconds=20, seed=40, camera=False, events=[Event("stop", 7, 4)]).save(path)
    model = learn([Renamed(laps)])
    write_model_report(tmp_path / "learn.html", model, HOSTILE)
    report = ReplayReport(model.bundle(), Renamed(path))
    list(report.watch(*begin_replay(model.bundle(), Renamed(path))))
    report.write(tmp_path / "replay.html")
    for name, title in (("learn", HOSTILE), ("replay", "<i>run?")):
        page = opened(tmp_path / f"{name}.html")
        assert page.inner_text("h1") == title
        assert f"channel:{HOSTILE}:{HOSTILE}" in page.locator("code").all_text_contents()
    strips = drawn(page, "#time .time:not(.shaded)")
    texts = strips.eval_on_selector_all("text", "all => all.map(e => e.textContent)")
    assert texts.count(HOSTILE) == 2  # the mode and the label
    box = strips.bounding_box()
    page.mouse.move(box["x"] + 600, box["y"] + box["height"] - 32, steps=2)
    assert page.wait_for_selector(".hovertext").text_content() == HOSTILE
    assert page.locator("main i, main img, svg a").count() == 0
    assert page.evaluate("window.ran") is None
    buttons = page.locator(".modebar-btn").evaluate_all("all => all.map(e => e.dataset.title)")
    assert "Zoom" in buttons and not re.search("share|cloud", " ".join(buttons), re.I)


def test_a_model_shows_its_clusters_losses_and_reconstructions(
    camera_bundle, model, opened, tmp_path
):
    frames, size = camera_bundle.tables["sample/frames"], len(camera_bundle.tables["chain/prior"])
    learned = {
        "learned/losses": np.array([[10, 9.0, 8.0], [20, 5.0, 4.0], [30, 3.0, 6.0]]),
        "learned/frames": frames,
        "learned/unseen": np.arange(len(frames)) % 2 == 0,
        "learned/seconds": np.arange(size) + 1.0,
        "learned/held_out_s": np.array(100.0),
        "learned/track": model.tables["learned/track"][:400],  # a lap and a half
    }
    tables = {**camera_bundle.tables, **learned}
    whole = replace(Model(camera_bundle.manifest, tables), networks=camera_bundle.networks)
    write_model_report(tmp_path / "report.html", whole, "model", 2.0)
    page = opened(tmp_path / "report.html")
    site = {trace["name"]: trace for trace in traces(drawn(page, ".map"))}
    assert len(site["middles"]["x"]) == size
    assert len(site["passed only once"]["x"]) > 10
    coverage = page.inner_text("#coverage")
    assert "aim at 2 an hour; 100 s of held-out data could at best show under 110" in coverage
    assert "m passed only once" in coverage
    assert [t["y"] for t in traces(drawn(page, ".scene .plot"))] == [[9, 5, 3], [8, 4, 6], [4]]
    captions = page.locator(".scene figcaption").all_inner_texts()
    assert {"Frame held out", "Frame trained on", "Reconstruction"} <= {*map(str.strip, captions)}
    errors = [float(text.split()[2][:-1]) for text in captions if text.startswith("Error")]
    assert 0.05 < min(errors) <= max(errors) < camera_bundle.manifest.limits["reconstruction"][1]
    assert page.locator("#limits tr").count() == len(camera_bundle.manifest.limits) + 1
