import os
import shutil
import subprocess
from contextlib import ExitStack, closing
from functools import cache

import pytest

from edge_sa.bundle import Bundle
from edge_sa.calibration.learn import Options, learn
from edge_sa.export.bundle import export
from edge_sa.recording import Recording
from tests.sitl.pilot import LAP, Pilot
from tests.sitl.simulator import ISOLATED, program

WINDS_M_S = 0, 1, 2, 4  # of the flights that are learned from
MANUAL = {"any": "hold", "position_jump": "land", "channel:outputs": "land"}


def _require(kind):
    if "EDGE_SA_SITL" not in os.environ:
        pytest.skip("EDGE_SA_SITL does not name the folder of the autopilots' simulators")
    if not program(kind).exists():
        pytest.skip(f"there is no {program(kind)}")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("the simulators need a network namespace, which `unshare` can't make here")


@pytest.fixture(scope="session")
def bundle_of(tmp_path_factory):
    """Learned from whole missions, each with its launch and its end. The route is pinned."""

    @cache
    def bundle_of(kind):
        folder = tmp_path_factory.mktemp(kind)
        for wind in WINDS_M_S:
            with closing(Pilot(kind, folder / str(wind))) as pilot:
                pilot.launch(wind=wind)
                pilot.finish()
        flights = [Recording(log) for log in sorted(folder.glob("*/*.tlog"))]
        export(learn(flights, Options(route="yes")), folder / "b")
        return Bundle.open(folder / "b")

    return bundle_of


@pytest.fixture
def start(bundle_of, tmp_path):
    """Start a monitored vehicle, by default with the manual's rules, and launch its mission."""
    with ExitStack() as stack:

        def start(kind, route=LAP * 2, rules=MANUAL, launch=True):
            _require(kind)
            pilot = Pilot(kind, tmp_path, bundle_of(kind), {"alarm": rules})
            stack.enter_context(closing(pilot))
            (pilot.launch if launch else pilot.prepare)(route)
            return pilot

        yield start
