"""Clock offsets and marker fusion. Run with -s to see the figures of docs/aligning.md."""

import shutil

import numpy as np
import pytest

from edge_sa.calibration.alignment.clocks import clock_offset
from edge_sa.calibration.alignment.drift import correct
from edge_sa.calibration.alignment.markers import Lens, Marker, marker_fixes, read_markers
from edge_sa.cli import main
from edge_sa.errors import InputError
from edge_sa.recording import Label, Recording, write_recording
from edge_sa.simulator import Drive
from edge_sa.values import Frame, Odometry
from tests.calibration import hall

FRAME_S = 0.1


def parts(stream, late_s=0.0):
    samples = list(stream)
    frames = [s._replace(t=s.t + late_s) for s in samples if isinstance(s, Frame)]
    return frames, np.array([s[:9] for s in samples if isinstance(s, Odometry)])


def errors(rows):
    return abs(rows[:, 1] + 1j * rows[:, 2] - hall.truth(rows[:, 0])[0])


@pytest.fixture(scope="module")
def drive():
    return list(Drive(seconds=30, seed=2).stream())


@pytest.fixture(scope="module")
def hall_frames():
    return list(hall.frames(40, seed=1))


@pytest.fixture(scope="module")
def seen(hall_frames):
    markers = {number: Marker(hall.SIDE_M, *place) for number, place in hall.MARKERS.items()}
    return list(marker_fixes(hall_frames, markers, Lens(hall.FOV_DEG), "4x4_50"))


@pytest.mark.parametrize(("vehicle", "seed", "late_s"), [("cart", 1, 1.37), ("drone", 3, -6.04)])
def test_the_offset_is_found_within_a_frame(vehicle, seed, late_s):
    frames, odometry = parts(Drive(vehicle, 30, seed, start=0.3 * seed).stream(), late_s)
    for yaw in ("with", "without"):
        error = clock_offset(frames, odometry, 10).seconds + late_s
        print(f"{vehicle}, {yaw} yaw: off by {error:+.3f} s")
        assert abs(error) < FRAME_S
        odometry[:, 4] = np.nan


def test_a_real_drones_offset_is_found_within_a_frame(public_data):
    frames, odometry = parts(Recording(public_data / "cyberzoo/train/flight_c").stream(), 2.2)
    error = clock_offset(frames, odometry).seconds + 2.2
    print(f"cyberzoo: off by {error:+.3f} s")
    assert abs(error) < FRAME_S


def test_what_gives_no_offset_is_refused(drive):
    frames, odometry = parts(drive)
    twice = np.vstack([odometry, odometry + np.eye(9)[0] * 30 + np.eye(9)[8]])
    for arguments, cause in [
        ((frames[:50], odometry), "too short"),
        (([frames[0]._replace(t=f.t) for f in frames], odometry), "does not follow"),
        (
            (frames, parts(Drive(seconds=30, seed=2, camera=False).stream())[1] * np.eye(9)[0]),
            "does not follow",
        ),
        ((parts(drive, 5)[0], odometry, 1), "does not follow|beyond"),
        ((frames, twice), "fit alike"),
    ]:
        with pytest.raises(InputError, match=cause):
            clock_offset(*arguments)


def test_align_joins_a_log_and_a_video_that_has_no_times(tmp_path, drive, refusal):
    frames, odometry = parts(drive)
    steady = [min(frames, key=lambda f: abs(f.t - n / 10 - 0.02)) for n in range(70, 280)]
    write_recording(tmp_path / "filmed", steady)
    shutil.copy(tmp_path / "filmed/video.mp4", tmp_path / "lap.mp4")
    t, x, y, _, yaw, *_ = odometry.T
    columns = [t + 500, x, y, 0 * t + 1, 0 * t, 0 * t, np.sin(yaw / 2), np.cos(yaw / 2)]
    np.savetxt(tmp_path / "lap.txt", np.column_stack(columns))
    before = {path: path.read_bytes() for path in tmp_path.glob("lap.*")}
    assert main(["align", str(tmp_path / "lap.txt"), "-o", str(tmp_path / "new")]) == 0
    assert Recording(tmp_path / "new").frame_times()[0] == pytest.approx(507.02, abs=FRAME_S)
    assert (tmp_path / "new/video.mp4").read_bytes() == before[tmp_path / "lap.mp4"]
    assert before == {path: path.read_bytes() for path in tmp_path.glob("lap.*")}
    assert "already exists" in refusal("align", tmp_path / "lap.txt", "-o", tmp_path / "new")
    assert "has no odometry" in refusal("align", tmp_path / "filmed")


def test_a_marker_shows_where_the_camera_is(seen):
    t, x, y, z, sigma = np.transpose(seen)
    place, yaw = hall.truth(t)
    error = abs(x + 1j * y - place - hall.MOUNT[0] * np.exp(1j * yaw))
    assert np.median(error) < 0.2 and np.median(z) == pytest.approx(hall.MOUNT[2], abs=0.1)
    assert np.mean(error < 2 * sigma) > 0.9


def test_a_marker_on_the_floor_has_its_top_away_from_where_it_faces():
    corners = Marker(2, 10, 0, 0, facing_deg=-90, tilt_deg=90).corners()
    np.testing.assert_allclose(corners, [[9, 1, 0], [11, 1, 0], [11, -1, 0], [9, -1, 0]], atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_markers_at_least_halve_a_metre_of_drift(seen, seed):
    odometry = np.array(hall.odometry(40, seed))[:, :9]
    before, after = errors(odometry), errors(correct(odometry, seen, hall.MOUNT).odometry)
    print(f"mean {before.mean():.2f} to {after.mean():.2f} m", end=", ")
    print(f"most {before.max():.2f} to {after.max():.2f} m")
    assert before.max() > 1
    assert after.mean() < before.mean() / 2 and after.max() < before.max() / 2


def test_each_stretch_between_resets_is_placed_by_its_own_markers(seen):
    odometry = np.array(hall.odometry(20, 0) + hall.odometry(40, 1, turn=2.5, shift=30j)[400:])
    odometry = odometry[:, :9]
    odometry[:, 3], odometry[400:, 8], odometry[-3:, 8] = 5 + 0.02 * odometry[:, 0], 1, 2
    wrong = [s._replace(x=s.x + 3) if n % 9 == 0 else s for n, s in enumerate(seen)]
    rows = correct(odometry, wrong, hall.MOUNT).odometry
    assert len(rows) == 797
    assert errors(rows).mean() < 0.3 and abs(rows[:, 3]).mean() < 0.15
    assert abs(np.angle(np.exp(1j * (rows[:, 4] - hall.truth(rows[:, 0])[1])))).mean() < 0.1
    with pytest.raises(InputError, match="don't fit the odometry"):
        correct(odometry * (1, 2, 2, 1, 1, 1, 1, 1, 1), seen)


def test_align_writes_site_positions_from_markers(tmp_path, hall_frames, refusal):
    samples = sorted([*hall.odometry(40, 0, turn=1.0, shift=9), *hall_frames], key=lambda s: s.t)
    write_recording(tmp_path / "lap", samples, [Label(1, 2, "stop")], "relative")
    (tmp_path / "markers.csv").write_text(hall.TABLE)
    command = ["align", tmp_path / "lap", "--keep-clock", "--markers", tmp_path / "markers.csv"]
    assert "needs the lens" in refusal(*command)
    command += ["--fov", hall.FOV_DEG, "--mount", *hall.MOUNT]
    assert "must be one of" in refusal(*command, "--dictionary", "9x9")
    assert main([*map(str, command), "-o", str(tmp_path / "new")]) == 0
    new = Recording(tmp_path / "new")
    assert (new.frame, new.labels(), len(new.frame_times())) == ("site", [Label(1, 2, "stop")], 160)
    assert errors(parts(new.stream(camera=False))[1]).mean() < 0.3


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("3,0.2,0,0,0,0", "listed twice"),
        ("4,150,0,0,0,0", "not in metres"),
        ("4,1,,0,0,0", "needs"),
    ],
)
def test_a_doubtful_marker_is_refused(tmp_path, row, cause):
    (tmp_path / "markers.csv").write_text(f"{hall.TABLE}{row}\n")
    with pytest.raises(InputError, match=f"line 6: .*{cause}"):
        read_markers(tmp_path / "markers.csv")
