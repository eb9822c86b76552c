"""The main job on a real golf cart. These skip unless EDGE_SA_DATA names the recordings."""

import pytest

from edge_sa.bundle import Bundle
from edge_sa.calibration.evaluation import score
from edge_sa.calibration.learn import learn
from edge_sa.export.bundle import export
from edge_sa.recording import Recording
from edge_sa.replay import replay
from tests.support import first_live_alarm


@pytest.fixture(scope="module")
def bundle(public_data, tmp_path_factory):
    path = tmp_path_factory.mktemp("icab") / "bundle"
    export(learn([Recording(public_data / "icab/train/perimeter")]), path)
    return Bundle.open(path)


@pytest.mark.parametrize(("run", "causes"), [("uturn", ["wrong_way"] * 4), ("stop", ["speed"] * 8)])
def test_every_event_is_named_and_nothing_else_alarms(public_data, bundle, run, causes):
    recording = Recording(public_data / "icab/test" / run)
    result = score(replay(bundle, recording), recording.labels())
    assert ([event.cause for event in result.events], result.false_alarms) == (causes, 0)


@pytest.mark.realtime
def test_the_controller_hears_of_the_first_u_turn_in_real_time(public_data, bundle):
    report = first_live_alarm(bundle.path, Recording(public_data / "icab/test/uturn"), "wrong_way")
    assert 120 < report.sequence < 250  # of ten verdicts a second; the turn begins at 12 s
