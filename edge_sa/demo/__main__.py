"""`python -m edge_sa.demo` rebuilds the demo's bundle. It needs the workstation extra."""

import tempfile
from pathlib import Path

from edge_sa.calibration.learn import learn
from edge_sa.demo import BUNDLE, NORMAL_DRIVES
from edge_sa.export.bundle import export
from edge_sa.recording import Recording

with tempfile.TemporaryDirectory() as folder:
    for drive in NORMAL_DRIVES:
        drive.save(Path(folder, str(drive.seed)))
    export(learn([Recording(path) for path in sorted(Path(folder).iterdir())]), BUNDLE)
