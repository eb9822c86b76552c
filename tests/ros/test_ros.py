"""`run`, `record` and `doctor` as ROS 2 nodes, over real DDS."""

import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from edge_sa.bundle import Bundle
from edge_sa.calibration.learn import learn
from edge_sa.demo import BUNDLE
from edge_sa.export.bundle import export
from edge_sa.firmware_bridge import ros
from edge_sa.geodesy import unproject
from edge_sa.recording import Recording, Sources
from edge_sa.replay import replay
from edge_sa.simulator import Drive, Event
from edge_sa.values import Channels, Engagement, Odometry

pytest.importorskip("rclpy")

from geometry_msgs.msg import PoseStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image, Imu, NavSatFix
from std_msgs.msg import Bool, Empty

from tests.ros.vehicle import START_S, seconds, stamp, write_bag

OK, WARN, ERROR, STALE = (bytes([level]) for level in range(4))
ROS2 = "--protocol", "ros2"
SIM_TIME = "--ros-args", "-p", "use_sim_time:=true"
STOP = Drive(seconds=24, seed=7, camera=False, events=[Event("stop", 12, 12)])


def first_alarm(bundle, recording):
    return next(v for v in replay(Bundle.open(bundle), recording) if v.state == "alarm")


@pytest.mark.parametrize("rate", [1, 3], ids=["wall time", "simulated time"])
def test_a_model_from_a_bag_behaves_the_same_live(vehicle, tmp_path, rate):
    laps = write_bag(tmp_path / "laps", Drive(seconds=200, seed=1, camera=False).stream())
    model = learn([Recording(laps, Sources(channels=["/cmd_vel:linear.x,angular.z"]))])
    export(model, bundle := tmp_path / "bundle")
    samples = list(STOP.stream())
    bag = Recording(write_bag(tmp_path / "stop", samples), Sources(learned=model.manifest.topics))
    expected, simulated = first_alarm(bundle, bag), rate != 1
    process = vehicle.start("run", bundle, *ROS2, *SIM_TIME * simulated)
    vehicle.connect(samples, simulated)
    vehicle.play(samples, rate, simulated)
    (t, status), *_ = vehicle.statuses(ERROR)
    values = [{pair.key: pair.value for pair in own.values} for _, own in vehicle.statuses(ERROR)]
    assert t == pytest.approx(expected.t - START_S, abs=0.7)
    assert ", ".join(expected.causes) in [own["causes"] for own in values[:3]]
    assert {own["lost"] for own in values} == {""}
    assert re.search(r"Too slow: .* m/s where .* m/s", status.message)
    assert (
        vehicle.statuses(OK) and vehicle.latest("state") == "alarm" and vehicle.latest("score") >= 1
    )
    assert not any(message.data for t, message in vehicle.heard["lock"] if 1 < t < 12)
    assert vehicle.latest("lock")
    vehicle.spin(3)
    if simulated:  # a pause loses no sensor, and the stamps are the simulation's
        assert vehicle.latest("state") == "alarm"
        assert seconds(vehicle.heard["diagnostics"][-1][1].header.stamp) == pytest.approx(
            24, abs=1.3
        )
    else:
        assert vehicle.statuses(STALE)[-1][0] > 23 and vehicle.latest("lock")
        vehicle.publisher("/edge_sa/release", Empty, 1)
        vehicle.until(
            lambda: (
                vehicle.publisher("/edge_sa/release", Empty).publish(Empty())
                or not vehicle.latest("lock")
            )
        )
    process.terminate()
    assert process.wait(5) == 0


def test_the_launch_file_remaps_and_a_latched_bool_stands_by(vehicle, bundle_path):
    launch = ElementTree.parse(Path(ros.__file__).with_name("edge_sa.launch.xml")).getroot()
    values = {arg.get("name"): arg.get("default") for arg in launch.iter("arg")}
    values |= {"bundle": str(bundle_path), "odom": "/wheels"}
    line = re.sub(r"\$\(var (\w+)\)", lambda m: values[m[1]], launch.find("executable").get("cmd"))
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    vehicle.publisher("/engaged", Bool, latched).publish(Bool(data=False))
    vehicle.start(*shlex.split(line)[1:])
    samples = [s for s in STOP.stream() if isinstance(s, Odometry) and s.t < 6]
    vehicle.connect(samples)
    vehicle.play(samples[:20])
    assert vehicle.latest("state") == "standby"
    successor = vehicle.node.create_publisher(Bool, "/engaged", 1)  # which is not latched
    vehicle.until(
        lambda: successor.publish(Bool(data=True)) or vehicle.latest("state") != "standby"
    )
    vehicle.play(samples[20:])
    assert {m.data for t, m in vehicle.heard["state"] if t > samples[22].t} <= {
        "starting",
        "normal",
        "warning",
    }
    assert vehicle.latest("state") != "starting"


def test_the_camera_is_a_topic_and_its_pose_has_a_covariance(vehicle, tmp_path):
    (config := tmp_path / "c.toml").write_text(
        'without = ["channel:control"]\nros.odometry = "wheels"'
    )
    samples = [
        s for s in Drive(seconds=8, seed=7).stream() if not isinstance(s, Channels | Engagement)
    ]
    vehicle.start("run", BUNDLE, *ROS2, "--config", config, "--camera", "ros:/front/compressed")
    vehicle.connect(samples)
    vehicle.play(samples)
    t, message = vehicle.heard["camera_pose"][-1]
    truth = [sample for sample in samples if isinstance(sample, Odometry) and sample.t <= t][-1]
    position, sigma = message.pose.pose.position, message.pose.covariance[0] ** 0.5
    assert abs(complex(position.x - truth.x, position.y - truth.y)) < 1.5 and 0 < sigma < 3
    assert (vehicle.latest("state"), message.header.frame_id) == ("normal", "map")


def test_record_keeps_fixes_an_imu_images_and_their_topics(vehicle, tmp_path):
    (config := tmp_path / "c.toml").write_text('ros.odometry = "/fix"')
    options = "--config", config, "--camera", "ros:/image", "-o", tmp_path / "drive"
    process = vehicle.start("record", *ROS2, *options)
    kinds = {"/fix": NavSatFix, "/imu/data": Imu, "/image": Image}
    publishers = [vehicle.publisher(*pair) for pair in kinds.items()]
    vehicle.until(lambda: all(publisher.get_subscription_count() for publisher in publishers))
    vehicle.spin(0.5)
    for n in range(20):
        latitude, longitude, altitude = unproject((n, 0, 0), (47.0, 8.0, 400.0))
        fix, imu = NavSatFix(latitude=latitude, longitude=longitude, altitude=altitude), Imu()
        fix.status.status, imu.linear_acceleration.z = 0, 9.8
        image = Image(width=6, height=4, step=18, encoding="rgb8", data=bytes([200, 0, 0] * 24))
        for publisher, message in zip(publishers, (fix, imu, image), strict=True):
            message.header.stamp = stamp(n / 10)
            publisher.publish(message)
        vehicle.spin(0.1)
    process.terminate()
    assert process.wait(5) == 0
    recording = Recording(tmp_path / "drive")
    assert (recording.frame, recording.origin) == ("geo", (47, 8, 400))
    topics = recording.topics
    assert (topics.odometry, topics.fixes, topics.images) == ("/fix", True, "/image")
    assert topics.groups == {"imu": "/imu/data"}
    last = {type(sample).__name__: sample for sample in recording.stream()}
    assert last["Odometry"].x == pytest.approx(19) and min(last["Channels"].values) == -9.8
    np.testing.assert_allclose(last["Frame"].image[0, 0], (0, 0, 200), atol=4)


def test_doctor_describes_the_topics_under_a_setup_script_and_locks_nothing(vehicle, tmp_path):
    (setup := tmp_path / "my setup.bash").write_text("echo set up with $# arguments")
    (config := tmp_path / "c.toml").write_text(f'ros.setup = "{setup}"')
    process = vehicle.start("doctor", *ROS2, "--config", config, "--seconds", 4, "--test-alert")
    publisher, message = vehicle.publisher("/odom", PoseStamped), PoseStamped()
    message.pose.position.x = 3.0
    vehicle.until(lambda: publisher.publish(message) or process.poll() is not None)
    output = re.sub(" +", " ", process.stdout.read())
    assert process.returncode == 0 and "set up with 0 arguments" in output
    assert re.search(r"ok odometry [\d.]+ Hz, \d+ ms old: at 3.00, 0.00", output)
    assert [status.name for _, status in vehicle.statuses(WARN)] == ["edge_sa: test"]
    assert not vehicle.heard["lock"]


@pytest.mark.parametrize(
    ("kind", "more", "cause"),
    [
        (None, (), "nobody publishes /odom"),
        (Imu, (), "/odom is sensor_msgs/Imu, and odometry is"),
        (None, SIM_TIME, "nobody publishes /clock"),
        (None, ("--ros-args", "-r", "odom"), "FAIL link ROS 2: "),
    ],
)
def test_doctor_names_what_is_wrong(vehicle, kind, more, cause):
    if kind:
        vehicle.publisher("/odom", kind)
    process = vehicle.start("doctor", *ROS2, "--seconds", 1, *more)
    assert cause in re.sub(" +", " ", process.stdout.read()) and process.wait() == 1


def test_a_flat_carts_recording_has_no_height_as_its_bag_has_none(vehicle, tmp_path):
    (config := tmp_path / "c.toml").write_text(
        'ros = { odometry = "/wheels", channels = ["/typo"] }'
    )
    process = vehicle.start("record", *ROS2, "--config", config, "-o", tmp_path / "drive")
    samples = [s for s in STOP.stream() if isinstance(s, Odometry) and s.t < 5]
    vehicle.connect(samples)
    vehicle.play(samples)
    process.terminate()
    assert "nobody publishes /typo" in process.stdout.read()
    live, bag = (
        [*Recording(path).stream()][-1]
        for path in (tmp_path / "drive", write_bag(tmp_path / "bag", samples))
    )
    np.testing.assert_allclose(live[1:7], bag[1:7])
    assert np.isnan(live.z)


def test_latitudes_are_not_taken_for_a_sites_coordinates(vehicle, bundle_path):
    vehicle.publisher("/odom", NavSatFix)
    process = vehicle.start("doctor", bundle_path, *ROS2, "--seconds", 1)
    assert "NavSatFix, and the bundle was learned from poses" in process.stdout.read()


def test_a_real_carts_stop_is_an_error_when_replay_raises_the_alarm(vehicle, public_data, tmp_path):
    def as_bag(path):
        bag = write_bag(tmp_path / path.name, Recording(path).stream(camera=False))
        return Recording(bag, Sources(channels=["/cmd_vel:linear.x,angular.z"]))

    laps = sorted((public_data / "icab/train").iterdir())
    export(learn([*map(as_bag, laps)]), bundle := tmp_path / "bundle")
    stop = min((public_data / "icab/test").glob("*stop*"))
    expected = first_alarm(bundle, as_bag(stop))
    expected = expected._replace(t=expected.t - START_S)
    samples = [s for s in Recording(stop).stream(camera=False) if s.t < expected.t + 3]
    vehicle.start("run", bundle, *ROS2)
    vehicle.connect(samples)
    vehicle.play(samples)
    t, status = vehicle.statuses(ERROR)[0]
    print(f"replay: {expected.t:.2f} s, {expected.cause}; live: {t:.2f} s, {status.message}")
    assert t == pytest.approx(expected.t, abs=2)
