"""Gather the methods and the reproducibility card from the manifests, and never from the study
file, which may have changed since."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from eps_dagster.core.lineage import asset_order
from eps_dagster.dashboard.pages.overview import gates, totals
from eps_dagster.dashboard.snapshot import Snapshot
from eps_dagster.dashboard.visit import Context, Visit
from eps_dagster.hashing import digest

_ENGINE = ("model", "revision", "adapter", "dtype", "device", "path", "kernels")


def methods(visit: Visit) -> Context:
    return card_facts(visit.snapshot)


def card_facts(snapshot: Snapshot) -> Context:
    manifests = snapshot.manifests
    settings = {
        asset: _values(manifest.recipe.settings for manifest in snapshot.of(asset).values())
        for asset in asset_order(manifests)
    }
    engine = _values(
        m.details for m in manifests if "device" in m.details or {"rollouts", "states"} & {*m.files}
    )
    contents = {f"{m.asset}/{m.partition}": m.content(tuple(m.files)) for m in manifests}
    return totals(snapshot) | {
        "settings": settings,
        "engine": {name: engine[name] for name in _ENGINE if any(engine.get(name, ()))},
        "seeds": _seeds(settings),
        "packages": _values(manifest.origin.packages for manifest in manifests),
        "started": min((manifest.origin.created_at for manifest in manifests), default=None),
        "borrowed": Counter(m.origin.study for m in manifests if m.origin.study != snapshot.study),
        "results_hash": digest(contents),
        "gates": gates(snapshot),
    }


def _seeds(settings: Mapping[str, Mapping[str, list[Any]]]) -> list[tuple[str, list[Any]]]:
    """List each seed under the first asset that has it, since later ones repeat their inputs'."""
    seeds: dict[str, tuple[str, list[Any]]] = {}
    for asset, own in settings.items():
        for name, values in own.items():
            if (last := name.rpartition(".")[2]).endswith("seed"):
                seeds.setdefault(f"{last}={values}", (f"{asset}.{last}", values))
    return list(seeds.values())


def _values(mappings: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Return the different values that the partitions had, by dotted name."""
    found: dict[str, dict[str, Any]] = {}
    for mapping in {json.dumps(each): each for each in mappings}.values():
        for name, value in _flat(mapping):
            found.setdefault(name, {})[json.dumps(value)] = value
    return {name: list(values.values()) for name, values in found.items()}


def _flat(mapping: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in mapping.items():
        is_mappings = isinstance(value, list) and value and isinstance(value[0], Mapping)
        for each in value if is_mappings else [value]:
            if isinstance(each, Mapping):
                yield from _flat(each, f"{prefix}{name}.")
            else:
                yield prefix + name, each
