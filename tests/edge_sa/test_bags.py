"""Choosing among a bag's topics, and its images."""

import shutil
import tracemalloc

import cv2
import numpy as np
import pytest
from rosbags.typesys import get_types_from_msg

from edge_sa.recording import Recording, Sources, write_recording
from edge_sa.values import Channels, Engagement, Frame, Odometry
from tests.edge_sa import logfiles
from tests.edge_sa.logfiles import UNIX_S, Bag, times

COLOUR = 200, 120, 40
PICTURE = np.full((16, 24, 3), COLOUR, np.uint8)


def only(kind, path, **sources):
    return [s for s in Recording(path, Sources(**sources)).stream() if isinstance(s, kind)]


def test_odometry_goes_before_poses_and_they_before_tf_and_gps(tmp_path):
    bag = Bag(".bag")
    for t in times(1):
        bag.odometry(t)
        bag.add("/pose", "PoseStamped", t, "map", bag.pose(t))
        bag.add("/goal_pose", "PoseStamped", t, "map", bag.pose(9))
        for parent, child in (("map", "odom"), ("odom", "base_link"), ("base_link", "wheel")):
            bag.transform(t, parent, child)
        bag.fix(t)
    expected = [
        ("/odom", "relative"),
        ("/pose", "site"),
        ("/tf:odom:base_link", "relative"),
        ("/fix", "geo"),
    ]
    for n, (source, frame) in enumerate(expected):
        recording = Recording(bag.write(tmp_path / f"{n}.bag"))
        assert (recording.sensors.source, recording.frame) == (source, frame)
        last = only(Odometry, recording.path)[-1]
        assert complex(last.x, last.y) == pytest.approx(logfiles.pose(0.9)[0], abs=1e-3)
        bag.rows = [row for row in bag.rows if not source.startswith(row[0])]


def test_topics_that_rank_alike_are_named_with_their_option(tmp_path, refusal):
    bag = Bag(".mcap")
    for t in times(1):
        bag.odometry(t, "/wheels")
        bag.odometry(t, "/filtered", frame="odom_ned")
        for topic in ("/left", "/right"):
            bag.image(t, PICTURE, "bgr8", topic)
        bag.image(t, PICTURE, "jpeg", "/left/compressed")
        bag.image(t, np.zeros((16, 24), np.uint16), "16UC1", "/depth")
    path = bag.write(tmp_path / "a.mcap")
    assert "/filtered and /wheels rank alike; choose one with --odometry" in refusal(
        "inspect", path
    )
    line = refusal("inspect", path, "--odometry", "wheels")
    assert ": /left and /right rank alike; choose one with --images" in line
    assert "only: /wheels, /filtered" in refusal("inspect", path, "--odometry", "/odom")
    last, place = (
        only(Odometry, path, odometry="/filtered", no_video=True)[-1],
        logfiles.pose(0.9)[0],
    )
    assert last[1:5] == pytest.approx((place.imag, place.real, -3, np.pi / 2 - 0.18))


@pytest.mark.parametrize(("pace", "frame"), [(1, "geo"), (-3, "relative")])
def test_gps_turns_odometry_to_the_north_unless_it_does_not_fit(tmp_path, pace, frame):
    bag = Bag(".bag")
    for t in times(20, 2):
        bag.odometry(t, turn=2.0)
        bag.fix(t + 5 * (t == 7), status=-(t == 7), pace=pace)
    path = bag.write(tmp_path / "a.bag")
    last, (place, yaw) = only(Odometry, path)[-1], logfiles.pose(19.5)
    assert Recording(path).frame == frame
    if frame == "geo":
        expected = place.real, place.imag, 0, yaw, 4 * np.cos(yaw), 4 * np.sin(yaw)
        assert last[1:7] == pytest.approx(expected, abs=0.01)


def test_imu_has_the_axes_of_the_link(tmp_path):
    sample = only(Channels, logfiles.bag(tmp_path / "a.bag", 1))[0]
    assert (sample.group, sample.values) == ("imu", (*logfiles.ACCELERATION, *logfiles.GYRO))


@pytest.mark.parametrize(
    ("suffix", "encoding", "pixels", "colour"),
    [
        (".bag", "bgr8", PICTURE, COLOUR),
        (".db3", "rgb8", PICTURE[..., ::-1], COLOUR),
        (".mcap", "rgba8", cv2.cvtColor(PICTURE, cv2.COLOR_BGR2RGBA), COLOUR),
        (".bag", "mono16", np.full((16, 24), 0x5001, "<u2"), (80, 80, 80)),
        (".bag", "bayer_rggb8", np.tile(np.uint8([[40, 120], [120, 200]]), (8, 12)), COLOUR),
        (".bag", "bayer_grbg8", np.tile(np.uint8([[120, 40], [200, 120]]), (8, 12)), COLOUR),
        (".bag", "yuv422_yuy2", np.full((16, 24, 2), (235, 128), np.uint8), (255, 255, 255)),
        (".db3", "jpeg", PICTURE, COLOUR),
        (".mcap", "png", PICTURE, COLOUR),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_images_are_blue_green_red(tmp_path, suffix, encoding, pixels, colour):
    bag = Bag(suffix)
    for t in times(0.3):
        bag.image(t, np.ascontiguousarray(pixels), encoding)
    frames = only(Frame, bag.write(tmp_path / f"a{suffix}"))
    assert [frame.t - UNIX_S for frame in frames] == pytest.approx([0, 0.1, 0.2], abs=1e-6)
    np.testing.assert_allclose(frames[2].image, np.full((16, 24, 3), colour), atol=2)


def test_images_stay_with_their_odometry_across_a_restart_of_the_clock(tmp_path):
    bag = Bag(".bag")
    for n, t in enumerate(times(3) * 2):
        bag.image(t, np.full((4, 4), n, np.uint8), "mono8")
        bag.odometry(t)
    path = bag.write(tmp_path / "a.bag")
    frames = only(Frame, path)
    assert [f.image[0, 0, 0] for f in frames] == list(range(60))
    assert [f.t for f in frames] == [s.t for s in only(Odometry, path)]
    assert Recording(path).frame_times() == [f.t for f in frames]


@pytest.mark.parametrize(
    ("name", "compression"),
    [("a.bag", "BZ2"), ("a.bag", "LZ4"), ("a.db3", "MESSAGE"), ("a.mcap", "STORAGE")],
)
def test_compressed_bags(tmp_path, name, compression):
    assert len(only(Odometry, logfiles.bag(tmp_path / name, 2, compression))) == 20


def test_a_compressed_chunk_is_read_up_to_its_cut(tmp_path, caplog):
    path = logfiles.bag(tmp_path / "a.mcap", 60, "STORAGE")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 200 < len(only(Odometry, path)) < 600
    assert "is cut off" in caplog.text


def test_a_bags_images_are_streamed_and_can_be_copied(tmp_path):
    bag = Bag(".bag")
    for n, t in enumerate(times(6)):
        bag.image(t, np.full((480, 640), n, np.uint8), "mono8")
    path = bag.write(tmp_path / "a.bag")
    tracemalloc.start()
    recording = Recording(path)
    assert sum(1 for _ in recording.stream()) == 60
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 3
    recording.footage.shift = -UNIX_S
    write_recording(tmp_path / "copy", [], footage=recording.footage)
    last = only(Frame, tmp_path / "copy")[-1]
    assert (last.t, last.image.min(), last.image.max()) == (pytest.approx(5.9), 59, 59)


def test_a_folder_joins_the_parts_of_a_bag(tmp_path, refusal):
    (tmp_path / "split").mkdir()
    for part in (9, 10):
        bag = Bag(".db3")
        for t in times(1):
            bag.odometry(part + t)
        shutil.copy(bag.write(tmp_path / f"{part}.db3"), tmp_path / "split" / f"a_{part}.db3")
    found = [s.t - UNIX_S for s in only(Odometry, tmp_path / "split")]
    assert found == pytest.approx(np.arange(90, 110) / 10, abs=1e-6)
    logfiles.gpx(tmp_path / "split" / "b.gpx", 1)
    assert "several logs (a_9.db3, a_10.db3, b.gpx)" in refusal("inspect", tmp_path / "split")
    assert "unzstd" in refusal("inspect", logfiles.bag(tmp_path / "z.db3", 1, "FILE").parent)


def with_wheels(suffix):
    """A type of the vehicle's own without a header, and a Bool, on the recorder's other clock."""
    bag, text = Bag(suffix), "float32[] speeds\nbool slipping\nstring name"
    bag.store.register(get_types_from_msg(text, "cart_msgs/msg/Wheels"))
    for n, t in enumerate(times(3)):
        bag.odometry(t)
        bag.rows.append(("/cart/wheels", bag.make("Wheels", np.float32([1, n]), n > 9, "front")))
        bag.rows.append(("/auto", bag.make("Bool", n >= 10)))
    return bag


@pytest.mark.parametrize("suffix", [".bag", ".db3", ".mcap"])
def test_any_numeric_field_is_a_channel_and_a_bool_is_engagement(tmp_path, suffix):
    path = with_wheels(suffix).write(tmp_path / f"a{suffix}")
    chosen = {"channels": ["cart/wheels:speeds[1],slipping", "/odom:twist.twist.angular.z"]}
    recording = Recording(path, Sources(engaged="/auto", **chosen))
    assert recording.channels == {
        "cart_wheels": ("slipping", "speeds_1"),
        "odom": ("twist_twist_angular_z",),
    }
    sample = [s for s in only(Channels, path, **chosen) if s.group == "cart_wheels"][20]
    assert (sample.t - UNIX_S, *sample.values) == pytest.approx((2, 1, 20), abs=0.1)
    engagement = [(s.t - UNIX_S, s.engaged) for s in only(Engagement, path, engaged="/auto")]
    assert engagement[-2:] == [
        (pytest.approx(0, abs=0.1), False),
        (pytest.approx(1, abs=0.1), True),
    ]
    again = Recording(path, Sources(learned=recording.topics))
    assert (again.channels, again.topics) == (recording.channels, recording.topics)


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--channel", "/cart/wheels:sped", "/cart/wheels has no field sped"),
        ("--channel", "/cart/wheels:name", "name is not a number"),
        ("--channel", "/cart/wheels:speeds", "speeds is not a number"),
        ("--channel", "/wheels:speeds[0]", "has no /wheels for --channel"),
        ("--channel", "/cart/wheels;a", "write it as /cmd_vel:linear.x"),
        ("--engaged", "/odom", "has no Bool /odom for --engaged"),
    ],
)
def test_a_wrong_topic_or_field_is_named(tmp_path, refusal, option, value, cause):
    path = with_wheels(".mcap").write(tmp_path / "a.mcap")
    assert cause in refusal("inspect", path, option, value)


@pytest.mark.parametrize(("encoding", "order"), [("nv12", [0, 1]), ("nv21", [1, 0])])
def test_planar_colour(tmp_path, encoding, order):
    planes = cv2.cvtColor(PICTURE, cv2.COLOR_BGR2YUV_I420).ravel()
    data = np.r_[planes[: 16 * 24], planes[16 * 24 :].reshape(2, -1)[order].T.ravel()]
    bag = Bag(".mcap")
    bag.add("/image", "Image", 0, "camera", 16, 24, encoding, 0, 24, data)
    np.testing.assert_allclose(
        only(Frame, bag.write(tmp_path / "a.mcap"))[0].image, PICTURE, atol=2
    )
