"""From the pages of a model's memory to the one vocabulary that runs on board.

A model keeps each page's tables apart, as `page1/NAME` and so on, so that a page can be removed.
"""

import re
from collections.abc import Sequence
from math import hypot

import numpy as np

from edge_sa.bundle import schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.route_graph import joined
from edge_sa.bundle.tables import Tables, section
from edge_sa.cython_ext import Transitions
from edge_sa.detectors import registry  # noqa: F401 (its detectors declare their sections)
from edge_sa.values import Array

PLACES = schema.array_section("places")  # of a page's clusters, in their scene's encoder
FRAMES = schema.array_section("frames")  # of a page's scene, for the self-check
LINK, LINK_REACH = 0.5, 1.0  # moves a second to a like cluster of another page; seconds of travel
ANYWHERE = 0.01  # moves a second to any cluster of the other pages


def per_cluster(tables: Tables) -> list[str]:
    """The names of those that have a row for each cluster."""
    return [name for name in tables if any(part.holds(name) for part in schema.PER_CLUSTER)]


def merged(manifest: Manifest, tables: Tables) -> Tables:
    """The tables of a bundle."""
    if not manifest.pages:
        return tables
    first = {name: table for name, table in tables.items() if not re.match(r"page\d+/", name)}
    pages = [section(tables, f"page{i}") for i in range(1, len(manifest.pages) + 1)]
    whole, size = dict(first), len(schema.CHAIN.read(first).prior)
    for name in per_cluster(first):
        whole[name] = np.concatenate([first[name], *(page[name] for page in pages if name in page)])
    if (odometry := manifest.odometry) and odometry.places and (site := odometry.site):
        graph, reach = schema.GRAPH.read(first), hypot(site.radius_m, site.spacing_m)
        for own in filter(None, map(schema.GRAPH.find, pages)):
            graph = joined(graph, own, reach)
        whole |= schema.GRAPH.write(graph)
    whole |= _all_views(first, pages)
    numbers = {"": 0} | {page.name: i for i, page in enumerate(manifest.pages, 1)}
    rows = [np.c_[np.zeros((size, 2)), np.arange(size)]]
    for number, (info, page) in enumerate(zip(manifest.pages, pages, strict=True), 1):
        places = page.get(PLACES.name, np.zeros(0))
        rows.append(np.c_[np.tile([number, numbers[info.scene]], (len(places), 1)), places])
        whole |= schema.LATENT.numbered(number).write(schema.LATENT.find(page))
        whole |= schema.REGRESSION.numbered(number).write(schema.REGRESSION.find(page))
    _add_samples(manifest, whole, [FRAMES.read(page) for page in pages if FRAMES.name in page])
    whole |= schema.MEMORY.write(np.vstack(rows))
    chains = [schema.CHAIN.find(page) for page in (first, *pages)]
    _, bin_s, prior = zip(*filter(None, chains), strict=True)
    chain = Transitions(_rates(manifest, whole, chains), np.hstack(bin_s), np.hstack(prior))
    return whole | schema.CHAIN.write(chain)


def _all_views(first: Tables, pages: Sequence[Tables]) -> Tables:
    fields = "means", "features", "lengths", "joins", "states", "patches"
    names = (f"{schema.VIEWS.name}/{field}" for field in fields)
    return {
        name: np.concatenate([own[name] for own in (first, *pages) if name in own])
        for name in names
        if name in first
    }


def _add_samples(manifest: Manifest, whole: dict[str, Array], scenes: list[Array]) -> None:
    """Let the self-check see each scene for long enough to find its encoder."""
    for frames in scenes:
        frames = np.resize(frames, (len(frames) + len(scenes), *frames.shape[1:]))
        times, before = schema.SAMPLE_FRAMES.read(whole)
        times = np.r_[times, times[-1] + manifest.tick_s * np.arange(1, len(frames) + 1)]
        whole |= schema.SAMPLE_FRAMES.write(schema.SampleFrames(times, np.r_[before, frames]))


def _rates(manifest: Manifest, whole: Tables, chains: list[Transitions | None]) -> Array:
    """Each page's own rates, and links between clusters of different pages that are alike."""
    page, scene, _ = schema.MEMORY.read(whole).T
    links = np.full((len(page), len(page)), ANYWHERE / len(page))
    if info := manifest.odometry:
        clusters = schema.MOTION.read(whole) if info.places else schema.PACE.read(whole)
        means = clusters.mean / (LINK_REACH * info.speed)
        squares = (means**2).sum(1)
        alike = np.exp(means @ means.T - (squares + squares[:, None]) / 2)
        alike[(page == page[:, None]) | (scene != scene[:, None])] = 0
        links += LINK * alike / np.maximum(alike.sum(1, keepdims=True), 1)
    rates = np.tile(links, (len(schema.CHAIN.read(whole).rates), 1, 1))
    for number, own in enumerate(chains):
        if own and len(rows := np.flatnonzero(page == number)):
            rates[:, rows[:, None], rows] = own.rates
    return rates
