import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

SEEDS = st.integers(0, 2**32 - 1)
NONE, MOST = complex(np.nan, np.nan), np.log2(9)
EAST = np.array([[0.0, 0, 100, 0, 2]])


@settings(max_examples=20, deadline=None)
@given(SEEDS, st.integers(1, 40))
def test_the_reactive_information_is_what_the_best_lane_leaves_unexplained(kernels, seed, count):
    rng = np.random.default_rng(seed)
    segments = np.c_[rng.uniform(-5, 5, (count, 4)), rng.uniform(1, 4, count)]
    start, end = segments[:, :2] @ [1, 1j], segments[:, 2:4] @ [1, 1j]
    lanes, likelihoods = kernels.LaneInformation(segments), [1.0] * 58
    for _ in range(70):
        position, way = complex(*rng.uniform(-5, 5, 2)), np.exp(1j * rng.uniform(0, 7))
        lanes.step(0.1, position, way, way, NONE)
        share = np.clip(((position - start) / (end - start)).real, 0, 1)
        offsets = abs(start + share * (end - start) - position)
        chords = abs(way - (end - start) / abs(end - start))
        misfits = (2 * offsets / segments[:, 4]) ** 2 + (chords / 0.436) ** 2
        likelihoods.append(np.exp(-misfits.min() / 2))
        nearest = (offsets / segments[:, 4]).argmin()
        assert lanes.tracking_error == pytest.approx(offsets[nearest], abs=1e-3)
        recent = np.convolve(likelihoods[-58:], np.ones(9) / 9, "valid")
        assert lanes.bits[0] == pytest.approx(MOST * (1 - recent.mean()), abs=1e-3)


def settled(kernels, position, velocity, command=NONE, dt=0.1, **model):
    lanes = kernels.LaneInformation(EAST, **model)
    for _ in range(round(7 / dt)):
        lanes.step(
            dt,
            position,
            velocity,
            np.sign(abs(velocity)) * np.exp(1j * np.angle(velocity)),
            command,
        )
    return lanes


def test_information_rises_with_the_offset_also_for_a_parked_vehicle(kernels):
    bits = np.array([settled(kernels, 50 + 1j * left, 0).bits for left in np.linspace(0, 6, 13)])
    assert (np.diff(bits, axis=0) >= 0).all()
    assert_allclose(bits[[0, -1]], [[0] * 5, [MOST] * 5], atol=1e-4)
    against = settled(kernels, 50, -1)
    assert (against.opposed, against.bits[0]) == (True, pytest.approx(MOST, abs=1e-3))


def test_the_future_follows_the_command_after_its_delay_at_any_tick_rate(kernels):
    for dt in (0.02, 0.1, 0.5):
        reactive, predictive, *mixed = settled(kernels, 50, 1, -1, dt, delay_s=1.95).bits
        assert_allclose([reactive, predictive], [0, MOST * 30 / 50], atol=1e-3)
        assert_allclose(mixed, MOST / 2 * np.array([0, 5 / 25, 10 / 30]), atol=1e-3)


@settings(max_examples=20, deadline=None)
@given(SEEDS, st.lists(st.integers(1, 20), min_size=2, max_size=3))
def test_a_dictionarys_surprise_is_the_pointwise_information_negated(kernels, seed, sizes):
    rng = np.random.default_rng(seed)
    joint = rng.poisson(0.5, sizes).astype(float)
    joint.flat[0] += 1
    dictionary = kernels.Dictionary(np.c_[np.argwhere(joint), joint[joint > 0]], sizes)
    for evidence in dictionary.evidence:
        evidence[:] = rng.uniform(-4, 4, len(evidence))
    inner, *others = (np.exp(evidence) for evidence in dictionary.evidence)
    outer = others[0] if len(others) == 1 else np.outer(*others).ravel()
    joint = joint.reshape(sizes[0], -1) / joint.sum()
    ratio = inner @ joint @ outer / (inner @ joint.sum(1) * (joint.sum(0) @ outer))
    assert dictionary.surprise() == pytest.approx(-np.log(ratio + 3e-3), abs=1e-3)


@pytest.mark.parametrize(
    "entries", [[[2, 0, 1]], [[0, -1, 1]], [[0, 0, 0]], [[0, 0]], [[0, 0, np.nan]]]
)
def test_a_dictionary_refuses_entries_outside_its_vocabularies(kernels, entries):
    with pytest.raises(ValueError, match="entr"):
        kernels.Dictionary(np.array(entries), [2, 2])
