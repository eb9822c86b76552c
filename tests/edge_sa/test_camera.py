import logging
import os
import sys
import time
from contextlib import closing

import cv2
import numpy as np
import pytest

from edge_sa.errors import InputError
from edge_sa.recording import write_recording
from edge_sa.runtime import camera as module
from edge_sa.runtime.camera import Camera, gstreamer, playback, v4l2
from edge_sa.values import Frame

GREY = np.full((4, 6, 3), 7, np.uint8)
HAS_GSTREAMER = cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER)


class Clock:
    now = 100.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


class Device:
    """Stands in for `cv2.VideoCapture`. Each grab takes the next of `images`; None is a failure.

    It has the `modes` of each format, and takes the first of those where it is asked for another.
    """

    def __init__(self, clock):
        self.images, self.opened, self.settings, self.modes = [], [], {}, {0: [(6, 4, 30)]}
        self.releases, self.stamp_ms, self.clock = 0, 0, clock

    def __call__(self, *arguments):
        self.opened.append(arguments)
        return self

    def isOpened(self):
        return True

    def set(self, key, value):
        self.settings[key] = value

    def get(self, key):
        if key == cv2.CAP_PROP_POS_MSEC:
            return self.stamp_ms
        modes = self.modes.get(self.settings.get(cv2.CAP_PROP_FOURCC), self.modes[0])
        asked = tuple(map(self.settings.get, v4l2.MODE_KEYS))
        return (asked if asked in modes else modes[0])[v4l2.MODE_KEYS.index(key)]

    def grab(self):
        self.image = self.images.pop(0)
        return self.image is not None

    def retrieve(self):
        return True, self.image

    def release(self):
        self.releases += 1


class QueueingDevice(Device):
    """As a driver does, it fills its buffers at 30 Hz, and then drops the newest frames."""

    queue, taken = (), 100.0

    def grab(self):
        self.clock.now = max(self.clock.now, 0 if self.queue else self.taken + 1 / 30)
        while self.taken + 1 / 30 <= self.clock.now:
            self.taken += 1 / 30
            self.queue = (*self.queue, self.taken)[: self.settings[cv2.CAP_PROP_BUFFERSIZE]]
        self.stamp_ms, self.queue, self.image = 1000 * self.queue[0] - 1e-3, self.queue[1:], GREY
        return True


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for each in (module, playback, v4l2):
        monkeypatch.setattr(each, "time", clock)
    return clock


@pytest.fixture
def device(monkeypatch, clock):
    monkeypatch.setattr(cv2, "VideoCapture", Device(clock))
    return cv2.VideoCapture


# Stands in for NVIDIA's plugin in the child process. It looks for its daemon only once.
PLUGIN = """
import os, pathlib, time, cv2, numpy
daemon = pathlib.Path(os.environ["PYTHONPATH"].partition(":")[0], "daemon")
connection = daemon.exists() and daemon.read_text()
class Capture:
    def __init__(self, pipeline, api):
        daemon.with_name("opened").write_text(f"{os.environ.get('DISPLAY')} ! {pipeline}")
    def grab(self):
        if connection and daemon.read_text() == "hung":
            time.sleep(600)
        return connection and daemon.read_text() == connection
    def retrieve(self):
        return True, numpy.full((4, 6, 3), 7, "B")
    def release(self):
        daemon.with_name("released").touch()
cv2.VideoCapture = Capture
"""


@pytest.fixture
def plugin(monkeypatch, tmp_path, clock):
    """The folder in which it looks for its daemon, and notes what it was given."""
    (tmp_path / "sitecustomize.py").write_text(PLUGIN)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "GStreamer:  YES (1.22.0)")
    monkeypatch.setattr(gstreamer, "_parse_fault", lambda pipeline: "")
    return tmp_path


def test_a_file_plays_at_its_rate_and_a_late_reader_misses_frames(tmp_path, clock):
    write_recording(tmp_path, (Frame(n, np.full((16, 16, 3), 30 * n, np.uint8)) for n in range(7)))
    camera = Camera(str(tmp_path / "video.mp4"))
    frames = [camera.read(), camera.read()]
    assert clock.now == pytest.approx(100.1)
    clock.sleep(0.35)
    frames += [camera.read(), camera.read(), camera.read()]
    assert [round(frame.image.mean() / 30) for frame in frames] == [0, 1, 4, 5, 6]
    assert [frame.t for frame in frames] == pytest.approx([100, 100.1, 100.4, 100.5, 100.6])
    assert not camera.ended
    assert camera.read() is None and camera.ended and camera.read() is None


def test_a_missing_or_damaged_file_is_refused(tmp_path):
    video = tmp_path / "lap.mp4"
    with pytest.raises(InputError, match=r"lap\.mp4: no such video file"):
        Camera(str(video))
    video.write_text("not a video")
    with pytest.raises(InputError, match=r"lap\.mp4: is damaged"):
        Camera(str(video))


def test_a_late_or_lost_device_is_reopened_with_pauses_and_few_words(device, clock, caplog):
    caplog.set_level(logging.INFO, "edge_sa")
    device.images = [None, None, None, GREY, GREY, None, GREY]
    camera = Camera("/dev/v4l/by-id/absent")
    times = [frame and frame.t for frame in (camera.read() for _ in range(7))]
    assert times == [None, None, None, 103, 103, None, 104]
    assert [record.levelname for record in caplog.records] == ["WARNING", "INFO"] * 2
    assert "there is no /dev/v4l/by-id/absent" in caplog.messages[0]
    camera.close()
    assert camera.read() is None
    assert len(device.opened) == device.releases == 5


def test_a_frame_that_waited_in_the_driver_keeps_its_own_time(device):
    device.images, device.stamp_ms = [GREY], 99_750
    assert Camera("2").read().t == 99.75
    assert device.opened == [("/dev/video2", cv2.CAP_V4L2)]


@pytest.mark.parametrize("away_s", [0, 0.02, 0.032, 0.04, 0.07, 0.1, 0.43, 3])
def test_a_late_reader_gets_a_new_frame_and_a_prompt_one_gets_all(monkeypatch, clock, away_s):
    monkeypatch.setattr(cv2, "VideoCapture", QueueingDevice(clock))
    camera, times = Camera("0"), []
    for _ in range(30):
        times.append(camera.read().t)
        assert clock.now - times[-1] < 1.3 / 30
        clock.sleep(away_s)
    assert np.diff(times).mean() < away_s + 1.01 / 30
    if away_s < 1 / 30:
        assert np.diff(times) == pytest.approx(1 / 30)


@pytest.mark.parametrize(
    "image", [GREY[..., 0], np.full((4, 6, 4), 7, np.uint8), np.full((4, 6), 7 << 8, np.uint16)]
)
def test_frames_are_always_8_bit_colour(device, image):
    device.images = [image]
    result = Camera("0").read().image
    assert result.dtype == np.uint8 and result.flags.c_contiguous and np.array_equal(result, GREY)


def test_a_pipeline_keeps_only_its_newest_frame_unless_it_says_otherwise(plugin):
    with closing(Camera("videotestsrc ! appsink sync=true")) as camera:
        camera.read()
    assert (plugin / "opened").read_text().partition(" ! ")[2] == (
        "videotestsrc ! videoconvert ! video/x-raw,format=BGR ! "
        "appsink sync=true drop=true max-buffers=1"
    )
    with pytest.raises(InputError, match="must end in appsink"):
        Camera("videotestsrc ! fakesink")


@pytest.mark.parametrize(
    ("mode", "fourcc", "warning"),
    [
        ("1280x720@10", None, ""),
        ("1280x720@30", v4l2.MJPG, ""),
        ("1920x1080@30", v4l2.MJPG, "gives 320x180@10 instead of 1920x1080@30"),
    ],
)
def test_a_usb_camera_is_asked_for_its_mode(device, caplog, mode, fourcc, warning):
    device.images = [GREY]
    device.modes = {
        0: [(320, 180, 10), (1280, 720, 10)],
        v4l2.MJPG: [(320, 180, 10), (1280, 720, 30)],
    }
    Camera(f"/dev/v4l/by-path/usb-0:2.1:1.0-video-index0:{mode}").read()
    assert device.opened[0][0] == "/dev/v4l/by-path/usb-0:2.1:1.0-video-index0"
    assert device.settings.get(cv2.CAP_PROP_FOURCC) == fourcc
    assert warning in caplog.text and bool(warning) == bool(caplog.text)


def test_a_csi_camera_outlives_a_late_a_restarted_and_a_hung_daemon(plugin):
    with closing(Camera("csi:0")) as camera:
        assert camera.read() is None
        for state, has_frames in [
            ("first", "11"),
            ("second", "011"),
            ("hung", "0"),
            ("third", "1"),
        ]:
            (plugin / "daemon").write_text(state)
            assert "".join("01"[camera.read() is not None] for _ in has_frames) == has_frames
        assert np.array_equal(camera.read().image, GREY)
    assert (plugin / "released").exists()


def test_a_csi_camera_is_scaled_in_hardware_and_needs_no_display(plugin, monkeypatch, caplog):
    monkeypatch.setenv("DISPLAY", "localhost:10.0")
    assert Camera("csi:1:1640x1232").read() is None
    assert "systemctl restart nvargus-daemon" in caplog.text
    assert (plugin / "opened").read_text().split(" ! ") == [
        "None",
        "nvarguscamerasrc sensor-id=1",
        "video/x-raw(memory:NVMM),width=1640,height=1232,framerate=30/1",
        "nvvidconv",
        "video/x-raw,width=640,height=480,format=BGRx",
        "videoconvert",
        "video/x-raw,format=BGR",
        "appsink drop=true max-buffers=1 sync=false",
    ]


@pytest.mark.skipif(not HAS_GSTREAMER, reason="this OpenCV has no GStreamer")
@pytest.mark.realtime
def test_a_slow_reader_of_a_real_pipeline_gets_the_newest_frame():
    """The ball's place tells each frame's time."""
    source = "videotestsrc is-live=true pattern=ball ! video/x-raw,framerate=30/1 ! appsink"
    with closing(Camera(source, every_frame=True)) as camera:
        every = [camera.read().image for _ in range(60)]
    with closing(Camera(source)) as camera:
        camera.read()
        time.sleep(1)
        late = camera.read().image
    assert not any(np.array_equal(late, image) for image in every[:15])
    assert any(np.array_equal(late, image) for image in every)


def test_a_pipeline_needs_gstreamer(monkeypatch):
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "GStreamer:  NO")
    with pytest.raises(InputError, match="has no GStreamer"):
        Camera("videotestsrc " + "! queue " * 50 + "! appsink")


@pytest.mark.skipif(not HAS_GSTREAMER, reason="this OpenCV has no GStreamer")
@pytest.mark.realtime
def test_a_real_pipeline():
    camera = Camera(
        "videotestsrc pattern=red ! video/x-raw,format=I420,width=64,height=48 ! appsink"
    )
    image = camera.read().image
    camera.close()
    assert image.shape == (48, 64, 3) and image[0, 0] == pytest.approx((0, 0, 255), abs=5)
    with pytest.raises(InputError, match="videotestsource"):
        Camera("videotestsource ! appsink")
