import shutil
from typing import NamedTuple

import pytest

from edge_sa.recording import Recording
from edge_sa.replay import begin_replay
from edge_sa.report.replay import ReplayReport
from edge_sa.simulator import Drive, Event
from tests.edge_sa.report.browsing import DESKTOP

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]
EVENTS = [Event("stop", 5, 4), Event("obstacle", 18, 3), Event("covered", 26, 3)]


class Watched(NamedTuple):
    report: ReplayReport
    verdicts: list

    @property
    def sentences(self):
        """The first of each cause, from an alarm that it leads if there is one."""
        moments = [moment for alarm in self.report.alarms.all for moment in alarm.moments]
        moments = [alarm.moments[0] for alarm in self.report.alarms.all] + moments
        return {
            m.signal.cause: self.report.history.sentence(m.signal, m.row) for m in reversed(moments)
        }


@pytest.fixture(scope="session")
def watched():
    """Replay a recording's folder into a report."""

    def run(bundle, path):
        report = ReplayReport(bundle, Recording(path))
        return Watched(report, list(report.watch(*begin_replay(bundle, Recording(path)))))

    return run


@pytest.fixture(scope="session")
def eventful(tmp_path_factory):
    path = tmp_path_factory.mktemp("recordings") / "eventful"
    Drive(seconds=32, seed=40, events=EVENTS).save(path)
    return path


@pytest.fixture(scope="session")
def seen(watched, camera_bundle, eventful):
    return watched(camera_bundle, eventful)


@pytest.fixture(scope="package")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def opened(browser):
    """Open a report offline. It must ask for nothing but `also`, and complain of nothing."""
    contexts, requests, complaints, files = [], [], [], []

    def run(path, device=DESKTOP, also=()):
        contexts.append(context := browser.new_context(offline=True, **device))
        context.on("request", lambda request: requests.append(request.url))
        context.on("console", lambda message: complaints.append(message.text))
        context.on("weberror", lambda error: complaints.append(str(error.error)))
        files.extend(file.as_uri() for file in (path, *also))
        page = context.new_page()
        page.goto(path.as_uri())
        page.locator(".plot").first.scroll_into_view_if_needed()
        page.wait_for_selector(".drawn")
        return page

    yield run
    for context in contexts:
        context.close()
    assert (requests, complaints) == (files, [])
