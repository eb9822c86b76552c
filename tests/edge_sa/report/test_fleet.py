"""Many flights, judged once each and shown together."""

import csv
import html
import re
import shlex
import shutil
from dataclasses import replace
from math import nan

import pytest

from edge_sa.bundle import Bundle
from edge_sa.cli import main
from edge_sa.fleet.finding import Job, find_flights
from edge_sa.fleet.flight import Alarm, Flight, summarised
from edge_sa.fleet.overview import Overview
from edge_sa.fleet.page import Accepting, write_fleet_page
from edge_sa.fleet.places import recurring
from edge_sa.fleet.results import Result, Results
from edge_sa.recording import Recording, Sources, write_recording
from edge_sa.replay import replay
from edge_sa.runtime.verdict_table import VerdictTable
from edge_sa.simulator import Drive, Event
from edge_sa.tally import Times
from edge_sa.values import Odometry, Verdict
from tests.edge_sa import logfiles
from tests.edge_sa.report.crashing import Crashing

ODD = "=cart <b>&'2"  # a vehicle's name


def drive(path, seed, *events):
    Drive(seconds=60, seed=seed, camera=False, events=events).save(path)
    return path


@pytest.fixture(scope="module")
def depot(tmp_path_factory, bundle_path):
    """Three stops in one place, a quiet drive, one without odometry, a bad file and a black box."""
    root = tmp_path_factory.mktemp("depot")
    for seed, (vehicle, seconds) in enumerate((("one", 6), ("one", 12), (ODD, 7))):
        drive(root / vehicle / f"stop {seed}", 20 + seed, Event("stop", 20, seconds))
    quiet = Recording(drive(root / "one" / "quiet", 30))
    samples = (s for s in quiet.stream() if s.t < 10 or not isinstance(s, Odometry))
    write_recording(root / ODD / "blind", samples)
    (root / "one" / "torn.ulg").write_bytes(b"ULo")
    (root / "one" / "notes.txt").write_text("new tyres")
    clip = drive(root / "three" / "00007-0002-weaving", 31, Event("weave", 35, 12))
    bundle, log = Bundle.open(bundle_path), root / "three" / "00007-0001-verdicts"
    log.mkdir()
    with (log / "verdicts.csv").open("w") as file:
        table = VerdictTable(file, bundle.manifest)
        for verdict in replay(bundle, Recording(clip)):
            table.write(verdict)
        file.write("60.1,ala")
    return root


def fleet(bundle, folder, out, *options):
    files = "--report", out / "fleet.html", "--csv", out / "fleet.csv"
    assert main(list(map(str, ("fleet", bundle, folder, *files, *options)))) == 0
    with (out / "fleet.csv").open() as file:
        return {row["flight"]: row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def judged(depot, bundle_path, model, tmp_path_factory):
    out = tmp_path_factory.mktemp("fleet")
    model.save(out / "model")
    return out, fleet(bundle_path, depot, out, "--model", out / "model")


def test_flights_are_listed_worst_first_with_the_figures_of_a_replay(judged, depot, bundle_path):
    _, rows = judged
    assert list(rows)[-3:] == ["blind", "quiet", "torn.ulg"]
    alarm_s = [float(row["alarm_s"]) for row in list(rows.values())[:4]]
    assert alarm_s == sorted(alarm_s, reverse=True) and alarm_s[-1] > 3
    for name, path in (("stop 1", "one/stop 1"), ("run 7", "three/00007-0002-weaving")):
        verdicts = list(replay(Bundle.open(bundle_path), Recording(depot / path)))
        ticks = sum(verdict.state == "alarm" for verdict in verdicts)
        assert float(rows[name]["alarm_s"]) == pytest.approx(ticks / 10, abs=0.11)
    assert (rows["stop 1"]["causes"], rows["run 7"]["causes"]) == ("speed", "weaving")
    assert (rows["blind"]["vehicle"], rows["blind"]["lost"]) == (f"'{ODD}", "odometry")
    assert float(rows["blind"]["unjudged_s"]) == pytest.approx(51, abs=1)
    assert "ULog" in rows["torn.ulg"]["problem"] and rows["torn.ulg"]["alarm_s"] == ""


def test_the_command_for_a_recurring_alarm_accepts_it_and_nothing_else(judged, depot, tmp_path):
    out, _ = judged
    (commands,) = re.findall(r"(?s)<code>(.*?)</code>", (out / "fleet.html").read_text())
    for command in html.unescape(commands).split(" &&\n"):
        assert main(shlex.split(command)[1:]) == 0
    drive(tmp_path / "van" / "again", 40, Event("stop", 20, 7))
    drive(tmp_path / "van" / "elsewhere", 41, Event("stop", 33, 7))
    rows = fleet(out / "model-place1-bundle", tmp_path / "van", tmp_path)
    assert (rows["again"]["causes"], rows["elsewhere"]["causes"]) == ("", "speed")


def test_only_what_changed_is_judged_again(depot, bundle_path, tmp_path, capsys):
    folder = shutil.copytree(depot / "one", tmp_path / "one")
    first = fleet(bundle_path, folder, folder)
    assert "3 flights of 1 vehicle, 0 judged before: 2 with alarms" in capsys.readouterr().out
    assert fleet(bundle_path, folder, folder) == first
    assert "3 judged before" in capsys.readouterr().out
    shutil.copy(folder / "stop 0" / "odometry.csv", folder / "quiet")
    assert first["quiet"]["causes"] == "" != fleet(bundle_path, folder, folder)["quiet"]["causes"]
    assert "2 judged before" in capsys.readouterr().out
    (tmp_path / "a.toml").write_text('causes.speed = "off"')
    rows = fleet(bundle_path, folder, folder, "--config", tmp_path / "a.toml")
    assert "0 judged before" in capsys.readouterr().out and "speed" not in rows["stop 1"]["causes"]


def test_a_flight_that_kills_its_worker_does_not_stop_the_rest(bundle_path, tmp_path):
    jobs = [Job("cart", str(n), (tmp_path / str(n),)) for n in range(8)]
    results = Results(tmp_path / "kept", Crashing(bundle_path, Sources(), None, "")).of(jobs, 2)
    found = sorted((r.job.name, "crashed" in r.flight.problem) for r in results)
    assert found == [(str(n), n == 3) for n in range(8)]


def test_what_counts_as_a_flight_and_whose_it_is(tmp_path, bundle_path):
    for folder in ("a/may/tub", "a/split", "b/app/later", "b/gps"):
        (tmp_path / folder).mkdir(parents=True)
    logfiles.ulog(tmp_path / "a/may/1.ulg", 1)
    for name in ("1.labels.csv", "1.mp4", "2.bin", "tub/catalog_0.catalog", ".3.ulg"):
        (tmp_path / "a/may" / name).touch()
    for part in range(2):
        logfiles.bag(tmp_path / f"a/split/x_{part}.bag", 1)
        (tmp_path / f"b/gps/{part}.csv").write_text("time,lat,lon\n")
    (tmp_path / "b/app/Location.csv").write_text("time,lat,lon\n")
    (tmp_path / "b/app/Gyroscope.csv").write_text("time,x,y\n")
    (tmp_path / "b/app/later/odometry.csv").touch()
    (tmp_path / "b/gone.tlog").symlink_to("nowhere")
    (tmp_path / "b/loop").symlink_to(tmp_path)
    manifest = Bundle.open(bundle_path).manifest
    names = [("a", "may/1.ulg"), ("a", "may/2.bin"), ("a", "may/tub"), ("a", "split")]
    names += [
        ("b", "app"),
        ("b", "app/later"),
        ("b", "gone.tlog"),
        ("b", "gps/0.csv"),
        ("b", "gps/1.csv"),
    ]
    for folders in ([tmp_path], [tmp_path / "a", tmp_path / "b"]):
        assert [job[:2] for job in find_flights(folders, manifest)] == names


def test_it_replaces_no_other_file(depot, bundle_path, tmp_path, refusal):
    start = "fleet", bundle_path, depot, "--report", tmp_path / "a.html"
    (tmp_path / "a_flights").mkdir()
    (tmp_path / "a_flights" / "mine").write_text("t")
    assert "would be lost" in refusal(*start, "--csv", tmp_path / "a_flights" / "mine")
    assert "outside the flights" in refusal(*start, "--csv", depot / "one/quiet/new.csv")
    assert "holds other files" in refusal(*start)
    assert "no log, recording" in refusal("fleet", bundle_path, tmp_path, *start[3:])


def flown(name, vehicle="quad", alarms=(), **fields):
    causes = {own.cause: sum(a.cause == own.cause for a in alarms) for own in alarms}
    flight = Flight(times=Times(180), alarms=list(alarms), causes=causes)
    return Result(Job(vehicle, name, (name,)), replace(flight, **fields), "", True)


def test_a_trim_that_grows_is_named_and_one_that_wanders_is_not(tmp_path, bundle_path):
    wander = [0, 3, -3, 4, -2, 1, -4, 3, 0, -3, 4, 2]
    results = [
        flown(f"{n}.bin", readings={"trim_1": wander[n], "trim_2": n / 2, "vibration": 9 + n % 2})
        for n in range(12)
    ]
    page = tmp_path / "a.html"
    write_fleet_page(
        page, tmp_path, Bundle.open(bundle_path), Overview(results), Accepting(None, ())
    )
    assert [html.unescape(line) for line in re.findall('"drift">(.*)</li>', page.read_text())] == [
        "<b>quad</b>: motor 2's trim went from 0.2% to 5.2% over its last 12 flights."
    ]


def test_readings_are_those_of_normal_flight():
    def verdict(t, state, trim, vibration):
        causes, signals = (
            ("channel:imu",) * (state == "alarm"),
            {"trim_1": trim, "vibration": vibration},
        )
        return Verdict(t, state, 0, "".join(causes), (), nan, nan, nan, signals, causes=causes)

    ticks = [("standby", 0, 0)] * 9 + [("normal", 1, 8), ("normal", 2, 9), ("alarm", 30, 50)]
    flight = summarised((verdict(t, *own) for t, own in enumerate(ticks)), 0j)
    assert flight.readings == {"trim_1": 2, "vibration": 9}


def test_a_place_is_accepted_from_flights_without_other_alarms_and_a_fault_never():
    def at(x, cause="speed", parts=()):
        return Alarm(0, 5, cause, parts, (x, 0))

    results = [flown("a", alarms=[at(0), at(50)]), flown("b", alarms=[at(2)])]
    results += [flown("c", alarms=[at(100), at(101)])]
    results += [flown(n, alarms=[at(0, "channel:compass", ("compass",)), at(200)]) for n in "de"]
    found = {(p.cause, p.centre): p for p in recurring(results, speed=1.0)}
    assert {key: ([r.job.name for r in p.teachers], p.others) for key, p in found.items()} == {
        ("speed", 1): (["b"], 0),
        ("speed", 200): (["d"], 1),
        ("channel:compass", 0): ([], 0),
    }


@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_leads_to_a_flight_and_back(judged, browser, width):
    out, _ = judged
    size = {"width": width, "height": 844}
    with browser.new_context(offline=True, viewport=size, has_touch=True) as context:
        page, complaints = context.new_page(), []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto((out / "fleet.html").as_uri())
        assert page.inner_text("#answer h2") == "4 of 6 flights had alarms"
        assert ODD in page.inner_text("#vehicles") and "torn.ulg" in page.inner_text("#failed")
        page.locator(".map").scroll_into_view_if_needed()
        page.tap(".pins .pin")
        assert "speed in 3 flights of 2 vehicles" in page.inner_text(".entry:target")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for name in ("stop 1", "00007-0002-weaving"):
            page.locator("#flights").get_by_text(name, exact=True).tap()
            page.wait_for_url(re.compile("_flights/"))
            page.locator(".plot").first.scroll_into_view_if_needed()
            page.wait_for_selector(".drawn")
            assert page.inner_text("h1") == name
            page.tap("#back")
            page.wait_for_selector("#vehicles")
    assert complaints == []
