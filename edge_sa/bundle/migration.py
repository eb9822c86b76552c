"""Format 1 as the present format. Nothing else knows about an old one."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any, TypeVar

import numpy as np

from edge_sa.bundle.manifest import RouteInfo
from edge_sa.bundle.migration_route import graph_of
from edge_sa.bundle.schema import UNCHECKED
from edge_sa.values import Array

FORMAT = 2  # of models, bundles and the black box's traces

Item = TypeVar("Item")

SEARCH_S = 130.0  # of travel: twice the longest track that is matched against a route
FROZEN_S, LEAST_SAMPLES = 3.0, 20
YAW = 4  # its column in the sample
GLITCH_S, SPACING_S = 1.0, 0.5
OFFSET_S, DRIFT_S = 0.4, 3600.0  # seconds of travel, and the time over which that offset changes
ROUTE_SIGNALS = re.compile(
    "jump|too_.*|turn.*|climb|course|facing|off_route|wrong_way|sway|sideways.*|db2|hellinger2"
)
NAMES = {"dependence": "regression", "sight": "locator", "borrowed": "pretrained"}
CLASSES = {"edge_sa.perception:Percept": "edge_sa.perception.encoder:Percept"}
OPENING = "edge_sa.blackbox.trace:Opening"
TRACK = ("latest_t", "_position", "_height", "_resets", "_reported", "_yaw", "_times", "_path")


def migrated(
    content: Mapping[str, Any], tables: Mapping[str, Array], networks: Mapping[str, bytes]
) -> tuple[dict[str, Any], dict[str, Array], dict[str, bytes]]:
    """The manifest, the tables and the networks of a model or a bundle of any format."""
    manifest = dict(content)
    if manifest.pop("format") == FORMAT:
        return manifest, dict(tables), dict(networks)
    manifest["camera"] = manifest["camera"] and _renamed(manifest["camera"])
    if info := manifest["odometry"]:
        learned, search_m = "too_slow" in manifest["limits"], SEARCH_S * info["speed"]
        sample = tables.get("sample/odometry")
        frozen_yaw_s, _ = _frozen(1, None if sample is None else sample[:, [0, YAW]])
        added = {"learned": learned, "search_m": search_m, "frozen_yaw_s": frozen_yaw_s}
        manifest["odometry"] = info | added
    tables = _renamed(tables)
    if info:
        _with_graph(manifest, tables)
    if groups := manifest["groups"].values():
        samples = [tables.get(f"sample/group{number}") for number in range(len(groups))]
        rows = [_frozen(len(info["names"]), own) for info, own in zip(groups, samples, strict=True)]
        limits = [limit for row in rows for limit in row[:-1]] + [row[-1] for row in rows]
        tables["frozen"] = np.array([(limit, 0) for limit in limits], "<f4")
    return manifest, tables, _renamed(networks)


def _with_graph(manifest: dict[str, Any], tables: dict[str, Array]) -> None:
    """The route's signals keep their limits, but the self-check no longer knows their values."""
    info = manifest["odometry"]
    speed, pages = info["speed"], manifest.get("pages", ())
    for limits in (manifest["limits"], *(page["limits"] for page in pages)):
        limits["jump"] = 0.0, max(GLITCH_S, 2 * info["period_s"])
    if (expected := tables.get("expected/signals")) is not None:
        changed = [bool(ROUTE_SIGNALS.fullmatch(name)) for name in manifest["limits"]]
        tables["expected/signals"] = np.where(changed, UNCHECKED, expected)
    if not info["places"]:
        return
    site = RouteInfo.assumed(speed, speed * SPACING_S, 0.0)
    drift = site.drift._replace(offset_m=OFFSET_S * speed, offset_s=DRIFT_S)
    info["site"] = asdict(replace(site, radius_m=site.spacing_m, drift=drift))
    for prefix in ("", *(f"page{number}/" for number in range(1, len(pages) + 1))):
        if f"{prefix}route" in tables:
            graph = graph_of(tables, prefix, info["axes"], site.spacing_m)
            tables |= {f"{prefix}graph/{k}": v.astype("<f4") for k, v in graph._asdict().items()}
            del tables[f"{prefix}route"]


def _frozen(channels: int, sample: Array | None) -> list[float]:
    """For each channel and then their group: FROZEN_S if the self-check's sample never repeats."""
    if sample is None or len(sample) < LEAST_SAMPLES:
        return [0.0] * (channels + 1)
    parts = *sample.T[1:], sample[:, 1:]
    return [FROZEN_S if len(np.unique(part, axis=0)) == len(part) else 0.0 for part in parts]


def _renamed(items: Mapping[str, Item]) -> dict[str, Item]:
    old = re.compile(rf"\b({'|'.join(NAMES)})")
    return {old.sub(lambda match: NAMES[match[0]], name): item for name, item in items.items()}


def migrated_trace(trees: Iterator[Any]) -> Iterator[Any]:
    """The records of a trace of any format.

    A snapshot of format 1 gives the engagement, and where the odometry lies on the route. The
    filters start afresh.
    """
    opening = next(trees, None)
    if not (opening and opening[0] == OPENING):
        yield opening
        yield from trees
        return
    _, bundle, version, _, *rest = opening
    yield ["edge_sa.runtime.blackbox.trace:Opening", bundle, version, 1, *rest]
    snapshot = next(trees, None)
    yield snapshot and _snapshot(*snapshot[:2])
    yield from map(_with_classes, trees)


def _snapshot(changes: list[Any], made: list[Any]) -> list[Any]:
    """`changes` has the attributes of each object that changed, as names and then values."""
    objects = [
        dict(zip(tree[1 : len(tree) // 2 + 1], tree[len(tree) // 2 + 1 :], strict=False))
        for _, tree in changes
        if isinstance(tree, list) and all(isinstance(n, str) for n in tree[: len(tree) // 2 + 1])
    ]
    # Objects that were made later are numbered on from the monitor's first ones.
    first_made = max(_references([changes, made]), default=0) + 1 - len(made)

    def plain(tree: Any) -> Any:
        if not (isinstance(tree, list) and tree[0] == "object"):
            return tree
        kind, _, content = made[tree[1] - first_made]
        return content if kind == "ndarray" else ["list", *content[1:]]

    def part(mark: str, names: tuple[str, ...]) -> list[tuple[str, Any]]:
        own = next((attributes for attributes in objects if mark in attributes), {})
        return [(name, plain(own[name])) for name in names if name in own]

    def tree(*items: tuple[str, Any]) -> list[Any]:
        return ["dict", *(["tuple", *item] for item in items)]

    sampler, estimator = part("_t", ("_t", "_engaged")), []
    if track := part("_times", TRACK):
        sampler.append(("_track", tree(*track)))
    if (alignment := dict(part("_updates", ("located", "rotation", "shift")))).get("located"):
        frame = ["tuple", alignment["rotation"], alignment["shift"]]
        estimator.append(("_motion", tree(("_localiser", tree(("start", frame))))))
    return tree(("_sampler", tree(*sampler)), ("_estimator", tree(*estimator)))


def _references(tree: Any) -> Iterator[int]:
    if isinstance(tree, list) and len(tree) == 2 and isinstance(tree[0], str):
        yield from [tree[1]] if tree[0] == "object" else _references(tree[1])
    elif isinstance(tree, list):
        yield from (number for item in tree for number in _references(item))


def _with_classes(tree: Any) -> Any:
    if not isinstance(tree, list):
        return tree
    return [CLASSES.get(tree[0], tree[0]), *map(_with_classes, tree[1:])]
