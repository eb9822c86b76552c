"""Folders of images, and video beside a log."""

import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_sa.errors import InputError
from edge_sa.recording import Recording, Sources, write_recording
from edge_sa.recording.tones import Tones
from edge_sa.values import Frame
from tests.edge_sa import logfiles
from tests.edge_sa.logfiles import UNIX_S

TIMES = [0.25, 0.5, 0.75, 1.0]


def picture(n):
    return np.full((16, 24, 3), 40 * n, np.uint8)


def images(folder, names):
    folder.mkdir(parents=True)
    for n, name in enumerate(names):
        cv2.imwrite(str(folder / name), picture(n))
    return folder


def seen(path, start=0, **sources):
    """Each frame's time after `start`, and which picture it is."""
    frames = [s for s in Recording(path, Sources(**sources)).stream() if isinstance(s, Frame)]
    return [(round(f.t - start, 4), round(f.image.mean() / 40)) for f in frames]


ALL = list(zip(TIMES, range(4), strict=True))


@pytest.fixture(scope="module")
def appended(tmp_path_factory):
    """A recording in the append-only form."""
    folder, names = tmp_path_factory.mktemp("appended"), ["0.jpg", "1.png", "2.png", "3.jpg"]
    images(folder / "frames", names)
    rows = "".join(f"{t},{name}\n" for t, name in zip(TIMES, names, strict=True))
    (folder / "frames.csv").write_text("t,file\n" + rows)
    (folder / "odometry.csv").write_text("t,x,y\n0,0,0\n")
    (folder / "verdicts.jsonl").write_text("{}")
    return folder


@pytest.fixture
def video(tmp_path):
    write_recording(tmp_path / "filmed", [Frame(t, picture(n)) for t, n in ALL])
    return tmp_path / "filmed" / "video.mp4"


@given(st.sampled_from(["frames.csv", "frames/3.jpg"]), st.integers(0, 700), st.booleans())
def test_the_append_only_form_may_be_cut_at_any_byte(appended, name, size, padded):
    file, data = appended / name, (appended / name).read_bytes()
    size %= len(data) + 1
    file.write_bytes(data[:size] + bytes(99 * padded))
    try:
        found = seen(appended)
    finally:
        file.write_bytes(data)
    whole = data[: size + 1].count(b"\n") - 1 if name == "frames.csv" else 3 + (size == len(data))
    assert found == ALL[: max(whole, 0)]


def test_only_the_last_images_may_be_lost(appended, tmp_path):
    folder = shutil.copytree(appended, tmp_path / "copy")
    (folder / "frames/3.jpg").unlink()
    (folder / "frames/2.png").write_bytes((folder / "frames/2.png").read_bytes()[:-1])
    assert seen(folder) == ALL[:2]
    (folder / "frames/0.jpg").unlink()
    with pytest.raises(InputError, match=r"0\.jpg: is missing"):
        seen(folder)


@pytest.mark.parametrize(
    "name",
    ["{:.6f}.png".format, lambda t: f"{round(t * 1e9)}.png", lambda t: f"cam_{t * 1e3:.0f}.JPG"],
)
def test_names_that_are_times(tmp_path, name):
    log = logfiles.tum(tmp_path / "lap.txt", 2)
    images(tmp_path / "lap", [name(UNIX_S + t) for t in TIMES])
    assert seen(log, UNIX_S) == ALL
    assert seen(log, no_video=True) == []


def test_numbered_images_need_their_times(tmp_path, refusal):
    log = logfiles.gpx(tmp_path / "lap.gpx", 2)
    folder = images(tmp_path / "00" / "image_0", [f"{n}.png" for n in (8, 9, 10, 11)])
    assert "8.png don't say when" in refusal("inspect", log, "--video", folder)
    (folder.parent / "times.txt").write_text("".join(f"{t:e}\n" for t in TIMES))
    assert "lie outside the other sensors'" in refusal("inspect", log, "--video", folder)
    assert seen(log, UNIX_S, video=folder, video_start=0.25) == ALL
    (folder / "frames.csv").write_text("Time\n" + "".join(f"{UNIX_S + t}\n" for t in TIMES))
    assert seen(log, UNIX_S, video=folder) == seen(folder, UNIX_S) == ALL


def test_a_video_beside_a_log_needs_its_times_or_its_start(tmp_path, video, refusal):
    log = logfiles.ulog(tmp_path / "flight.ulg", 2)
    video.rename(tmp_path / "flight.MP4")
    assert "flight.MP4: needs frames.csv with t for each frame, or --video-start" in refusal(
        "inspect", log
    )
    assert seen(log, 60.5, video_start=0.5) == [(n / 10, n) for n in range(4)]
    (tmp_path / "flight.frames.csv").write_text("t\n" + "".join(f"{60 + t}\n" for t in TIMES))
    assert seen(log, 60) == ALL
    assert "fits only one recording" in refusal(
        "learn", log, log, "--video", video, "-o", tmp_path / "m"
    )


def test_a_euroc_sequence(tmp_path):
    (tmp_path / "truth").mkdir()
    logfiles.euroc(tmp_path / "truth" / "data.csv", 2)
    folder = images(tmp_path / "cam0" / "data", [f"{round((UNIX_S + t) * 1e9)}.png" for t in TIMES])
    assert seen(tmp_path / "truth", UNIX_S, video=folder) == ALL


def test_a_folder_may_hold_a_log_with_video_and_tables(video):
    logfiles.kitti(video.with_name("poses.txt"), 2)
    video.with_name("power.csv").write_text("t,volts\n0,48\n")
    video.with_name("recording.json").write_text('{"frame": "relative"}')
    recording = Recording(video.parent)
    assert (recording.has_odometry, recording.channels) == (True, {"power": ("volts",)})
    assert seen(video.parent) == ALL


def film(path, codec, frames=40):
    """Frame n is as bright as 5 n, below a strip of noise."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), 10, (64, 48))
    for n in range(frames):
        image = np.full((48, 64, 3), 5 * n, np.uint8)
        image[:16] = np.random.default_rng(n).integers(0, 256, (16, 64, 3))
        writer.write(image)
    writer.release()
    return path


@pytest.mark.parametrize("name", ["dash.ts", "dash.dat"])
def test_any_video_that_the_decoder_opens(tmp_path, name):
    path = film(tmp_path / "made.ts", "mp4v").rename(tmp_path / name)
    assert Recording(path).frame_times() == pytest.approx(np.arange(40) / 10)


@pytest.mark.parametrize("listed", [False, True])
def test_a_video_is_read_past_damage_and_keeps_its_times(tmp_path, caplog, listed):
    data = bytearray(film(tmp_path / "a.mp4", "mp4v").read_bytes())
    third = len(data) // 3
    data[third : third + third // 3] = bytes(third // 3)
    (tmp_path / "a.mp4").write_bytes(data)
    if listed:
        (tmp_path / "a.frames.csv").write_text("t\n" + "".join(f"{n / 10}\n" for n in range(40)))
    frames = list(Recording(tmp_path / "a.mp4").stream())
    assert 30 < len(frames) < 40 and "is damaged; about" in caplog.text
    assert (frames[-1].t, frames[-1].image[32:].mean()) == pytest.approx((3.9, 195), rel=0.02)


@pytest.mark.parametrize(
    ("black", "white", "expected"),
    [(0, 4095, (0, 255)), (0, 65535, (0, 255)), (0, 700, (0, 175)), (7900, 8100, (0, 255))],
    ids=["12 bits", "16 bits", "10 bits, and dim", "thermal"],
)
def test_deep_images_use_the_range_of_a_byte(tmp_path, black, white, expected):
    ramp = np.tile(np.linspace(black, white, 200).astype(np.uint16), (20, 1))
    cv2.imwrite(str(tmp_path / "0.5.png"), ramp)
    bag = logfiles.Bag(".bag")
    bag.image(0, ramp, "16UC1", "/thermal/image_raw")
    (tmp_path / "bag").mkdir()
    for path in (tmp_path, bag.write(tmp_path / "bag" / "a.bag")):
        (frame,) = Recording(path).stream()
        assert (frame.image.min(), frame.image.max()) == pytest.approx(expected, abs=1)
        assert frame.image.dtype == np.uint8 and len(np.unique(frame.image)) > 150


def test_a_deep_camera_that_is_covered_goes_dark():
    tones, noise = Tones(), np.random.default_rng(0).integers(60, 70, (20, 200, 3), np.uint16)
    tones.in_bytes(np.tile(np.arange(0, 4000, 20, np.uint16)[:, None], (20, 1, 3)))
    assert tones.in_bytes(noise).max() == 4


def test_a_donkeycar_tub_without_what_was_erased(tmp_path):
    images(tmp_path / "images", [f"{n}_cam.jpg" for n in range(5)])
    records = [
        {"_index": n, "_timestamp_ms": 1000 * UNIX_S + 250 * n + 250, "user/mode": "user"}
        | {"cam/image_array": f"{n}_cam.jpg", "user/angle": n / 10, "user/throttle": 0.5}
        for n in range(5)
    ]
    (tmp_path / "catalog_0.catalog").write_text("\n".join(map(json.dumps, records)) + '\n{"_ind')
    (tmp_path / "manifest.json").write_text('["cam/image_array"]\n{"deleted_indexes": [4]}\n')
    assert seen(tmp_path, UNIX_S) == ALL
    last = list(Recording(tmp_path).stream(camera=False))[-1]
    assert last[1:] == ("user", ("angle", "throttle"), (0.3, 0.5))
