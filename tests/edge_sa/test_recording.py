import subprocess
import sys

import numpy as np
import pytest

from edge_sa.errors import InputError
from edge_sa.recording import Label, Recording, write_recording
from edge_sa.values import Channels, Engagement, Frame, Odometry


def samples():
    yield Engagement(0.0, True, "AUTO, slow")
    for n in range(10):
        t = n / 10
        yield Odometry(t, 500000.01 + n, -2.0, 1.0, 0.5, 10.0, 0.0, 0.0, n // 5)
        yield Channels(t, "control", ("speed", "steering"), (np.float32(2.5), n))
        yield Channels(t, "imu", ("az",), (9.81,))
        yield Frame(t, np.full((32, 48, 3), (20 * n, 100, 200), np.uint8))


@pytest.fixture
def folder(tmp_path):
    write_recording(tmp_path / "lap", samples(), [Label(0.2, 0.4, "stop", 1.0)], "relative")
    return tmp_path / "lap"


def test_what_is_written_is_read_back_in_order(folder):
    recording = Recording(folder)
    assert (recording.has_odometry, recording.has_camera) == (True, True)
    assert (recording.frame, recording.origin) == ("relative", None)
    assert recording.channels == {"control": ("speed", "steering"), "imu": ("az",)}
    assert recording.labels() == [Label(0.2, 0.4, "stop", 1.0)]
    for read, written in zip(recording.stream(), samples(), strict=True):
        if isinstance(written, Frame):
            assert read.t == written.t
            np.testing.assert_allclose(read.image.astype(int), written.image, atol=8)
        else:
            assert read == written


def test_sensors_can_be_left_out(folder):
    recording = Recording(folder)
    assert set(map(type, recording.stream(vehicle=False))) == {Engagement, Frame}
    (folder / "video.mp4").write_bytes(b"")
    assert set(map(type, recording.stream(camera=False))) == {Engagement, Odometry, Channels}


def test_opencv_is_imported_only_for_video(folder):
    script = (
        "import sys, pathlib, edge_sa.recording as r, edge_sa.simulator as s;"
        "list(r.Recording(pathlib.Path(sys.argv[1])).stream(camera=False));"
        "list(s.Drive(seconds=1, camera=False).stream()); sys.exit('cv2' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, folder], check=True)


def test_a_frame_with_a_bad_time_takes_its_own_image_with_it(folder):
    times = folder / "frames.csv"
    times.write_text(times.read_text().replace("0.3", "9999"))
    frames = [sample for sample in Recording(folder).stream() if isinstance(sample, Frame)]
    assert [round(f.image[0, 0, 0] / 20) for f in frames] == [0, 1, 2, 4, 5, 6, 7, 8, 9]


def test_the_frame_counts_must_agree(folder):
    (folder / "frames.csv").write_text("t\n0\n0.1\n")
    with pytest.raises(InputError, match=r"video\.mp4: has 10 frames, but frames\.csv has 2 rows"):
        list(Recording(folder).stream())


@pytest.mark.parametrize("damage", ["cut", "zeroed"])
def test_a_damaged_video_gives_one_line_and_no_decoder_noise(folder, damage):
    video = folder / "video.mp4"
    data = video.read_bytes()
    middle, index = (data.index(b"mdat") + data.index(b"moov")) // 2, data.index(b"moov") - 4
    tail = b"" if damage == "cut" else bytes(index - middle) + data[index:]
    video.write_bytes(data[:middle] + tail)
    command = [sys.executable, "-m", "edge_sa", "inspect", folder]
    result = subprocess.run(command, capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert "video.mp4: is damaged" in line
    assert (result.returncode, result.stdout) == (2, "")


def test_geo_origin(tmp_path):
    write_recording(tmp_path, [Odometry(0, 0, 0)], frame="geo", origin=(47.5, 8.5, 400.0))
    assert Recording(tmp_path).origin == (47.5, 8.5, 400.0)
    (tmp_path / "recording.json").write_text(
        '{"frame": "geo", "origin": {"longitude": 2, "latitude": 1, "altitude": 3}}'
    )
    assert Recording(tmp_path).origin == (1, 2, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "is not JSON"), ("[]", "must be"), ('{"frame": "geo"}', 'needs "origin"')],
)
def test_bad_settings_are_refused(folder, text, cause):
    (folder / "recording.json").write_text(text)
    with pytest.raises(InputError, match=rf"recording\.json: .*{cause}"):
        Recording(folder)


def test_what_is_not_a_whole_recording_is_refused(folder):
    (folder / "frames.csv").unlink()
    for path, cause in [
        (folder / "labels.csv", "no header with a t column"),
        (folder / "absent", "no such file or folder"),
        (folder.parent, "is not a recording"),
        (folder, "needs frames.csv"),
    ]:
        with pytest.raises(InputError, match=cause):
            Recording(path)


def test_writing_never_overwrites(folder):
    with pytest.raises(InputError, match="already exists"):
        write_recording(folder, [Odometry(0, 0, 0)])
    assert Recording(folder).frame == "relative"


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (Frame(1.0, np.zeros((16, 16, 3), np.uint8)), "frame size changes"),
        (Channels(1.0, "imu", ("ax",), (0.0,)), "channels of imu change"),
        (Channels(1.0, "Odometry", ("x",), (0.0,)), "can't be named"),
    ],
)
def test_a_failed_write_leaves_nothing(tmp_path, last, cause):
    with pytest.raises(InputError, match=cause):
        write_recording(tmp_path / "lap", [*samples(), last])
    assert not list(tmp_path.iterdir())


def test_every_public_recording_reads_without_loss(public_data, caplog):
    folders = [*public_data.glob("*/train/*"), *public_data.glob("*/test/*")]
    folders = [folder for folder in folders if not any(folder.glob("flight.*"))]  # not tables
    assert folders
    for folder in folders:
        tables = [path for path in folder.glob("*.csv") if path.name != "labels.csv"]
        rows = sum(len(path.read_text().splitlines()) - 1 for path in tables)
        assert sum(1 for _ in Recording(folder).stream()) == rows
    assert not caplog.messages
