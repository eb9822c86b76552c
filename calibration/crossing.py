"""Scoring a recording with a model of the others."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path

from edge_sa.calibration.evaluation import Evaluation, evaluated
from edge_sa.calibration.learn import learn
from edge_sa.calibration.options import Options
from edge_sa.recording import Recording, Sources
from edge_sa.values import Engagement, Frame, Reading


class WithoutEvents(Recording):
    """It is disengaged in its labelled spans, so that no event is learned as normal."""

    def stream(self, *, camera: bool = True, vehicle: bool = True) -> Iterator[Reading | Frame]:
        spans = [(own.start - own.margin, own.end + own.margin) for own in self.labels()]
        ends = sorted((t, None) for t in {t for span in spans for t in span})
        samples = ((s.t, s) for s in super().stream(camera=camera, vehicle=vehicle))
        latest = Engagement(0.0, True)
        for t, sample in heapq.merge(ends, samples, key=itemgetter(0)):
            if sample is None or isinstance(sample, Engagement):
                latest = sample or latest
                is_labelled = any(start <= t < end for start, end in spans)
                yield Engagement(t, latest.engaged and not is_labelled, latest.mode)
            else:
                yield sample


def evaluate_left_out(
    path: Path,
    every: Sequence[Path],
    sources: Sources,
    options: Options,
    causes: Mapping[str, str] | None,
) -> Evaluation:
    """Learn from `every` recording but the one at `path`, and score that one."""
    bundle = learn([WithoutEvents(own, sources) for own in every if own != path], options).bundle()
    recording = Recording(path, sources._replace(learned=bundle.manifest.topics))
    return evaluated(bundle, recording, causes)
