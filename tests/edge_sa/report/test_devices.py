"""The pages with a mouse, with a finger and on paper."""

import re
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from math import dist

import pytest

from edge_sa.commands.outputs import REPLAY_REPORT
from edge_sa.recording import write_recording
from edge_sa.report import alarms
from edge_sa.report.learning import write_model_report
from edge_sa.simulator import Drive, Event
from tests.edge_sa.report.browsing import DESKTOP, PHONE, RANGE, TABLET, centred, drawn, swipe

NEW_YEAR = 1_767_225_600  # 2026
CARDS = 4
TOUCH = pytest.mark.parametrize("device", [PHONE, TABLET], ids=["phone", "tablet"])
ANY = pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["mouse", "touch"])
IN_VIEW = "e => (({top, bottom}) => top < innerHeight && bottom > 0)(e.getBoundingClientRect())"
COLOUR = "all => all.map(e => getComputedStyle(e).backgroundColor)"
# How far each figure and table reaches beyond its box, or null for a figure that is not drawn.
BEYOND = """() => [...document.querySelectorAll(".plot, table")].filter(e => e.checkVisibility())
    .map(e => (e.matches("table") ? e : e.querySelector(".main-svg"))?.getBoundingClientRect().right
        - e.closest(".panel").getBoundingClientRect().right).map(d => isNaN(d) ? null : d)"""


@pytest.fixture(scope="module")
def busy(watched, model, tmp_path_factory):
    """A page of a drive on Unix time, whose alarms lie close together and outnumber its cards."""
    folder = tmp_path_factory.mktemp("busy")
    events = [Event(("stop", "jump")[i % 2], 6 + 13 * i, 4) for i in range(14)]
    drive = Drive(seconds=190, seed=40, camera=False, events=events)
    write_recording(folder / "drive", (s._replace(t=s.t + NEW_YEAR) for s in drive.stream()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(alarms, "MOST_PICTURED", CARDS)
        report = watched(model.bundle(), folder / "drive").report
    report.write(folder / "replay.html")
    write_model_report(folder / "model.html", model, "model")
    assert len(report.alarms.all) >= 12
    return folder / "replay.html", report


def press(page, device, selector):
    (page.tap if device.get("has_touch") else page.click)(selector)


@ANY
def test_every_alarm_has_a_pin_that_leads_to_it(busy, opened, device):
    path, report = busy
    page, carded = opened(path, device), {alarm.number for alarm in report.alarms.pictured}
    drawn(page, ".map")
    boxes = [pin.bounding_box() for pin in page.locator(".map .pin").all()]
    assert len(boxes) == len(report.alarms.all) > len(carded) == CARDS
    assert min(dist((a["x"], a["y"]), (b["x"], b["y"])) for a, b in combinations(boxes, 2)) >= 26
    for number in range(1, len(boxes) + 1):
        press(page, device, f".map .pin:text-is('{number}')")
        target = page.wait_for_selector(
            f"#{'alarm' if number in carded else 'entry'}-{number}:target"
        )
        assert target.evaluate(IN_VIEW)


def test_pins_follow_a_zoom(busy, opened):
    page = opened(busy[0])
    x, y = centred(drawn(page, ".map"))
    before = page.locator(".map .pin").count()
    page.mouse.move(x, y + 20)
    page.mouse.down()
    page.mouse.move(x + 260, y + 150, steps=3)
    page.mouse.up()
    page.wait_for_function("n => document.querySelectorAll('.map .pin').length < n", arg=before)
    assert page.locator(".map .pin").count() > 0


@ANY
def test_a_card_has_a_map_and_ways_back(busy, opened, device):
    page, number = opened(busy[0], device), busy[1].alarms.pictured[-1].number
    card = f"#alarm-{number}"
    assert drawn(page, f"{card} .place").query_selector(".pin").inner_text() == str(number)
    for link, target in (("the map", "#map"), ("the list", f"#entry-{number}")):
        press(page, device, f"{card} nav a:has-text('Back to {link}')")
        assert page.wait_for_selector(f"{target}:target").evaluate(IN_VIEW)


def test_a_card_s_chart_shows_the_numbers_of_its_sentence(seen, opened, tmp_path):
    seen.report.write(tmp_path / "a.html")
    page = opened(tmp_path / "a.html")
    for number, title in enumerate(("Speed, m/s", "Probability, %", "Picture's contrast"), 1):
        labels = drawn(page, f"#alarm-{number} .clock").query_selector_all(".annotation-text")
        actual, expected = (label.text_content() for label in labels)
        assert f" is {actual} where {expected} is " in page.inner_text(f"#alarm-{number} h2")
        assert page.inner_text(f"#alarm-{number} h3") == title
    page.click("#alarm-3 a:has-text('Its signals')")
    assert page.inner_text(":target .signal b") == "Picture's contrast"


@ANY
def test_the_list_hides_nothing_and_the_legend_explains_its_colours(busy, opened, device):
    page = opened(busy[0], device)
    scrolls = "all => all.filter(e => /auto|scroll/.test(getComputedStyle(e).overflowY)).length"
    assert page.eval_on_selector_all("main *", scrolls) == 0
    causes = page.locator("#alarms .entry b").all_inner_texts()
    assert causes == [alarm.cause for alarm in busy[1].alarms.all]
    names = page.locator("#map .key").all_inner_texts()
    legend = dict(zip(names, page.eval_on_selector_all("#map .swatch", COLOUR), strict=True))
    assert len({*legend.values()}) == len(legend) > 1
    drawn(page, ".map")
    for pins in (".map .pin", "#alarms .pin"):
        assert page.eval_on_selector_all(pins, COLOUR) == [legend[cause] for cause in causes]


@TOUCH
@pytest.mark.parametrize("figure", [".map", "#time .shaded", ".card .clock"])
def test_a_swipe_on_a_figure_scrolls_the_page(busy, opened, device, figure):
    page = opened(busy[0], device)
    start = centred(plot := drawn(page, figure))
    top, whole = page.evaluate("scrollY"), plot.evaluate(RANGE)
    swipe(page, start, 25, -120)
    page.wait_for_function("top => scrollY > top + 60", arg=top)
    assert plot.evaluate(RANGE) == whole


@pytest.mark.parametrize("figure", [".map", "#time .shaded"])
def test_a_finger_zooms_after_the_button_and_the_button_resets(busy, opened, figure):
    page = opened(busy[0], PHONE)
    plot = drawn(page, figure)
    low, high = whole = plot.evaluate(RANGE)
    page.tap(f"{figure} button.zoom")
    start, top = centred(plot), page.evaluate("scrollY")
    swipe(page, start, -80, 30)
    width = "([plot, most]) => plot.layout.xaxis.range[1] - plot.layout.xaxis.range[0] < most"
    page.wait_for_function(width, arg=[plot, (high - low) / 2])
    assert page.evaluate("scrollY") == top
    page.tap(f"{figure} button.zoom")
    page.wait_for_function(width.replace("<", ">"), arg=[plot, 0.99 * (high - low)])
    assert plot.evaluate(RANGE) == pytest.approx(whole)


@TOUCH
@pytest.mark.parametrize("name", ["replay.html", "model.html"])
def test_nothing_is_wider_than_the_screen(busy, opened, device, name):
    page = opened(busy[0].with_name(name), device)
    for plot in page.locator(".plot:visible").all():
        plot.scroll_into_view_if_needed()
        plot.locator(".main-svg").first.wait_for()
    assert max(page.evaluate(BEYOND)) <= 0
    assert page.evaluate("document.documentElement.scrollWidth") == device["viewport"]["width"]
    if name == "model.html":  # a table that became a list keeps its headings
        assert page.locator("#limits .stacked").count() == (device is PHONE)
        assert page.locator("#limits [data-heading=limit]").count() > 10


@ANY
@pytest.mark.parametrize("name", ["replay.html", "model.html"])
def test_every_figure_is_printed_whole(busy, opened, device, name):
    page = opened(busy[0].with_name(name), device)
    width = drawn(page, ".map").bounding_box()["width"]
    paper = "document.querySelector('main').offsetWidth"
    page.evaluate(f"addEventListener('beforeprint', () => window.seen = [{paper}, ({BEYOND})()])")
    assert page.pdf(format="A4").startswith(b"%PDF")
    pixels, beyond = page.evaluate("window.seen")
    assert pixels <= (210 - 2 * 12) / 25.4 * 96
    assert len(beyond) > 2 and None not in beyond and max(beyond) <= 0
    plot = drawn(page, ".map")
    page.wait_for_function("([p, w]) => Math.abs(p.layout.width - w) < 1", arg=[plot, width])


def test_unix_times_are_minutes_from_the_start_and_the_time_of_day(busy, opened):
    page = opened(busy[0])
    assert page.inner_text("#start").endswith("which was at 2026-01-01 00:00:00 UTC.")
    span = r"(\d:\d\d)\.\d to \d:\d\d\.\d \(from 00:0\1 UTC\)"
    assert re.search(span, page.inner_text("#entry-9"))
    x, y = centred(score := drawn(page, "#time .shaded"))
    ticks = "all => all.map(tick => tick.textContent)"
    assert score.eval_on_selector_all(".xtick", ticks)[:5] == [
        "0:00",
        "0:15",
        "0:30",
        "0:45",
        "1:00",
    ]
    page.mouse.move(x, y + 35, steps=2)
    assert re.search(
        r"at 1:3\d\.\d, 00:01:3\d UTC", page.wait_for_selector(".hovertext").text_content()
    )
    page.click("#entry-9")
    drawn(page, "#time .shaded")
    page.wait_for_function("plot => plot.layout.xaxis.ticktext[0] > '1:'", arg=score)
    drawn(page, ".card .clock")
    assert str(NEW_YEAR)[:6] not in page.inner_text("main")


def test_a_fleet_s_pages_share_one_script_and_lead_back(busy, opened, tmp_path):
    shared, paths = tmp_path / "a #1?", [tmp_path / f"flights/{i}.html" for i in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda path: busy[1].write(path, shared, "../fleet.html"), paths))
    (script,) = shared.iterdir()
    assert paths[0].stat().st_size < busy[0].stat().st_size - 0.99 * script.stat().st_size
    assert REPLAY_REPORT.match(paths[0].read_bytes())
    page = opened(paths[0], also=[script])
    assert page.eval_on_selector("#back", "a => a.href") == (tmp_path / "fleet.html").as_uri()
    assert opened(busy[0]).locator("#back").count() == 0
