import os
from pathlib import Path

import pytest
from hypothesis import settings

from edge_sa.bundle import Bundle
from edge_sa.calibration.learn import learn
from edge_sa.cli import main
from edge_sa.demo import BUNDLE
from edge_sa.export.bundle import export
from edge_sa.recording import Recording
from edge_sa.simulator import Drive

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run side by side already
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Each of these starts a thread or a process that its tests wait for, up to a deadline.
REALTIME_FIXTURES = {"browser", "connect", "doctor", "service"}


def pytest_itemcollected(item):
    if REALTIME_FIXTURES.intersection(item.fixturenames):
        item.add_marker(pytest.mark.realtime)


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """Keep the black box of every `run` out of the home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("STATE_DIRECTORY", raising=False)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def public_data():
    """The folder of public recordings, which the project does not ship."""
    if "EDGE_SA_DATA" not in os.environ:
        pytest.skip("EDGE_SA_DATA does not name the folder of public recordings")
    return Path(os.environ["EDGE_SA_DATA"])


@pytest.fixture(scope="session")
def laps(tmp_path_factory):
    """A recording of normal laps, with odometry and channels."""
    path = tmp_path_factory.mktemp("recordings") / "laps"
    Drive(seconds=200, seed=1, camera=False).save(path)
    return path


@pytest.fixture(scope="session")
def model(laps):
    """Learned from `laps`."""
    return learn([Recording(laps)])


@pytest.fixture(scope="session")
def bundle_path(model, tmp_path_factory):
    """Exported from `model`. Copy it before changing it."""
    path = tmp_path_factory.mktemp("bundles") / "bundle"
    export(model, path)
    return path


@pytest.fixture(scope="session")
def camera_bundle():
    """The demo's, which has every sensor."""
    return Bundle.open(BUNDLE)


@pytest.fixture
def refusal(capsys):
    """Run a command that must fail, and return its one line of complaint."""

    def run(*arguments):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return run
