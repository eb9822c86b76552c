"""The wire format, in Python and in C."""

import ctypes
import math
import random
import re
import shutil
import subprocess
from math import nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_sa.firmware_bridge import messages
from edge_sa.firmware_bridge.framing import MAX_BODY_BYTES, Deframer, frame
from edge_sa.firmware_bridge.messages import Kind, Report
from edge_sa.values import CAUSES, HEALTH, STATES, Odometry
from tests.firmware_bridge.board import TARGET
from tests.firmware_bridge.support import (
    HERE,
    LIBRARY,
    specification,
    vectors,
    verdict,
    with_causes,
)

STRICT = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror")
GOT_VERDICT, GOT_TEST, WRONG_VERSION, GOT_RECORDING = 1, 2, 3, 4
VECTORS = vectors()
ALARM = verdict(
    "alarm",
    "channel:drive",
    score=1.5,
    health=("stale:camera", "stale:channel:drive"),
    at=(500000.25, 4649776.5, 2.0),
)._replace(causes=("channel:drive", "wrong_way", "sensor_lost"), lost=("camera", "channel:drive"))
ACTIONS = [(0, 1, 2.5), (0, 0, -0.125)]

bodies = st.binary(min_size=1, max_size=MAX_BODY_BYTES)


class CLibrary:
    def __init__(self, path):
        self.c = ctypes.CDLL(str(path))
        self.c.advised.restype = self.c.confidence.restype = ctypes.c_float

    def start(self, now_us=0, welcome=True):
        self.c.start(now_us)
        if welcome:
            self.receive(VECTORS["welcome"])
        return self

    def receive(self, data, now_us=0):
        events, rows = np.zeros(len(data) // 7 + 1, np.uint8), np.zeros((len(data) // 7 + 1, 17))
        pointers = (ctypes.c_void_p(array.ctypes.data) for array in (events, rows))
        count = self.c.receive(data, len(data), now_us, *pointers)
        return events[:count].tolist(), rows[:count]

    def sent(self):
        count = ctypes.c_int.in_dll(self.c, "sent_count")
        data, count.value = bytes((ctypes.c_uint8 * count.value).in_dll(self.c, "sent")), 0
        return data


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    path = tmp_path_factory.mktemp("c") / "probe.so"
    source = LIBRARY / "edge_sa_link.c"
    subprocess.run(["cc", *STRICT, "-fsyntax-only", source], check=True)
    shared = ["-O2", "-shared", "-fPIC", f"-I{LIBRARY}"]
    subprocess.run(["cc", *shared, source, HERE / "probe.c", "-o", path], check=True)
    return CLibrary(path)


def decoded(data):
    (body,) = Deframer().feed(data)
    return messages.decode(body)


def test_python_writes_the_specified_vectors():
    odometry = Odometry(1.5, 500000.25, 4649776.5, nan, 1.5, 2, -1, nan, 3)
    assert {
        "hello": messages.encode(Kind.HELLO, 1),
        "status": messages.encode(Kind.STATUS, 1500000, True),
        "odometry": messages.encode_odometry(odometry),
        "accurate_odometry": messages.encode_odometry(odometry._replace(accuracy=0.75)),
        "group": messages.encode_group(0, "drive", ("steering_rad", "speed")),
        "channels": messages.encode_channels(1.5, 0, (-0.125, 2.5)),
        "acknowledge": messages.encode(Kind.ACKNOWLEDGE, 258),
        "welcome": messages.encode(Kind.WELCOME, 1),
        "verdict": messages.encode_verdict(ALARM, 258, False, {"drive": 0}),
        "short_verdict": frame(Deframer().feed(VECTORS["verdict"])[0][:35]),
        "recording": messages.encode(Kind.RECORDING),
        "test": messages.encode(Kind.TEST),
        "advice": messages.encode_advice(0.75, ACTIONS),
        "stop": messages.encode_advice(0.75, [(0, 1, nan)]),
    } == VECTORS


def test_python_reads_the_specified_vectors():
    report = messages.decode_verdict(decoded(VECTORS["verdict"]), {0: "drive"})
    short = Report(258, "alarm", 1.5, ALARM.cause, ALARM.health, ALARM[5:8], False, (ALARM.cause,))
    assert report == short._replace(causes=ALARM.causes, lost=ALARM.lost)
    assert messages.decode_verdict(decoded(VECTORS["short_verdict"]), {0: "drive"}) == short
    np.testing.assert_equal(
        messages.decode_odometry(decoded(VECTORS["odometry"]), 7.0, 0),
        (7.0, 500000.25, 4649776.5, nan, 1.5, 2, -1, nan, 3, nan),
    )
    assert messages.decode_odometry(decoded(VECTORS["accurate_odometry"]), 7.0, 0).accuracy == 0.75
    assert messages.decode_advice(decoded(VECTORS["advice"])) == (0.75, ACTIONS)
    assert messages.decode_advice(decoded(VECTORS["stop"])) == (0, [])
    assert messages.decode_channels(decoded(VECTORS["channels"])) == (-0.125, 2.5)
    assert messages.decode_group(decoded(VECTORS["group"])) == ("drive", ("steering_rad", "speed"))


def test_c_reads_and_writes_the_specified_vectors(library):
    names = "verdict", "short_verdict", "test", "recording"
    events, rows = library.start().receive(b"".join(VECTORS[name] for name in names))
    assert events == [GOT_VERDICT, GOT_VERDICT, GOT_TEST, GOT_RECORDING]
    shared = [258, 3, 11, 0, 0, 6, 1, 1.5, 500000, 4649776, 0.25, 0.5, 2.0]
    assert rows[0].tolist() == [*shared, 6, 1, 1, 2**4 + 2**11 + 2**13]
    assert rows[1].tolist() == [*shared, 0, 0, 1, 2**11]
    library.c.update(True, 1500000)
    library.c.send_examples()
    names = ("hello", "status", "group", "odometry", "accurate_odometry", "channels", "acknowledge")
    assert library.sent() == b"".join(VECTORS[name] for name in names)


@pytest.mark.parametrize(("cause", "bits"), [("", 0), ("wrong_way", 16), ("unheard_of", 1)])
def test_c_takes_the_one_cause_of_a_short_verdict_for_all(library, cause, bits):
    whole = messages.encode_verdict(verdict("alarm", cause), 1, False, {})
    rows = library.start().receive(whole + frame(Deframer().feed(whole)[0][:35]))[1]
    assert rows[:, 13:].tolist() == [[0, 0, 0, bits]] * 2


def test_every_cause_and_lost_sensor_fits_the_43_bytes_that_firmware_takes():
    groups = {number: f"g{number}" for number in range(messages.MAX_GROUPS)}
    channels = [f"channel:{name}" for name in groups.values()]
    causes = (*channels, *(cause for cause in CAUSES if cause != "channel"))
    lost = (*channels, *(sensor for sensor in messages.SENSORS if sensor != "channel"))
    numbers = {name: number for number, name in groups.items()}
    sent = messages.encode_verdict(with_causes("alarm", *causes, lost=lost), 0, False, numbers)
    assert len(Deframer().feed(sent)[0]) <= 43
    report = messages.decode_verdict(decoded(sent), groups)
    assert (sorted(report.causes), sorted(report.lost)) == (sorted(causes), sorted(lost))


@pytest.mark.parametrize(
    ("prefix", "words"),
    [
        ("STATE", STATES),
        ("CAUSE", ("none", *CAUSES)),
        ("HEALTH", HEALTH),
        ("SENSOR", messages.SENSORS),
    ],
)
def test_header_and_specification_number_the_words_as_python_does(prefix, words):
    header = (LIBRARY / "edge_sa_link.h").read_text()
    names = re.findall(rf"^  ESA_{prefix}_(\w+),?$", header, re.MULTILINE)
    assert names == [word.replace(":", "_").upper() for word in words]
    assert all(f"{number} `{word}`" in specification() for number, word in enumerate(words))


def test_c_ignores_verdicts_until_it_is_welcomed_in_its_own_version(library):
    assert library.start(welcome=False).receive(VECTORS["verdict"])[0] == []
    newer = messages.encode(Kind.WELCOME, 2)
    assert library.start().receive(newer + VECTORS["verdict"])[0] == [WRONG_VERSION]


def test_c_notices_silence_across_the_wrap_of_its_clock(library):
    start = 2**32 - 500_000
    assert library.start(start).c.update(False, start) == 1
    library.receive(VECTORS["verdict"], start)
    assert library.c.update(False, 499_999) == 0
    library.receive(VECTORS["test"] + VECTORS["welcome"] + VECTORS["recording"], 499_999)
    assert library.c.update(False, 500_000) == 1
    assert library.c.update(False, start + 1) == 1


def test_c_reads_advice_and_takes_any_that_is_stale_or_missing_for_a_stop(library):
    start, c = 2**32 - 100_000, library.c
    library.start(start, welcome=False).receive(VECTORS["advice"], start)
    assert math.isnan(c.advised(0, 0))
    library.receive(VECTORS["welcome"] + VECTORS["advice"], start)
    c.update(True, 399_999)
    assert (c.advised(0, 0), c.advised(0, 1), c.confidence()) == (-0.125, 2.5, 0.75)
    assert math.isnan(c.advised(0, 2)) and math.isnan(c.advised(1, 0))
    library.receive(VECTORS["verdict"], 399_999)
    for now_us in (400_000, start + 1):
        c.update(True, now_us)
        assert math.isnan(c.advised(0, 0))
    short = messages.encode(Kind.ADVICE, 1, 2, tail=bytes(11))
    for ending in (VECTORS["stop"], short, frame(bytes([Kind.ADVICE]))):
        library.receive(VECTORS["advice"] + ending)
        assert math.isnan(c.advised(0, 0))
    most = [(15, i, i / 2) for i in range(messages.MAX_ACTIONS)]
    library.receive(messages.encode_advice(1, most))
    assert [c.advised(15, i) for i in range(6)] == [0, 0.5, 1, 1.5, 2, 2.5]


def test_c_cuts_too_many_channels_to_one_whole_frame(library):
    library.start().c.send_longest()
    assert messages.decode_channels(decoded(library.sent())) == pytest.approx([1.1] * 60)


def test_c_takes_under_2_kb_of_flash_and_calls_no_library(tmp_path):
    if not shutil.which("avr-gcc"):
        pytest.skip("needs the Debian packages in .ci/packages")
    built = tmp_path / "link.o"
    source = LIBRARY / "edge_sa_link.c"
    subprocess.run(["avr-gcc", *STRICT, *TARGET, "-c", source, "-o", built], check=True)
    text, data = subprocess.check_output(["avr-size", built], text=True).split()[6:8]
    assert int(text) + int(data) < 2000
    assert subprocess.check_output(["avr-nm", "--undefined-only", built]) == b""


@given(st.lists(st.tuples(st.binary(max_size=400), bodies), max_size=6), st.integers(1, 300))
def test_frames_are_found_in_any_noise_and_any_chunks(parts, chunk):
    stream = b"".join(noise + frame(body) for noise, body in parts)
    deframer = Deframer()
    found = [b for at in range(0, len(stream), chunk) for b in deframer.feed(stream[at:][:chunk])]
    assert found == [body for _, body in parts]


@given(st.binary(max_size=600))
def test_c_finds_the_verdict_after_any_noise(library, noise):
    assert library.start().receive(noise + VECTORS["verdict"])[0] == [GOT_VERDICT]


@given(st.floats(), st.floats(-2e7, 2e7), st.floats(-2e7, 2e7), st.floats())
def test_any_verdict_can_be_sent_and_keeps_millimetres(score, x, y, z):
    sent = verdict("warning", "unheard_of", score=score, health=("new",), at=(x, y, z))
    report = messages.decode_verdict(decoded(messages.encode_verdict(sent, 1, False, {})), {})
    assert math.dist(report.position[:2], (x, y)) < 1e-3
    assert (report.cause, report.health) == ("other", ("other",))


def damage(packet, rng):
    data = bytearray(packet)
    at, length = rng.randrange(len(data)), rng.randint(1, 8)
    match rng.randrange(6):
        case 0:
            for _ in range(length):
                data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        case 1:
            data[at : at + length] = rng.randbytes(length)
        case 2:
            data[at : at + length] = bytes(length)
        case 3:
            del data[at : at + length]
        case 4:
            data[at:at] = rng.randbytes(length)
        case 5:
            del data[at:]
    return data


def test_a_million_damaged_frames_pass_no_wrong_one_and_cost_no_other(library):
    """Each damaged frame is followed by a whole one, which both parsers must find."""
    rng, pool, rounds = random.Random(1), 2000, 500
    packets = [
        messages.encode_verdict(
            verdict(rng.choice(STATES), score=rng.random(), at=(rng.gauss(0, 1e3),) * 3),
            *(sequence, False, {}),
        )
        for sequence in range(2 * pool)
    ]
    true_bodies = Deframer().feed(b"".join(packets))
    true_rows = library.start().receive(b"".join(packets))[1]
    sequences = {body: sequence for sequence, body in enumerate(true_bodies)}
    deframer = Deframer()
    for _ in range(rounds):
        stream = b"".join(damage(packets[i], rng) + packets[pool + i] for i in range(pool))
        found = np.array([sequences[body] for body in deframer.feed(stream)])
        assert np.array_equal(found[found >= pool], np.arange(pool, 2 * pool))
        assert np.array_equal(library.receive(stream)[1], true_rows[found])
    assert deframer.rejected > 0.9 * rounds * pool
