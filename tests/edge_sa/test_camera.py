import logging
import os
import time

import cv2
import numpy as np
import pytest

from edge_sa.errors import InputError
from edge_sa.recording import write_recording
from edge_sa.runtime import camera as module
from edge_sa.runtime.camera import Camera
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
    """Stands in for `cv2.VideoCapture`. Each grab takes the next of `images`; None is a failure."""

    def __init__(self):
        self.images, self.opened, self.settings = [], [], {}
        self.releases = self.stamp_ms = 0

    def __call__(self, *arguments):
        self.opened.append(arguments)
        return self

    def set(self, key, value):
        self.settings[key] = value

    def get(self, key):
        return self.stamp_ms

    def grab(self):
        self.image = self.images.pop(0)
        return self.image is not None

    def retrieve(self):
        return True, self.image

    def release(self):
        self.releases += 1


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(module, "time", Clock())
    return module.time


@pytest.fixture
def device(monkeypatch, clock):
    monkeypatch.setattr(cv2, "VideoCapture", Device())
    return cv2.VideoCapture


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
    assert device.settings == {cv2.CAP_PROP_BUFFERSIZE: 1}


@pytest.mark.parametrize(
    "image", [GREY[..., 0], np.full((4, 6, 4), 7, np.uint8), np.full((4, 6), 7 << 8, np.uint16)]
)
def test_frames_are_always_8_bit_colour(device, image):
    device.images = [image]
    result = Camera("0").read().image
    assert result.dtype == np.uint8 and result.flags.c_contiguous and np.array_equal(result, GREY)


def test_a_pipeline_keeps_only_its_newest_frame_unless_it_says_otherwise(device, monkeypatch):
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "GStreamer:  YES (1.22.0)")
    monkeypatch.setattr(module, "_parse_fault", lambda pipeline: "")
    device.images = [GREY]
    Camera("videotestsrc ! appsink sync=true").read()
    assert device.opened[0][0] == (
        "videotestsrc ! videoconvert ! video/x-raw,format=BGR ! "
        "appsink sync=true drop=true max-buffers=1"
    )
    with pytest.raises(InputError, match="must end in appsink"):
        Camera("videotestsrc ! fakesink")


def test_a_usb_camera_is_asked_for_its_mode(device):
    device.images = [GREY]
    Camera("/dev/v4l/by-path/usb-0:2.1:1.0-video-index0:1280x720@15").read()
    assert device.opened[0][0] == "/dev/v4l/by-path/usb-0:2.1:1.0-video-index0"
    assert [device.settings[key] for key in module.MODE_KEYS] == [1280, 720, 15]


def test_a_csi_camera_is_scaled_in_hardware_and_needs_no_display(device, monkeypatch, caplog):
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "GStreamer:  YES (1.22.0)")
    monkeypatch.setattr(module, "_parse_fault", lambda pipeline: "")
    monkeypatch.setenv("DISPLAY", "localhost:10.0")
    device.images = [None, GREY]
    camera = Camera("csi:1:1640x1232")
    assert (camera.read(), camera.read().t, os.environ.get("DISPLAY")) == (None, 101, None)
    assert "systemctl restart nvargus-daemon" in caplog.text
    assert device.opened[0][0].split(" ! ") == [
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
    camera = Camera("videotestsrc is-live=true ! video/x-raw,framerate=30/1 ! appsink")
    camera.read()
    time.sleep(1)
    camera.read()
    position_ms = camera._capture.get(cv2.CAP_PROP_POS_MSEC)
    camera.close()
    assert position_ms > 500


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
