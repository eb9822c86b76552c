from contextlib import suppress
from math import isfinite, isnan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_sa.errors import InputError
from edge_sa.recording import Label, Recording

CLEAN = "t,x,y\n0.5,1.25,-2.5\n1.5,3.75,4.5\n"
ROWS = [(0.5, 1.25, -2.5), (1.5, 3.75, 4.5)]


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


def read(folder, text, name="odometry.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return list(Recording(folder).stream())


def positions(folder, text):
    return [sample[:3] for sample in read(folder, text)]


def table(times):
    return "t,x,y\n" + "".join(f"{t},0,0\n" for t in times)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "Cart 3, north yard\nTime,Tuesday\n\n" + CLEAN,
        CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("t,x,y", " Time (s) , X [m] , Y "),
        "y,timestamp,x\n-2.5,0.5,1.25\n4.5,1.5,3.75\n",
        '"t","x","y"\n"0.5","1.25","-2.5"\nt,x,y\n"1.5","3.75","4.5"\n',
        CLEAN + "2.5,6.2",
        CLEAN + "2.5,6.25,",
        CLEAN + "2.5,6.25,-",
        CLEAN + "2.5,6.25,1",
        CLEAN + "\0" * 100,
    ],
)
def test_every_way_of_saving_a_table_reads_the_same(tmp_path, text):
    assert positions(tmp_path, text) == ROWS


@pytest.mark.parametrize("last", ["0.9,1.00,2.2", '0.9,1.00,"2.25'])
def test_a_last_line_cut_within_its_decimals_or_quotes_is_dropped(tmp_path, last):
    text = "t,x,y\n" + "".join(f"0.{n},1.00,2.25\n" for n in range(9))
    assert positions(tmp_path, text + last) == positions(tmp_path, text)
    assert len(positions(tmp_path, text.rstrip())) == 9


def test_iso_dates_are_unix_seconds(tmp_path):
    dates = ["2024-01-31T12:00:00.25Z", "2024-01-31 12:00:00.5", "2024-01-31T13:00:01+01:00"]
    times = [sample.t for sample in read(tmp_path, table(dates))]
    assert times == [1706702400.25, 1706702400.5, 1706702401.0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header with a t column"),
        ("t,x\n0,1\n", "no y column"),
        ("t,x,x,y\n0,1,2,3\n", "x may be x or x_2; choose one with --column x=NAME"),
        (table(range(0, 1000, 100)), "as milliseconds would"),
        (table([7] * 30), "never advances"),
        (table(["01/02/2024 10:00"]), "line 2: time '01/02/2024 10:00' is neither"),
        (table([5, 4, 3, 2, 1]), "sort the rows"),
        (table([999, '"1,000.5"']), "line 3: '1,000.5' has thousands separators"),
        ("t;x;y\n0;999,5;0\n1;1.001;0\n", "999,5 and 1.001 in one column"),
        ("time (ms);x;y\n900;0;0\n1.000;0;0\n", "line 3: '1.000' after 900 has thousands"),
        ("t,x,y\n0,1,5,2,5\n", "line 2: more cells"),
        ("t,x,y\n0,left,2\n", "line 2: 'left' is not a plain number"),
        ('t,x,y\n0,"1,2\n1,1,2\n', "line 2: broken quotation marks"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (table([n / 10 for n in range(200)] * 2), "line 202: the clock restarts after t = 19.9"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_doubtful_table_is_refused_by_name_and_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"odometry\.csv: .*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("times", "kept", "note"),
    [
        ([1, 2, "nan", "inf", "", 3, 4, 5], [1, 2, 3, 4, 5], "line 4: 3 that had no time"),
        ([1, 2, 3, 4, 2.5, 5, 6], [1, 2, 3, 4, 5, 6], "line 6: 1 that ran backward"),
        ([1, 2, 9e9, 3, 4, 5, 6], [1, 2, 3, 4, 5, 6], "line 4: 1 that had a wild time"),
        ([1, 2, 30, 31, 3, 4, 5, 6], [1, 2, 3, 4, 5, 6], "2 that had a wild time"),
        ([9e9, 1, 2, 3, 4], [1, 2, 3, 4], "line 2: 1 that had a wild time"),
        ([0, 901, 902, 903, 904], [901, 902, 903, 904], "line 2: 1 that had a wild time"),
        ([1, 2, 3, 4, 9e9], [1, 2, 3, 4], "line 6: 1 that had a wild time"),
    ],
)
def test_impossible_times_are_dropped_with_one_line(tmp_path, caplog, times, kept, note):
    assert [sample.t for sample in read(tmp_path, table(times))] == kept
    (message,) = caplog.messages
    assert "odometry.csv" in message and note in message


def test_pauses_and_repeated_times_are_kept(tmp_path, caplog):
    times = [1, 2, 2, 3, 500, 501, 502]
    assert [sample.t for sample in read(tmp_path, table(times))] == times
    assert not caplog.messages


def test_empty_cells_are_unknown_and_resets_carry_on(tmp_path):
    first, second = read(tmp_path, "t,x,y,yaw,resets\n0,1,2,0.5,3\n1,,N/A,,\n")
    assert (first.yaw, first.resets, second.resets) == (0.5, 3, 3)
    assert all(map(isnan, (first.z, *second[1:8])))


def test_channels_are_sorted_and_text_is_left_out(tmp_path, caplog):
    text = 'Time,Speed,Note,Roll (deg),Brake\n0,2,"ok,\nso far",-3,TRUE\n'
    (sample,) = read(tmp_path, text, "Drive Train.CSV")
    assert sample == (0, "drive_train", ("brake", "roll_deg", "speed"), (1, -3, 2))
    assert "note" in caplog.text


def test_engagement_may_be_sparse_and_have_modes(tmp_path):
    (tmp_path / "odometry.csv").write_text("t,x,y\n")
    samples = read(tmp_path, "t;Engaged;Mode\n0;no;HOLD\n900,5;1; AUTO\n", "vehicle.csv")
    assert samples == [(0, False, "HOLD"), (900.5, True, "AUTO")]
    with pytest.raises(InputError, match="line 2: engaged is ''"):
        read(tmp_path, "t,engaged\n0,\n", "vehicle.csv")


def test_labels(tmp_path):
    (tmp_path / "odometry.csv").write_text(CLEAN)
    (tmp_path / "labels.csv").write_text("Kind;Start;End;Margin\nStop;1,5;3;2\nignore;4;5;\n")
    assert Recording(tmp_path).labels() == [Label(1.5, 3, "stop", 2), Label(4, 5, "ignore", 0)]
    (tmp_path / "labels.csv").write_text("start,end,kind\n3,1,stop\n")
    with pytest.raises(InputError, match=r"labels\.csv: line 2"):
        Recording(tmp_path).labels()


@given(
    points=st.lists(st.tuples(*[st.floats(allow_nan=False)] * 2), max_size=20),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
    order=st.permutations([0, 1, 2]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    title=st.sampled_from(["", "\ufeff", "Lap 1; dry, warm\n"]),
)
def test_any_numbers_survive_any_style(scratch, points, style, order, ending, title):
    rows = [(n / 8, x, y) for n, (x, y) in enumerate(points)]
    delimiter, mark = style
    lines = [delimiter.join(str(r[i]).replace(".", mark) for i in order) for r in ["TXY", *rows]]
    assert positions(scratch, title + ending.join(lines) + ending) == rows


@given(st.integers(0, 39), st.floats().filter(lambda t: not -100 < t < 100))
def test_one_wild_time_costs_only_its_own_row(scratch, index, wild):
    times = [n / 10 for n in range(40)]
    samples = read(scratch, table([*times[:index], wild, *times[index + 1 :]]))
    assert [sample.t for sample in samples] == times[:index] + times[index + 1 :]


@given(st.binary(max_size=60) | st.text('0123456789.,;-e"\n\r \0naif:T').map(str.encode))
def test_any_damage_gives_ordered_samples_or_an_input_error(scratch, tail):
    with suppress(InputError):
        times = [sample.t for sample in read(scratch, CLEAN.encode() + tail)]
        assert times == sorted(times) and all(map(isfinite, times))
