import numpy as np
import pytest
from scipy.signal import lfilter

from edge_sa.calibration.evaluation import score
from edge_sa.calibration.limits.budget import calibrate
from edge_sa.estimation.evidence import Fusion
from edge_sa.estimation.signals import Signal
from edge_sa.recording import Label
from edge_sa.values import Verdict

SIGNALS = [Signal("a", "state", "motion", "speed"), Signal("b", "state", "motion", "scene")]


def noise(seed, seconds):
    """Two signals at 10 Hz that wander over about two seconds."""
    return np.abs(
        lfilter([0.31], [1, -0.95], np.random.default_rng(seed).normal(size=(2, seconds * 10))).T
    )


def alarms(limits, values):
    fusion = Fusion(SIGNALS, limits)
    return [fusion.judge({"a": a, "b": b}, 0.1) for a, b in values.tolist()]


def onsets(judged):
    return int(np.sum(np.diff([int(state == "alarm") for state, *_ in judged]) == 1))


def test_the_budget_holds_on_fresh_data_and_a_larger_one_is_used():
    fresh, counts = noise(1, 3 * 3600), []
    for budget in (1, 100):
        limits = calibrate(SIGNALS, noise(0, 600), np.full(6000, 0.1), budget, recordings=50)
        counts.append(onsets(alarms(limits, fresh)) / 3)
    assert counts[0] <= 1
    assert counts[0] < counts[1] <= 100


def test_a_signal_that_was_never_held_out_gets_no_limit():
    values = noise(0, 60) * [1, np.nan]
    assert list(calibrate(SIGNALS, values, np.full(600, 0.1), 1, 1)) == ["a"]


def test_sharp_and_faint_faults_alarm_but_one_bad_sample_does_not():
    limits = {"a": (0, 1), "b": (0, 1)}

    def delay(values):
        states = [state for state, *_ in alarms(limits, np.c_[values, np.zeros(len(values))])]
        return states.index("alarm") / 10 if "alarm" in states else None

    assert delay([1e9, 0, 0, 0]) is None
    assert delay([5] * 10) == 0.2
    assert 5 < delay([0.9] * 100) < 9


def test_the_first_cause_that_holds_is_named_and_the_alarm_does_not_flicker():
    values = np.array([[0, 4]] * 10 + [[2, 4]] * 10 + [[0.7, 0], [1.5, 0]] * 10 + [[0, 0]] * 10)
    judged = alarms({"a": (0, 1), "b": (0, 1)}, values)
    assert [judged[i][:3:2] for i in (9, 19, 49)] == [
        ("alarm", ("scene",)),
        ("alarm", ("speed", "scene")),
        ("normal", ()),
    ]
    assert onsets(judged) == 1


def test_scoring_follows_the_documented_rules():
    alarm = {12: "speed", 13: "scene", 14: "scene", 30: "scene", 31: "scene", 51: "speed"}
    verdicts = [
        Verdict(
            t,
            "alarm" if t in alarm else "normal",
            float(t in alarm),
            alarm.get(t, ""),
            (),
            0,
            0,
            0,
            {},
        )
        for t in range(100)
    ]
    labels = [Label(10, 13, "stop", 1), Label(50, 52, "ignore", 0), Label(70, 73, "swerve", 0)]
    result = score(verdicts, labels)
    assert result.events == [
        ("stop", 10, 2, "scene", 0.5, 2, False, False),
        ("swerve", 70, None, "", 0, 0, False, False),
    ]
    assert (result.false_alarms, result.alarm_share_of_normal) == (1, 2 / 87)
    assert result.auc["score"] == (2 * 85 + (2 * 2 + 6 * 85) / 2) / (8 * 87)


def test_one_anomaly_in_hours_of_data_blinds_no_signal_that_it_raised():
    values, dt = noise(0, 7200), np.full(72_000, 0.1)
    clean = calibrate(SIGNALS, values, dt, 1, 3)
    values[30_000:30_200] += 50
    limits = calibrate(SIGNALS, values, dt, 1, 3)
    assert np.array([*limits.values()]) == pytest.approx(np.array([*clean.values()]), rel=0.05)


def test_an_alarm_goes_on_while_the_next_signal_gathers_evidence():
    values = np.zeros((100, 2))
    values[10:30, 0], values[30:60, 1] = 4, 1.05
    judged = alarms({"a": (0, 1), "b": (0, 1)}, values)
    assert {state for state, *_ in judged[16:60]} == {"alarm"} and onsets(judged) == 1
    assert (judged[59].causes, judged[70].state) == (("scene",), "normal")
