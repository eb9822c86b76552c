"""Adding to a model's memory, and taking from it."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from edge_sa.bundle import Bundle
from edge_sa.calibration.continual.pages import extend
from edge_sa.calibration.learn import learn
from edge_sa.calibration.model import Model, without_page
from edge_sa.cli import main
from edge_sa.errors import InputError
from edge_sa.recording import Recording, write_recording
from edge_sa.runtime.selfcheck import check_bundle
from edge_sa.simulator import Drive, Event
from edge_sa.values import Channels
from tests.support import between, changed, scored, states, verdicts

BACKWARDS = Drive(seconds=90, seed=2, camera=False, events=[Event("uturn", 3, 1000)])
STOPS = Drive(
    seconds=100, seed=4, camera=False, events=[Event("stop", 10 + 17 * i, 4) for i in range(5)]
)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    BACKWARDS.save(path := tmp_path_factory.mktemp("clips") / "=the other way")
    return path


@pytest.fixture(scope="module")
def extended(model, clip):
    return extend(model, [Recording(clip)])


def test_accepted_motion_becomes_normal_and_nothing_else_does(model, extended):
    unseen = replace(BACKWARDS, seed=3)
    assert states(between(verdicts(model.bundle(), unseen.stream()), 15, 90)) == {"alarm"}
    found = verdicts(extended.bundle(), unseen.stream())
    assert {(v.state, v.page) for v in between(found, 15, 90)} == {("normal", "the-other-way")}
    assert {v.page for v in between(found, 1, 2)} == {"base"}
    result = scored(extended.bundle(), STOPS)
    assert (len(result.delays_s), result.false_alarms) == (5, 0)


def test_only_surprised_channels_are_learned_again(model, tmp_path):
    def trimmed(seed, factor):
        def scale(sample):
            return sample._replace(values=(*sample.values[:2], factor * sample.values[2]))

        return changed(Drive(seconds=80, seed=seed, camera=False).stream(), Channels, scale)

    write_recording(tmp_path / "trim", trimmed(5, 0.4))
    extended = extend(model, [Recording(tmp_path / "trim")])
    assert extended.manifest.pages[0].levels == ("channels",)
    assert len(extended.bundle().tables["chain/prior"]) == len(model.tables["chain/prior"])
    assert "alarm" in states(verdicts(model.bundle(), trimmed(6, 0.4)))
    found = verdicts(extended.bundle(), trimmed(6, 0.4))
    assert "alarm" not in states(found) and "trim" in {verdict.page for verdict in found}
    assert "alarm" in states(verdicts(extended.bundle(), trimmed(6, -1)))


def test_removing_a_page_leaves_the_others_as_they_were(model, extended, tmp_path):
    replace(STOPS, seconds=20).save(tmp_path / "stop")
    both = extend(extended, [Recording(tmp_path / "stop")])
    second = without_page(both, "the-other-way")
    assert [page.name for page in second.manifest.pages] == ["stop"]
    assert scored(second.bundle(), replace(STOPS, seconds=20)).events[0].delay_s is None
    assert scored(second.bundle(), BACKWARDS).events[0].cause == "wrong_way"
    first = without_page(second, "stop")
    assert first.manifest == model.manifest and first.tables.keys() == model.tables.keys()
    assert all(np.array_equal(first.tables[name], table) for name, table in model.tables.items())


def test_a_clip_without_a_surprise_teaches_nothing(model, laps):
    with pytest.raises(InputError, match="laps: holds nothing that surprises"):
        extend(model, [Recording(laps)])


def test_the_commands_keep_the_old_model(model, clip, tmp_path, capsys, refusal):
    def run(*arguments):
        assert main([str(argument) for argument in arguments]) == 0
        return capsys.readouterr().out

    model.save(old := tmp_path / "old")
    new, bundle, before = tmp_path / "new", tmp_path / "bundle", (old / "model.json").read_bytes()
    assert "is kept" in refusal("learn", clip, "--extend", old, "-o", old)
    assert "can't name a page" in refusal(
        "learn", clip, "--extend", old, "-o", new, "--name", "=1+1"
    )
    assert "keeps the model's" in refusal(
        "learn", clip, "--extend", old, "-o", new, "--with", "lanes"
    )
    run("learn", clip, "--extend", old, "-o", new, "--name", "back")
    run("export", new, "-o", bundle)
    check_bundle(Bundle.open(bundle))
    assert run("pages", bundle).splitlines()[1].startswith("back: motion")
    run("replay", bundle, clip, "--csv", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        assert list(csv.DictReader(file))[-1]["page"] == "back"
    assert "is kept" in refusal("pages", new, "--remove", "back", "-o", new)
    assert "added are: back" in refusal("pages", new, "--remove", "base", "-o", tmp_path / "less")
    run("pages", new, "--remove", "back", "-o", tmp_path / "less")
    assert Model.open(tmp_path / "less").manifest == model.manifest
    assert (old / "model.json").read_bytes() == before


@pytest.mark.parametrize("event", [Event("stop", 50, 5), Event("uturn", 50, 12)])
def test_relative_odometry_finds_a_route_that_has_a_page(tmp_path, event):
    def drive(seed, seconds, *events):
        return Drive("cart", seconds, seed, events, camera=False, start=seed / 3, frame="relative")

    for day in (1, 2, 3):
        drive(day, 85).save(tmp_path / f"day{day}")
    model = learn([Recording(path) for path in sorted(tmp_path.iterdir())])
    drive(4, 80, event).save(tmp_path / "clip")
    bundle = extend(model, [Recording(tmp_path / "clip")]).bundle()
    found = verdicts(bundle, drive(7, 150).stream())
    assert "alarm" not in states(found) and found[-1].state == "normal"
    assert not any("unlocated" in verdict.health for verdict in found if verdict.t > 50)
