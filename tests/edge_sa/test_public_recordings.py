"""The main job on a real golf cart. These skip unless EDGE_SA_DATA names the recordings."""

import pytest

from edge_sa.calibration.evaluation import score
from edge_sa.calibration.learn import learn
from edge_sa.recording import Recording
from edge_sa.replay import replay


@pytest.fixture(scope="module")
def bundle(public_data):
    return learn([Recording(public_data / "icab/train/perimeter")]).bundle()


@pytest.mark.parametrize(("run", "causes"), [("uturn", ["wrong_way"] * 4), ("stop", ["speed"] * 8)])
def test_every_event_is_named_and_nothing_else_alarms(public_data, bundle, run, causes):
    recording = Recording(public_data / "icab/test" / run)
    result = score(replay(bundle, recording), recording.labels())
    assert ([event.cause for event in result.events], result.false_alarms) == (causes, 0)
