import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edge_sa import atomic
from edge_sa.bundle import Bundle
from edge_sa.calibration.evaluation import score
from edge_sa.calibration.model import Model
from edge_sa.errors import InputError
from edge_sa.export.bundle import export
from edge_sa.monitor import Monitor
from edge_sa.perception.backends import default_backend
from edge_sa.runtime.selfcheck import check_bundle
from edge_sa.simulator import Drive, Event
from edge_sa.values import Odometry
from tests.support import FORMAT1, scored, verdicts


def test_a_saved_model_exports_the_very_monitor_that_was_calibrated(model, tmp_path):
    model.save(tmp_path / "model")
    export(Model.open(tmp_path / "model"), tmp_path / "bundle")
    bundle, drive = Bundle.open(tmp_path / "bundle"), Drive(seconds=10, seed=5, camera=False)
    assert bundle.manifest == model.manifest
    check_bundle(bundle)
    assert repr(verdicts(bundle, drive.stream())) == repr(verdicts(model.bundle(), drive.stream()))


@pytest.mark.parametrize("failing", ["write_bytes", "replace"])
def test_a_failed_export_keeps_the_old_bundle(model, bundle_path, tmp_path, monkeypatch, failing):
    def full(*_):
        raise OSError(28, "No space left on device")

    path = shutil.copytree(bundle_path, tmp_path / "bundle")
    monkeypatch.setattr(Path, failing, full)
    monkeypatch.setattr(atomic, "exchange", lambda *_: False)  # as on a file system without it
    with pytest.raises(OSError, match="No space"):
        export(replace(model, manifest=replace(model.manifest, particles=7)), path)
    assert Bundle.open(path).manifest == model.manifest
    assert list(tmp_path.iterdir()) == [path]


def test_an_export_replaces_the_old_bundle(model, bundle_path, tmp_path):
    path = shutil.copytree(bundle_path, tmp_path / "bundle")
    export(replace(model, manifest=replace(model.manifest, particles=7)), path)
    assert (Bundle.open(path).manifest.particles, list(tmp_path.iterdir())) == (7, [path])


def test_a_back_end_that_drifts_fails_the_self_check(camera_bundle):
    class Drifting:
        def __init__(self, network):
            self.exact = default_backend(network)
            self.inputs, self.outputs = self.exact.inputs, self.exact.outputs

        def run(self):
            self.exact.run()
            self.outputs.get("latent", np.zeros(1))[:] *= 1.1

    check_bundle(camera_bundle)
    with pytest.raises(InputError, match=r"encoder\.onnx: does not give its sample's latent"):
        check_bundle(camera_bundle, Drifting)


def test_tables_that_change_the_signals_fail_the_self_check(camera_bundle):
    tables = {**camera_bundle.tables, "place/mean": camera_bundle.tables["place/mean"] + 2}
    with pytest.raises(InputError, match="its sample gives"):
        check_bundle(replace(camera_bundle, tables=tables))


def test_no_kernel_sees_a_table_that_is_missing_or_misshapen(camera_bundle):
    names = [name for name in camera_bundle.tables if not name.startswith(("sample", "expected"))]
    for name in names:
        others = {key: table for key, table in camera_bundle.tables.items() if key != name}
        wide = np.concatenate([camera_bundle.tables[name]] * 2, -1)
        for tables in (others, others | {name: wide}):
            with pytest.raises(InputError, match=r"tables\.bin: does not fit"):
                Monitor(replace(camera_bundle, tables=tables))


def test_format_1_still_opens_and_judges(tmp_path):
    export(Model.open(FORMAT1 / "model"), tmp_path / "bundle")
    drive = Drive(seconds=60, seed=8, camera=False, events=[Event("uturn", 20, 15)])
    for bundle in map(Bundle.open, (FORMAT1 / "bundle", tmp_path / "bundle")):
        check_bundle(bundle)
        result = scored(bundle, drive)
        assert (result.events[0].cause, result.false_alarms) == ("wrong_way", 0)
        assert [page.name for page in bundle.manifest.pages] == ["halt"]
        last = verdicts(bundle, drive.stream())[-1]
        assert last.style in bundle.manifest.styles and not last.advice.stop


def test_a_format_1_bundle_with_a_camera_still_opens_and_judges():
    check_bundle(bundle := Bundle.open(FORMAT1 / "camera"))
    result = scored(bundle, Drive(seconds=25, seed=8, events=[Event("covered", 12, 4)]))
    assert (result.events[0].cause, result.false_alarms) == ("camera_fault", 0)


def test_a_format_1_bundle_with_the_user_s_encoder_still_opens_and_places():
    check_bundle(bundle := Bundle.open(FORMAT1 / "own_encoder"))
    drive = Drive(seconds=25, seed=9)
    truth = np.array([s[:3] for s in drive.stream() if isinstance(s, Odometry) and s.t > 3])
    found = verdicts(bundle, drive.stream(vehicle=False))
    assert score(found, [], truth).position_error_m["median"] < 1.5


def test_a_feature_of_a_later_version_is_refused_and_not_passed_over(camera_bundle):
    manifest = replace(camera_bundle.manifest, features=("light", "sonar"))
    with pytest.raises(InputError, match="the feature sonar is not in this edge-sa"):
        Monitor(replace(camera_bundle, manifest=manifest))
