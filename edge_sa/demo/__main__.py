"""`python -m edge_sa.demo` rebuilds the demo's bundle. It needs the workstation extra."""

import tempfile
from pathlib import Path

from edge_sa.calibration.learn import Options, learn
from edge_sa.demo import BUNDLE, NORMAL_DRIVES
from edge_sa.export.bundle import export
from edge_sa.recording import Recording

with tempfile.TemporaryDirectory() as folder:
    for drive in NORMAL_DRIVES:
        drive.save(Path(folder, str(drive.seed)))
    recordings = [Recording(path) for path in sorted(Path(folder).iterdir())]
    export(learn(recordings, Options(dropped=("views",))), BUNDLE)  # which keeps it under 1 MB
