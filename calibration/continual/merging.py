"""From the pages of a model's memory to the one vocabulary that runs on board.

A model keeps each page's tables apart, as `page1/NAME` and so on, so that a page can be removed.
"""

import re

import numpy as np

from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.tables import Tables, section
from edge_sa.values import Array

# Tables that have a row for each cluster, and the route, which has one for each point.
STACKED = re.compile(
    r"(motion|pace|place|group\d+|video|sight|flow)/.*|chain/(bin_s|prior)|arcs|light|route"
)
LINK, LINK_REACH = 0.5, 1.0  # moves a second to a like cluster of another page; seconds of travel
ANYWHERE = 0.01  # moves a second to any cluster of the other pages


def merged(manifest: Manifest, tables: Tables) -> Tables:
    """The tables of a bundle."""
    if not manifest.pages:
        return tables
    first = {name: table for name, table in tables.items() if not re.match(r"page\d+/", name)}
    pages = [section(tables, f"page{i}") for i in range(1, len(manifest.pages) + 1)]
    whole, size = dict(first), len(first["chain/prior"])
    for name in filter(STACKED.fullmatch, first):
        whole[name] = np.concatenate([first[name], *(page[name] for page in pages if name in page)])
    numbers = {"": 0} | {page.name: i for i, page in enumerate(manifest.pages, 1)}
    rows = [np.c_[np.zeros((size, 2)), np.arange(size)]]
    for number, (info, page) in enumerate(zip(manifest.pages, pages, strict=True), 1):
        places = page.get("places", np.zeros(0))
        rows.append(np.c_[np.tile([number, numbers[info.scene]], (len(places), 1)), places])
        for part in ("latent", "dependence"):
            whole |= {
                f"{part}{number}/{name}": table for name, table in section(page, part).items()
            }
    _add_samples(manifest, whole, [page["frames"] for page in pages if "frames" in page])
    whole["memory"] = np.vstack(rows)
    whole["chain/rates"] = _rates(manifest, whole, [first, *pages])
    return whole


def _add_samples(manifest: Manifest, whole: dict[str, Array], scenes: list[Array]) -> None:
    """Let the self-check see each scene for long enough to find its encoder."""
    for frames in scenes:
        frames = np.resize(frames, (len(frames) + len(scenes), *frames.shape[1:]))
        times = whole["sample/frame_t"][-1] + manifest.tick_s * np.arange(1, len(frames) + 1)
        whole["sample/frame_t"] = np.r_[whole["sample/frame_t"], times]
        whole["sample/frames"] = np.r_[whole["sample/frames"], frames]


def _rates(manifest: Manifest, whole: Tables, pages: list[Tables]) -> Array:
    """Each page's own rates, and links between clusters of different pages that are alike."""
    page, scene, _ = whole["memory"].T
    links = np.full((len(page), len(page)), ANYWHERE / len(page))
    if info := manifest.odometry:
        means = whole["motion/mean" if info.places else "pace/mean"] / (LINK_REACH * info.speed)
        squares = (means**2).sum(1)
        alike = np.exp(means @ means.T - (squares + squares[:, None]) / 2)
        alike *= (page != page[:, None]) & (scene == scene[:, None])
        links += LINK * alike / np.maximum(alike.sum(1, keepdims=True), 1)
    rates = np.tile(links, (len(pages[0]["chain/rates"]), 1, 1))
    for number, own in enumerate(pages):
        if len(rows := np.flatnonzero(page == number)):
            rates[:, rows[:, None], rows] = own["chain/rates"]
    return rates
