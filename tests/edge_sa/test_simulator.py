from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from edge_sa.recording import Label, Recording
from edge_sa.simulator import Drive, Event, with_camera_faults
from edge_sa.simulator.route import route
from edge_sa.values import Channels, Engagement, Frame, Odometry


def only(kind, samples):
    return [sample for sample in samples if isinstance(sample, kind)]


def odometry(*events, **options):
    """Columns t, x, y, z, yaw, vx, vy, vz and resets."""
    return np.array(only(Odometry, Drive(events=events, camera=False, **options).stream()))


def between(rows, start, end):
    return rows[(rows[:, 0] >= start) & (rows[:, 0] < end)]


def against_route(rows):
    """Distance from the route, and the cosine of the heading against the route's."""
    points = np.array(route())
    distances = np.linalg.norm(rows[:, None, 1:3] - points[:, :2], axis=2)
    return distances.min(1), np.cos(rows[:, 4] - points[distances.argmin(1), 2])


def speeds(drive):
    return np.array([(s.t, s.values[0]) for s in only(Channels, drive.stream(camera=False))])


def difference(a, b):
    return np.abs(a.astype(float) - b).mean()


def test_a_seed_fixes_every_sample_whichever_sensors_are_on():
    drive = Drive("drone", seconds=2, seed=3)
    whole = list(drive.stream())
    assert [s.t for s in whole] == sorted(s.t for s in whole)
    assert [s for s in whole if not isinstance(s, Frame)] == list(drive.stream(camera=False))
    np.testing.assert_equal(only(Frame, whole), only(Frame, drive.stream(vehicle=False)))
    assert only(Odometry, whole) != only(Odometry, replace(drive, seed=4).stream(camera=False))


def test_a_long_drive_is_made_as_it_is_read():
    assert list(islice(Drive(seconds=1e9).stream(), 40))[-1].t < 1.1


def test_laps_are_alike_but_not_the_same():
    rows = odometry(seconds=200)
    t, x, y = rows[:, :3].T
    laps = np.diff(t[1:][(x[:-1] < 0) & (x[1:] >= 0) & (y[1:] < 0)][1:])
    assert 25 < laps.mean() < 30 and 0.2 < laps.std() < 2
    distance, agreement = against_route(rows)
    assert 0.1 < distance.mean() < 0.4 and distance.max() < 1.2 and agreement.min() > 0.8
    assert np.diff(t).min() < 0.04 and np.diff(t).max() > 0.08 and 3900 < len(t) < 4000


def test_a_drive_can_start_anywhere():
    middle = route()[len(route()) // 2]
    assert odometry(seconds=1, start=0.5)[0, 1:3] == pytest.approx(middle[:2], abs=1.5)


def test_a_drones_velocities_agree_with_its_positions():
    rows = odometry(vehicle="drone", seconds=30)
    travelled = np.cumsum(np.diff(rows[:, :1], axis=0) * (rows[1:, 5:8] + rows[:-1, 5:8]) / 2, 0)
    np.testing.assert_allclose(travelled, rows[1:, 1:4] - rows[0, 1:4], atol=0.4)
    assert 2 < rows[:, 3].min() < 2.6 and 3.4 < rows[:, 3].max() < 4


def test_relative_odometry_is_the_route_moved_turned_and_drifting():
    site, wheels = (odometry(seconds=1200, frame=frame) for frame in ("site", "relative"))
    site, wheels = (rows[:, 1] + 1j * rows[:, 2] for rows in (site, wheels))
    assert abs(wheels[0] - site[0]) > 5
    site, wheels = site - site[:500].mean(), wheels - wheels[:500].mean()
    error = abs(wheels - site * np.exp(1j * np.angle(np.vdot(site[:500], wheels[:500]))))
    assert error[:500].max() < 0.5 and error.max() > 1.5


def test_stop():
    rows = speeds(Drive(seconds=20, events=[Event("stop", 5, 5)]))
    assert abs(between(rows, 6.5, 10)[:, 1]).max() < 0.15
    assert between(rows, 0, 5)[:, 1].min() > 1.5 and between(rows, 12, 20)[:, 1].min() > 1.5


def test_swerve():
    rows = odometry(Event("swerve", 14, 4), seconds=30, start=0.4)
    assert against_route(between(rows, 14, 19))[0].max() > 1.5
    assert against_route(between(rows, 21, 30))[0].max() < 1


@pytest.mark.parametrize("start", np.arange(8) / 8)
def test_a_uturn_goes_the_wrong_way_and_comes_back(start):
    rows = odometry(Event("uturn", 2, 12), seconds=30, start=start)
    assert against_route(between(rows, 9, 14))[1].max() < -0.5
    distance, agreement = against_route(between(rows, 22, 30))
    assert distance.max() < 1.2 and agreement.min() > 0.7
    assert (abs(rows[:, 1:3]) < (18, 13)).all()


@pytest.mark.parametrize(
    ("kind", "error"), [("jump", lambda t: 5), ("walk_off", lambda t: 0.4 * t)]
)
def test_position_faults_change_only_the_report(kind, error):
    clean, faulty = odometry(seconds=12), odometry(Event(kind, 3, 5), seconds=12)
    expected = [error(t - 3) if 3 <= t < 8 else 0 for t in clean[:, 0]]
    np.testing.assert_allclose(np.hypot(*(faulty - clean)[:, 1:3].T), expected, atol=1e-9)


def test_a_disengaged_vehicle_parks_and_is_moving_when_engaged_again():
    drive = Drive(seconds=20, camera=False, events=[Event("disengaged", 4, 8)])
    assert only(Engagement, drive.stream()) == [(0, True, ""), (4, False, ""), (12, True, "")]
    rows = speeds(drive)
    assert between(rows, 6, 9)[:, 1].max() < 0.15 and between(rows, 12, 20)[:, 1].min() > 1.5
    assert drive.labels() == [Label(4, 12, "ignore", 4)]


@pytest.mark.parametrize("vehicle", ["cart", "drone"])
def test_a_place_is_recognisable_on_another_day(vehicle):
    def views(seed):
        images, places = [], []
        for sample in Drive(vehicle, 31, seed, frame_size=(32, 24), frame_rate=4).stream():
            if isinstance(sample, Odometry):
                place = sample[1:3]
            elif isinstance(sample, Frame) and sample.t > 0.2:
                images.append(sample.image.ravel().astype(float))
                places.append(place)
        return np.array(images), np.array(places)

    (known, where), (seen, truth) = views(0), views(1)
    nearest = [np.abs(known - image).sum(1).argmin() for image in seen]
    assert np.percentile(np.linalg.norm(where[nearest] - truth, axis=1), 90) < 2


def test_light_scales_the_picture():
    bright, dim = (only(Frame, Drive(seconds=0.3, light=k).stream())[0].image for k in (1, 0.5))
    assert (bright.shape, bright.dtype) == ((96, 128, 3), np.uint8)
    assert dim.mean() / bright.mean() == pytest.approx(0.5, abs=0.02)


def test_a_saved_drive_reads_back(tmp_path):
    events = [Event("uturn", 1, 5), Event("dim", 0, 1), Event("stop", 50, 1)]
    drive = Drive(seconds=3, events=events, frame="relative")
    drive.save(tmp_path)
    recording = Recording(tmp_path)
    assert (recording.frame, recording.labels()) == ("relative", [Label(1, 12, "uturn", 4)])
    for read, made in zip(recording.stream(), drive.stream(), strict=True):
        if isinstance(made, Frame):
            assert read.t == made.t and difference(read.image, made.image) < 8
        else:
            np.testing.assert_equal(read, made)


def test_misspelt_options_are_refused():
    for make in (lambda: Event("stpo", 1, 1), lambda: Drive("boat"), lambda: Drive(frame="geo")):
        with pytest.raises(ValueError):
            make()


@pytest.fixture(scope="module")
def frames():
    images = only(Frame, Drive(seconds=40, frame_rate=1).stream())
    return [Frame(float(n), frame.image) for n, frame in enumerate(images[:30])]


def spoiled(frames, kind, strength=1.0):
    """The frames at t = 24 and 25, after checking that all others, and the originals, are kept."""
    before = [frame.image.copy() for frame in frames]
    result = list(with_camera_faults(frames, [Event(kind, 24, 2, strength)]))
    np.testing.assert_equal([frame.image for frame in frames], before)
    np.testing.assert_equal(result[:24] + result[26:], frames[:24] + frames[26:])
    assert [(f.t, f.image.shape) for f in result] == [(f.t, f.image.shape) for f in frames]
    return [frame.image for frame in result[24:26]]


def test_frozen_and_elsewhere_show_other_frames(frames):
    images = [frame.image for frame in frames]
    np.testing.assert_equal(spoiled(frames, "frozen"), [images[24]] * 2)
    np.testing.assert_equal(spoiled(frames, "elsewhere"), images[4:6])
    np.testing.assert_equal(spoiled(frames, "elsewhere", 0.5), images[14:16])


def test_faults_of_the_picture(frames):
    clean = frames[24].image
    kinds = ("covered", "blurred", "askew", "obstacle", "dim")
    covered, blurred, askew, obstacle, dim = (spoiled(frames, kind)[0] for kind in kinds)
    assert covered.max() < 21
    assert difference(blurred[1:], blurred[:-1]) < 0.3 * difference(clean[1:], clean[:-1])
    assert difference(askew, clean) > 20
    assert (obstacle != clean).any(2).mean() == pytest.approx(0.18, abs=0.02)
    assert difference(dim, 0.75 * clean) < 0.5
