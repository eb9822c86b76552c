"""What makes `make accuracy` fail."""

from concurrent.futures import ThreadPoolExecutor
from math import inf, nan

import pytest

from tests.benchmarks import accuracy
from tests.benchmarks.figures import at_least, at_most
from tests.benchmarks.manual import PAGE, Manual

TABLES = """
| set | figure | plain baseline | target | worst seed | each seed |
|---|---|---|---|---|---|
| icab | found | 3 | >= 17 | 19 | 20 19 |
| icab | false alarms | | <= 1 | 0 | 0 0 |
| icab | AUC | 0.9 | >= 0.98 | 0.987 | 0.988 0.987 |
| icab | delay | 8.21 | <= 2 | 6.05 (missed) | 6.05 6.05 |

| study | figure | target | result | beside it |
|---|---|---|---|---|
| `weaving` | On the cart | 6 of 6 | 6 | |
| | In the simulator | 10 of 10 | **9** | |
| `light`, 1 seed | In alarm | 0% | 0% | |
"""


def icab(found=19, false_alarms=0, auc=0.987, delay=6.05):
    return [
        at_least("found", 17, found),
        at_most("false alarms", 1, false_alarms),
        at_least("AUC", 0.98, auc),
        at_most("delay", 2, delay),
    ]


def complaints(*runs):
    return list(Manual(TABLES).check_set("icab", runs))


def test_better_figures_pass_and_so_do_those_within_rounding_and_tolerance():
    assert complaints(icab(), icab(20, 0, 1.0, 0.1), icab(auc=0.9846, delay=6.067)) == []


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"found": 18}, "'found' is 18; the manual states 19"),
        ({"false_alarms": 1}, "'false alarms' is 1; the manual states 0"),
        ({"auc": 0.9845}, "'AUC' is 0.9845; the manual states 0.987"),
        ({"delay": 6.068}, "'delay' is 6.068; the manual states 6.05"),
        ({"delay": nan}, "'delay' is nan; the manual states 6.05"),
        ({"auc": inf}, "'AUC' is inf; the manual states 0.987"),
    ],
)
def test_one_worse_seed_fails_even_within_its_target(change, complaint):
    assert complaints(icab(), icab(**change), icab()) == [f"icab, seed 1: {complaint}"]


def test_the_table_and_the_measurements_have_the_same_rows():
    assert complaints([*icab()[1:], at_least("seen", 17, 20)]) == [
        "icab: 'found' is in the manual, but is no longer measured",
        "icab, seed 0: 'seen' is 20; the manual has no row for it",
    ]
    assert list(Manual(TABLES).check_names(["alfa"])) == [
        "icab is in the manual, but is no longer measured"
    ]
    with pytest.raises(ValueError, match="has no table"):
        Manual(TABLES.replace("| set |", "| name |"))


@pytest.mark.parametrize(
    ("study", "target", "values", "reasons"),
    [
        ("weaving", 6, [6, 6], []),
        ("weaving", 6, [6, 5], ["the target is >= 6"]),
        ("weaving", 10, [10, 9], []),
        ("weaving", 10, [8, 9], ["the manual states 9"]),
        ("weaving", None, [0, nan], ["that is no measurement"]),
        ("light", 10, [9, 9], ["the target is >= 10"]),  # the manual speaks for one seed
    ],
)
def test_a_study_is_held_to_its_targets_or_to_a_stated_miss(study, target, values, reasons):
    runs = [[at_least("named", target, value)] for value in values]
    assert [line.split("; ")[1] for line in Manual(TABLES).check_study(study, runs)] == reasons


def test_the_manual_has_rows_for_every_set_and_misses_only_of_studies():
    manual = Manual(PAGE.read_text())
    assert manual.results.keys() == {*accuracy.SETS, "simulator"}
    assert {study for study, _ in manual.misses} <= accuracy.STUDIES.keys()


@pytest.fixture
def measuring(monkeypatch, tmp_path):
    """Stage the manual, and what each seed of a set measures."""
    (tmp_path / "page.md").write_text(TABLES)
    monkeypatch.setattr(accuracy, "PAGE", tmp_path / "page.md")
    monkeypatch.setattr(accuracy, "ProcessPoolExecutor", ThreadPoolExecutor)
    monkeypatch.setattr(accuracy.os, "environ", {"EDGE_SA_DATA": str(tmp_path)})
    return lambda runs: monkeypatch.setattr(accuracy, "measure", lambda _, s, **__: runs.get(s, []))


def test_the_command_fails_on_a_worse_figure_with_default_options(measuring, capsys):
    measuring({0: icab(), 1: icab(auc=nan)})
    assert accuracy.main(["icab", "--seeds", "1"]) == 0
    assert accuracy.main(["icab", "--seeds", "2", "--with", "lanes"]) == 0
    assert accuracy.main(["icab", "--seeds", "2"]) == 1
    out, err = capsys.readouterr()
    assert "| nan (missed) | 0.987 nan |" in out
    assert err == "icab, seed 1: 'AUC' is nan; the manual states 0.987\n"


@pytest.mark.parametrize(
    ("words", "reason"),
    [(["icab"], "icab needs EDGE_SA_DATA"), (["icap"], "icap"), (["--seeds", "0"], "--seeds")],
)
def test_what_can_not_be_measured_does_not_pass(monkeypatch, capsys, words, reason):
    monkeypatch.delenv("EDGE_SA_DATA", raising=False)
    with pytest.raises(SystemExit, match="2"):
        accuracy.main(words)
    assert reason in capsys.readouterr().err.splitlines()[-1]
