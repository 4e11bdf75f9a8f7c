"""The methods and the reproducibility card. They read the manifests and never the study file,
which may have changed since."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from eps_dagster.core.lineage import asset_order
from eps_dagster.dashboard.pages.overview import gates, totals, units
from eps_dagster.dashboard.snapshot import Snapshot
from eps_dagster.dashboard.visit import Context, Visit
from eps_dagster.hashing import digest
from eps_dagster.store.shard import Row

_ENGINE = ("model", "revision", "adapter", "dtype", "device", "path", "kernels")


def methods(visit: Visit) -> Context:
    snapshot = visit.snapshot
    empty = Counter((m.asset, m.empty_reason) for m in snapshot.manifests if m.empty_reason)
    losses = {"units": units(snapshot), "empty": sorted(empty.items()), **_counts(snapshot)}
    return card_facts(snapshot) | losses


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
    """Each under the first asset that has it, since later ones repeat their inputs' settings."""
    seeds: dict[str, tuple[str, list[Any]]] = {}
    for asset, own in settings.items():
        for name, values in own.items():
            if (last := name.rpartition(".")[2]).endswith("seed"):
                seeds.setdefault(f"{last}={values}", (f"{asset}.{last}", values))
    return list(seeds.values())


def _counts(snapshot: Snapshot) -> dict[str, list[Row]]:
    snapshot.need("pairs", "donors", "rollouts", "judge_scores")
    queries = {
        "bank": """select count(distinct cell) as cells, count(*) as pairs,
            count(*) filter (not is_intact) as dropped from pairs""",
        "without_donor": """select slot, excluded_reason, count(distinct pair_id) as n
            from donors where excluded_reason is not null group by all order by all""",
        "stages": """select stage, count(*) as n, avg(n_tokens) as mean_tokens,
            count(*) filter (cap_hit) as cap_hits, count(*) filter (n_tokens = 0) as empty,
            list(distinct slot order by slot) filter (slot is not null) as slots,
            list(distinct arm order by arm) filter (arm is not null) as arms,
            from rollouts group by all order by all""",
        "judgements": """select judge, transport, missing_reason, count(*) as n
            from judge_scores group by all order by all nulls first""",
    }
    for name, query in queries.items():
        snapshot.derive(f"counted_{name}", partial(str, query))
    return {name: snapshot.rows(f"select * from counted_{name}") for name in queries}


def _values(mappings: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """By dotted name, the different values that the partitions had."""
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
