"""onnxruntime's telemetry stays off. No test here lets it reach a network, even if it fails."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import EDGE_SA

NO_NETWORK = ["unshare", "--map-root-user", "--net"]
# Ends the process where it would import onnxruntime, with the setting that this would find.
STOP_AT_IMPORT = """
import os, sys

class Stop:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print("at import:", os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
            os._exit(0)

sys.meta_path.insert(0, Stop())
"""


def users_environment(home):
    """Without our setting, or any sign of CI by which a library might hold back."""
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    return {**kept, "HOME": str(home)}


@pytest.mark.parametrize(
    "program",
    [
        "from edge_sa.cli import main; main(['doctor'])",
        "from edge_sa.cli import main; main(['demo'])",
        "import edge_sa.perception.backends.onnx_runtime",
    ],
)
def test_it_is_switched_off_before_the_import(program, tmp_path):
    command = [sys.executable, "-c", STOP_AT_IMPORT + program]
    output = subprocess.check_output(command, env=users_environment(tmp_path), text=True)
    assert output.splitlines()[-1] == "at import: 1"


@pytest.mark.realtime
def test_running_a_network_stores_no_device_id(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*NO_NETWORK, "true"]).returncode:
        pytest.skip("a network namespace can't be made here")
    command = [*NO_NETWORK, *EDGE_SA, "demo"]
    subprocess.run(command, env=users_environment(tmp_path), check=True, capture_output=True)
    assert list(tmp_path.iterdir()) == []
