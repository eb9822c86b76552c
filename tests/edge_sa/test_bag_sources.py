"""A bag's clocks, and finding the vehicle's own pose among its topics."""

import math

import numpy as np
import pytest
from rosbags.typesys import get_types_from_msg

from edge_sa.cli import main
from edge_sa.firmware_bridge.ros import messages
from edge_sa.recording import Recording
from edge_sa.values import Channels, Frame, Odometry
from tests.edge_sa.logfiles import UNIX_S, Bag, ned, pose, times

PX4 = {
    "VehicleOdometry": "float32[3] position\nfloat32[4] q\nuint8 velocity_frame\n"
    "float32[3] velocity\nfloat32[3] position_variance\nuint8 reset_counter",
    "VehicleLocalPosition": "".join(f"float32 {n}\n" for n in (*"xyz", "vx", "vy", "vz", "heading"))
    + "bool xy_valid\nbool z_valid\nbool v_xy_valid",
}


def only(kind, path):
    return [s for s in Recording(path).stream() if isinstance(s, kind)]


def assert_is_the_drive(path, seconds):
    found = only(Odometry, path)
    assert [s.t - UNIX_S for s in found] == pytest.approx(times(seconds), abs=1e-3)
    assert [complex(s.x, s.y) for s in found] == pytest.approx(
        [pose(t)[0] for t in times(seconds)], abs=1e-4
    )
    assert [s.yaw for s in found] == pytest.approx([pose(t)[1] for t in times(seconds)], abs=1e-4)
    return found


def test_chunks_may_be_stored_in_any_order(tmp_path):
    bag, stored = Bag(".mcap"), [*range(20, 40), *range(20), *range(40, 60)]
    for n in stored:
        bag.odometry(n / 10)
        bag.image(n / 10, np.full((4, 4), n, np.uint8), "mono8")
    path = bag.write(tmp_path / "a.mcap", recorded=np.repeat(stored, 2) / 10)
    assert_is_the_drive(path, 6)
    assert [frame.image[0, 0, 0] for frame in only(Frame, path)] == list(range(60))


def test_a_recorder_whose_clock_went_back_has_its_stretches_kept_apart(tmp_path):
    bag = Bag(".mcap")
    for t in times(6):
        bag.odometry(t)
    assert_is_the_drive(bag.write(tmp_path / "a.mcap", recorded=times(3) * 2), 6)


@pytest.mark.parametrize("stamp", [lambda t: t + 653 - UNIX_S, lambda t: 1, lambda t: -UNIX_S, int])
def test_stamps_that_are_stuck_or_from_another_clock_give_way_to_the_bags(tmp_path, stamp):
    bag = Bag(".bag")
    for t in times(3):
        bag.odometry(t)
        bag.image(stamp(t), np.zeros((4, 4), np.uint8), "mono8")
    path = bag.write(tmp_path / "a.bag", recorded=np.repeat(times(3), 2) + 500)
    assert [f.t - UNIX_S for f in only(Frame, path)] == pytest.approx(times(3), abs=1e-3)


def test_an_imu_on_its_own_clock_is_timed_by_the_bag(tmp_path):
    bag = Bag(".bag")
    for t in times(1):
        bag.odometry(t)
        bag.imu(t + 5 - UNIX_S)
    path = bag.write(tmp_path / "a.bag", recorded=np.repeat(times(1), 2))
    assert [s.t - UNIX_S for s in only(Channels, path)] == pytest.approx(times(1), abs=1e-3)


@pytest.mark.parametrize(
    ("topic", "frame", "seconds"),
    [
        ("/aruco/pose", "map", 6),
        ("/seen", "camera_optical_frame", 6),
        ("/dock", "map", 1),
        ("/command/pose", "map", 6),
        ("/stuck", "map", 6),
    ],
)
@pytest.mark.parametrize("edge", [("odom", "base_link"), ("camera_init", "body"), ("lab", "body")])
def test_the_vehicles_transform_goes_before_a_pose_of_something_else(
    tmp_path, topic, frame, seconds, edge
):
    bag = Bag(".mcap")
    for t in times(6):
        bag.transform(t, *edge)
        bag.transform(t, edge[1], "wheel")
        if t < seconds:
            bag.add(topic, "PoseStamped", t, frame, bag.pose(9))
    assert_is_the_drive(bag.write(tmp_path / "a.mcap"), 6)


def test_inspect_lists_what_it_passed_over_and_misses_the_positions(tmp_path, capsys):
    bag = Bag(".mcap")
    bag.store.register(get_types_from_msg("float64 lat", "maker_msgs/msg/GnssFix"))
    for t in times(25):
        bag.imu(t)
        bag.add("/marker", "PoseStamped", t, "map", bag.pose(9))
        bag.rows += [("/ins", bag.make("GnssFix", 1.0)), ("/horn", bag.make("Bool", False))]
    assert main(["inspect", str(bag.write(tmp_path / "a.mcap"))]) == 0
    assert capsys.readouterr().out.splitlines()[-4:] == [
        "passed over /horn: std_msgs/Bool",
        "passed over /ins: maker_msgs/GnssFix",
        "passed over /marker: may not be the vehicle's own position; --odometry can choose it",
        "not ready to learn from: it has no positions, and they may be in /ins, /marker",
    ]


@pytest.mark.parametrize("kind", PX4)
def test_px4s_own_messages_are_east_north_up(tmp_path, kind):
    bag, stamps = Bag(".mcap"), "uint64 timestamp\nuint64 timestamp_sample\n"
    bag.store.register(get_types_from_msg(stamps + PX4[kind], f"px4_msgs/msg/{kind}"))
    for t in times(3):
        position, velocity, heading = ned(t, 0)
        values = *position, *velocity, heading, True, True, True
        if kind == "VehicleOdometry":
            q = np.float32([math.cos(heading / 2), 0, 0, math.sin(heading / 2)])
            values = np.float32(position), q, 3, np.float32([4, 0, 0]), np.ones(3, "f"), 7 + (t > 2)
        microseconds = round((UNIX_S + t) * 1e6)
        bag.rows.append(("/fmu/out/own", bag.make(kind, microseconds, microseconds, *values)))
    first, *_, last = assert_is_the_drive(bag.write(tmp_path / "a.mcap"), 3)
    assert (last.z, last.vx, last.vy) == pytest.approx((3, 4 * math.cos(0.58), 4 * math.sin(0.58)))
    assert (first.resets, last.resets) == (0, kind == "VehicleOdometry")


def test_poses_with_z_forward_are_laid_flat_as_on_the_live_link(tmp_path):
    bag = Bag(".bag")
    for t in times(10):
        place, yaw = pose(t)
        facing = bag.make("Quaternion", 0.0, -math.sin(yaw / 2), 0.0, math.cos(yaw / 2))
        point = bag.make("Point", -place.imag, 0.01 * math.sin(t), place.real)
        bag.add("/slam", "PoseStamped", t, "map", bag.make("Pose", point, facing))
    path = bag.write(tmp_path / "a.bag")
    last = assert_is_the_drive(path, 10)[-1]
    assert Recording(path).topics.odometry == "/slam:camera-axes"
    assert messages.camera_pose(last.t, bag.rows[-1][1])[:5] == pytest.approx(last[:5])


def test_the_parts_of_a_ros_1_bag_have_their_dates_in_their_names(tmp_path, refusal):
    for part in range(3):
        bag = Bag(".bag")
        for t in times(1):
            bag.odometry(part + t)
        name = f"drive_2024-05-01-12-00-0{part}_{part}.bag"
        last = bag.write(tmp_path / name, recorded=np.add(times(1), part))
    last = last.rename(f"{last}.active")
    assert_is_the_drive(tmp_path, 3)
    last.rename(tmp_path / "drive_2024-05-02-09-00-00_0.bag")
    assert "holds several logs" in refusal("inspect", tmp_path)
