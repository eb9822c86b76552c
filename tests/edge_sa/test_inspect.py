import json
from contextlib import nullcontext
from math import nan

import numpy as np
import pytest

from edge_sa.calibration.data.runs import Collection
from edge_sa.calibration.data.survey import survey
from edge_sa.cli import main
from edge_sa.errors import InputError
from edge_sa.recording import Label, Recording, write_recording
from edge_sa.values import Channels, Engagement, Frame, Odometry


@pytest.fixture
def folder(tmp_path):
    samples = [Engagement(0.0, False), Engagement(2.0, True), Odometry(0.0, nan, nan)]
    samples += [Odometry(n / 10, n, -n / 2) for n in range(1, 102) if not 40 < n < 60]
    samples += [Channels(n / 2, "power", ("volts",), (48.0,)) for n in range(11)]
    samples += [Frame(n / 5, np.zeros((24, 32, 3), np.uint8)) for n in range(6)]
    write_recording(tmp_path, sorted(samples, key=lambda s: s.t), [Label(1, 2, "stop")])
    return tmp_path


def test_json(folder, capsys):
    assert main(["inspect", str(folder), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["odometry"] == {
        "samples": 82,
        "invalid": 1,
        "start_s": 0.1,
        "duration_s": 10.0,
        "rate_hz": 10.0,
        "gaps": 1,
        "longest_step_s": 2.0,
        "fields": ["x", "y"],
        "extent_m": {"x": [1, 101], "y": [-50.5, -0.5]},
    }


def test_text(folder, capsys):
    assert main(["inspect", str(folder)]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "10.1 s, engaged for 8.1 s; site coordinates",
        "odometry: 82 samples in 10.0 s, 10.0 Hz, 1 invalid, 1 gap of up to 2.0 s",
        "  x, y; x 1.0 to 101.0 m, y -50.5 to -0.5 m",
        "camera: 6 samples in 1.0 s, 5.0 Hz",
        "  32x24",
        "power: 11 samples in 5.0 s, 2.0 Hz",
        "  volts",
        "labels: 1 stop",
        "too little to learn from: odometry has 62 samples in 8 s, camera has 0 samples in 0 s, "
        "power has 6 samples in 3 s of engaged time; a sensor needs 50 samples in 20 s",
    ]


def test_a_table_without_rows_has_no_samples(tmp_path, capsys):
    (tmp_path / "odometry.csv").write_text("t,x,y\n")
    assert main(["inspect", str(tmp_path)]) == 0
    assert "odometry: 0 samples in 0.0 s" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("spans", "enough"),
    [
        ([(0, 20)], True),
        ([(0, 19.5)], False),
        ([(0, 10), (16, 26)], True),
        ([(0, 18), (30, 32)], False),
    ],
)
def test_enough_is_what_learning_accepts(tmp_path, capsys, spans, enough):
    times = [t for start, end in spans for t in np.arange(start, end + 0.1, 0.25)]
    write_recording(tmp_path, [Odometry(t, t, 0) for t in times])
    assert main(["inspect", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["learning"]["enough"] == enough
    data = Collection()
    data.add(Recording(tmp_path))
    with nullcontext() if enough else pytest.raises(InputError, match="too little"):
        survey(data, "lap")
