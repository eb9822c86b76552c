"""Lane maps, and the mutual-information detector."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_sa.bundle import Bundle
from edge_sa.calibration.evaluation import score
from edge_sa.calibration.features.lane_map import read_lane_map
from edge_sa.calibration.learn import Options, learn
from edge_sa.cli import main
from edge_sa.errors import InputError
from edge_sa.export.bundle import export
from edge_sa.recording import Recording, write_recording
from edge_sa.replay import replay
from edge_sa.runtime.selfcheck import check_bundle
from edge_sa.simulator import Drive, Event, intersection
from edge_sa.values import Odometry
from tests.support import scored, verdicts

LINE = [[8.5, 47.0], [8.501, 47.0]]  # 76 m to the east


def lane(line=LINE, **properties):
    geometry = {"type": "LineString", "coordinates": line}
    return {"type": "Feature", "properties": {"width": 3, **properties}, "geometry": geometry}


@pytest.fixture
def saved(tmp_path):
    def save(content, encoding="utf-8"):
        (tmp_path / "lanes.geojson").write_text(json.dumps(content), encoding)
        return tmp_path / "lanes.geojson"

    return save


@pytest.fixture(scope="module")
def crossing(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crossing")
    (folder / "map").write_text(json.dumps(intersection.lane_map()))
    write_recording(folder / "step", intersection.step_response())
    options = "--map", folder / "map", "--step-response", folder / "step"
    assert main([str(part) for part in ("learn", *options, "-o", folder / "model")]) == 0
    assert main([str(part) for part in ("export", folder / "model", "-o", folder / "bundle")]) == 0
    return Bundle.open(folder / "bundle")


def test_a_map_alone_makes_a_bundle_with_the_vehicles_gain_and_delay(crossing):
    check_bundle(crossing)
    expected = intersection.GAIN_M_S, intersection.DELAY_S
    np.testing.assert_allclose(crossing.tables["lanes/model"], expected, atol=0.02)
    assert crossing.manifest.channels == {"command": ("vx", "vy")}


@pytest.mark.parametrize(
    ("case", "cause"),
    [("off_road", "off_route"), ("wrong_way", "wrong_way"), ("swerving", "weaving")],
)
def test_each_of_the_papers_cases_is_named_within_two_seconds(crossing, case, cause):
    for vehicle in (1, intersection.CASES[case][0]):
        found = verdicts(crossing, intersection.drive(vehicle, case))
        result = score(found, intersection.labels(vehicle, case))
        assert result.false_alarms == 0
        assert [(e.cause, e.delay_s < 2) for e in result.events] == [(cause, True)] * (vehicle > 1)


def test_lanes_from_the_learned_route(laps):
    bundle = learn([Recording(laps)], Options(added=["lanes"])).bundle()
    result = scored(
        bundle, Drive(seconds=90, seed=8, camera=False, events=[Event("uturn", 50, 15)])
    )
    assert result.false_alarms == 0 and result.auc["mi_mixed1"] > 0.95


def test_a_geodetic_map_lines_up_with_a_recording_of_another_origin(saved, tmp_path):
    bundle = learn([], Options(map=saved(lane()))).bundle()
    for north, states in (
        (-111.2, {"starting", "normal"}),
        (-105, {"starting", "warning", "alarm"}),
    ):
        track = [Odometry(t / 10, t / 5, north) for t in range(200)]
        write_recording(
            path := tmp_path / str(north), track, frame="geo", origin=(47.001, 8.5, 400)
        )
        assert {verdict.state for verdict in replay(bundle, Recording(path))} - {
            "normal"
        } == states - {"normal"}


def test_coordinates_that_have_no_place_on_the_map_are_refused(saved, crossing, laps, refusal):
    geodetic = saved(lane()).with_name("bundle")
    export(learn([], Options(map=saved(lane()))), geodetic)
    assert '"site" coordinates have no place' in refusal("replay", geodetic, laps)
    assert "have no place" in refusal("run", geodetic, "--link", "port", "--protocol", "frames")
    Drive(seconds=5, camera=False, frame="relative").save(wheels := geodetic.with_name("wheels"))
    assert '"relative" coordinates' in refusal("replay", crossing.path, wheels)


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (lane(), "utf-8-sig"),
        (lane(), "utf-16"),
        (lane(width="3,0 m"), "utf-8"),
        (lane(width=None, Width=3, direction=None), "utf-8"),
        (lane(LINE[::-1], direction="Backward"), "utf-8"),
        (lane([[*LINE[0], 400], [*LINE[0], 400], [*LINE[1], 410]]), "utf-8"),
        ({"features": [{"geometry": None}, {"geometry": {"type": "Point"}}, lane()]}, "utf-8"),
    ],
)
def test_a_map_as_tools_save_it(saved, content, encoding):
    found = read_lane_map(saved(content, encoding), (47.0, 8.5, 0.0))
    np.testing.assert_allclose(found.segments, [[0, 0, 76.0, 0, 3]], atol=0.2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lane(width=None), 'feature 1: needs a "width"'),
        (lane(width="10 ft"), 'needs a "width" in metres'),
        (lane(direction="north"), "one of forward, backward, both"),
        (lane(oneway="no"), '"direction" must be'),
        (lane([[0, 0], [20, 0]]), 'unless the file says "frame": "site"'),
        (lane([[465000, 5200000], [465100, 5200000]]), 'for metres, add "frame": "site"'),
        ({**lane(), "crs": {"properties": {"name": "EPSG:32632"}}}, 'another "crs"'),
        (lane(LINE[:1]), "needs LineStrings|two points"),
        ([1, 2], "is not GeoJSON"),
    ],
)
def test_an_unclear_map_is_refused_with_the_cause(saved, content, cause):
    with pytest.raises(InputError, match=f"lanes.geojson: .*({cause})"):
        read_lane_map(saved(content))


VALUES = st.recursive(st.none() | st.floats() | st.text(max_size=3), st.lists, max_leaves=8)


@settings(max_examples=150)
@given(VALUES, VALUES | st.just(3))
def test_any_coordinates_give_lanes_or_a_refusal(tmp_path_factory, line, width):
    path = tmp_path_factory.getbasetemp() / "fuzzed.geojson"
    path.write_text(json.dumps({**lane(line, width=width), "frame": "site"}))
    try:
        assert np.isfinite(read_lane_map(path).segments).all()
    except InputError as error:
        assert str(error).startswith(str(path))


def test_a_map_and_a_step_response_must_fit_the_recordings(saved, laps, refusal, tmp_path):
    output = "-o", tmp_path / "model"
    assert 'recordings have "site"' in refusal("learn", laps, "--map", saved(lane()), *output)
    assert "command.csv" in refusal(
        "learn", "--map", saved(lane()), "--step-response", laps, *output
    )
    assert "need recordings" in refusal("learn", "--map", saved(lane()), "--with", "flow", *output)
    assert "name a recording" in refusal("learn", *output)
