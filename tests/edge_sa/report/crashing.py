"""A judge that a worker's process can import, as it can't a test module."""

import os

from edge_sa.fleet.flight import Flight
from edge_sa.fleet.judging import Judge


class Crashing(Judge):
    def __call__(self, job, page):
        return os._exit(1) if job.name == "3" else Flight()
