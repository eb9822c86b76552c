"""Folders of images, and video beside a log."""

import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_sa.errors import InputError
from edge_sa.recording import Recording, Sources, write_recording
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
