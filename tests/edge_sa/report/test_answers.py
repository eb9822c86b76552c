"""What each page says first: whether a drive was judged, and whether a model has enough data."""

import re
from dataclasses import replace

import numpy as np
import pytest

from edge_sa.calibration.learn import Options, learn
from edge_sa.calibration.model import SUMMARY, Model, Summary
from edge_sa.recording import Recording, write_recording
from edge_sa.replay import begin_replay
from edge_sa.report.clock import minutes
from edge_sa.report.colours import CAUSE_COLOURS, cause_colours
from edge_sa.report.learning import write_model_report
from edge_sa.report.readiness import readiness_of
from edge_sa.report.replay import ReplayReport
from edge_sa.simulator import Drive, Event
from edge_sa.telemetry import PARTS
from edge_sa.values import CAUSES, Engagement, Odometry
from tests.airframes import copter
from tests.edge_sa.report.browsing import PHONE, drawn, traces
from tests.support import changed

QUIET = Drive(seconds=60, seed=40, camera=False)
BORDER = "answer => getComputedStyle(answer).borderLeftColor"


@pytest.fixture
def replayed(tmp_path_factory):
    def run(bundle, stream, frame="site", **options):
        write_recording(path := tmp_path_factory.mktemp("run") / "drive", stream, frame=frame)
        report = ReplayReport(bundle, Recording(path))
        list(report.watch(*begin_replay(bundle, Recording(path), **options)))
        return report

    return run


@pytest.fixture
def answer(tmp_path):
    """Of a model that is learned from a stream."""

    def run(stream, **options):
        write_recording(tmp_path / "laps", stream)
        model = learn([Recording(tmp_path / "laps")], Options(**options))
        return readiness_of(model.manifest, SUMMARY.read(model.tables), 1.0)

    return run


def without_odometry(drive, start, end=np.inf):
    return changed(drive.stream(), Odometry, lambda s: None if start < s.t < end else s)


def test_a_drive_whose_odometry_died_does_not_look_healthy(replayed, model, opened, tmp_path):
    replayed(model.bundle(), QUIET.stream()).write(tmp_path / "well.html")
    replayed(model.bundle(), without_odometry(QUIET, 10)).write(tmp_path / "dead.html")
    well, dead = opened(tmp_path / "well.html"), opened(tmp_path / "dead.html")
    assert well.inner_text("#answer h2") == "No alarms, and every sensor worked"
    assert dead.inner_text("#answer h2") == "No alarms, but not all was judged"
    lost = r"The odometry was lost for 0:(49|50) of 1:00: 0:10\.\d to 1:00\.0\."
    assert re.fullmatch(lost, dead.inner_text("#answer li"))
    assert len({page.eval_on_selector("#answer", BORDER) for page in (well, dead)}) == 2

    true = np.array([complex(s.x, s.y) for s in QUIET.stream() if isinstance(s, Odometry)])
    measured = true[: len(true) * 11 // 60]
    shown = {
        t["name"]: np.array(t["x"]) + 1j * np.array(t["y"]) for t in traces(drawn(dead, ".map"))
    }
    assert shown.keys() == {"clusters", "middles", "starting", "normal", "odometry lost"}
    track = np.r_[shown["normal"], shown["odometry lost"]]
    assert abs(track[np.isfinite(track), None] - measured).min(1).max() < 0.5

    summaries = well.locator("summary").all_inner_texts()
    assert "position_jump: nothing found (1 signal)" in summaries
    assert all(re.fullmatch(r"\D+ \(\d+ signals?\)", text) for text in summaries)


def test_a_missing_or_left_out_camera_is_said(replayed, camera_bundle):
    short = replace(QUIET, seconds=10)
    missing = replayed(camera_bundle, short.stream()).outcome()
    left_out = replayed(camera_bundle, short.stream(), left_out=["camera"]).outcome()
    assert missing.gaps == ["Nothing usable came from the camera, so it was not judged."]
    assert left_out.gaps == ["This replay left out the camera."]
    assert missing.state == left_out.state == "no_data"


def test_a_muted_cause_is_said(replayed, model):
    found = replayed(model.bundle(), replace(QUIET, seconds=10).stream(), causes={"speed": "off"})
    assert found.outcome().notes[-1] == "Never judged, being muted or without data: speed."


def test_the_camera_s_track_bridges_a_loss_and_is_marked_as_such(replayed, camera_bundle):
    report = replayed(camera_bundle, without_odometry(Drive(seconds=20, seed=40), 5, 14))
    shown = {trace["name"]: trace for trace in report.maps()[0].figure.data}
    assert np.isfinite(shown["by the camera"]["x"]).sum() == pytest.approx(88, abs=8)
    assert re.match(r"The odometry was lost for 0:09 of 0:20", report.outcome().gaps[0])


def test_a_drive_that_is_never_engaged_or_placed_says_so(replayed, model):
    drive = replace(QUIET, seconds=14)
    idle = [Engagement(0.0, False), *changed(drive.stream(), Engagement, lambda s: None)]
    assert replayed(model.bundle(), idle).outcome()[:2] == ("no_data", "Nothing was judged")
    standing = changed(drive.stream(), Odometry, lambda s: Odometry(s.t, 0, 0))
    muted = {"speed": "off", "channel": "off"}
    gaps = replayed(model.bundle(), standing, "relative", causes=muted).outcome().gaps
    assert "The route was not judged for 0:14, as it was not found." in gaps


def test_a_warning_gets_a_sentence_unless_it_is_part_of_an_alarm(replayed, model, opened, tmp_path):
    drive = replace(QUIET, seconds=30, events=[Event("stop", 5, 3), Event("jump", 18, 5)])
    report = replayed(model.bundle(), drive.stream(), causes={"speed": "warning", "channel": "off"})
    report.write(tmp_path / "a.html")
    page = opened(tmp_path / "a.html")
    assert page.inner_text("#answer h2") == "1 alarm and 1 warning"
    assert "The position jumped" in page.inner_text("#alarms")
    assert re.search(r"Too slow: .* 0\.0\d m/s where", page.inner_text("#warnings .entry"))


def test_an_alarm_without_a_position_still_has_a_pin(replayed, camera_bundle):
    drive = Drive(seconds=16, seed=40, events=[Event("covered", 9, 6)])
    report = replayed(camera_bundle, without_odometry(drive, 5))
    (pin,) = report.maps()[0].figure.pins
    last = [s for s in drive.stream(camera=False) if isinstance(s, Odometry) and s.t < 9][-1]
    assert np.hypot(pin.x - last.x, pin.y - last.y) < 3


@pytest.mark.parametrize(
    ("seconds", "decimals", "text"),
    [(0, 0, "0:00"), (59.96, 1, "1:00.0"), (727.5, 1, "12:07.5"), (3727, 0, "1:02:07")],
)
def test_minutes_and_seconds(seconds, decimals, text):
    assert minutes(seconds, decimals) == text


def test_each_cause_has_a_colour_of_its_own_on_every_page():
    built_in = [*CAUSES, *(f"channel:{part}" for part in PARTS)]
    colours = cause_colours([*built_in, *(f"channel:{name}" for name in "abcdef")])
    assert {*built_in} == CAUSE_COLOURS.keys() and len(colours) == len(built_in) + 6
    rgb = np.array([[*bytes.fromhex(colour[1:])] for colour in colours.values()])
    assert np.sort(np.linalg.norm(rgb[:, None] - rgb, axis=2))[:, 1].min() > 30
    assert cause_colours(["channel:a", "speed"]).items() <= colours.items()


def test_a_model_s_page_leads_with_what_to_record_and_where(opened, tmp_path):
    replace(QUIET, seconds=40, seed=1).save(tmp_path / "lap")
    model = learn([Recording(tmp_path / "lap")], Options(route="yes"))
    write_model_report(tmp_path / "a.html", model, "model", 1.0)
    page = opened(tmp_path / "a.html", PHONE)
    assert page.locator("h2").first.inner_text() == "Record more before you rely on this model"
    steps = page.inner_text("#answer")
    assert re.search(r"Go again along the \d\d m that were passed only once", steps)
    assert "record about 3.0 h more" in steps and "Places are not judged" not in steps
    finds, misses = page.locator("#abilities ul").all_inner_texts()
    assert "a detour, held for 10 s: an alarm from" in finds and "without a camera" in misses
    drawn(page, ".map")
    page.tap(".map .pin")
    assert "m passed only once" in page.inner_text(":target")


def test_enough_depends_on_the_budget_and_on_the_alarms(model):
    learned = SUMMARY.read(model.tables)
    trial = readiness_of(model.manifest, learned, 10.0)
    assert trial.state == "warning" and "record about 15 min more" in trial.steps[0]
    assert readiness_of(model.manifest, learned, 60.0)[:3] == ("normal", "Enough was recorded", [])
    noisy = readiness_of(model.manifest, learned._replace(alarms=np.array([5, 200.0])), 60.0)
    assert noisy.state == "alarm" and "5 false alarms, which is 90.0 an hour" in noisy.steps[0]


def test_one_lap_is_why_places_are_not_judged(answer):
    found = answer(replace(QUIET, seconds=30, seed=1).stream())
    assert re.match(r"About [12]\d% of the distance .* a route needs 70%", found.placeless)
    assert found.state == "alarm" and "no route" in found.misses[0]


def test_an_option_is_why_places_are_not_judged(answer):
    found = answer(replace(QUIET, seconds=80).stream(), route="no")
    assert "learned with --route no" in found.placeless and found.state == "warning"


def test_a_target_is_why_places_are_not_judged(answer):
    found = answer(copter(0))
    assert found.placeless.startswith("The autopilot reports its target")
    assert any(line.startswith("a weak motor, once it needs about") for line in found.finds)


def test_a_model_that_kept_nothing_of_its_recordings_gets_a_page(camera_bundle, tmp_path):
    assert SUMMARY.find(camera_bundle.tables) in (None, Summary())
    model = Model(camera_bundle.manifest, camera_bundle.tables, camera_bundle.networks)
    write_model_report(tmp_path / "a.html", model, "old")
    text = (tmp_path / "a.html").read_text()
    assert "does not say how much it was learned from" in text and "a covered or frozen" in text
