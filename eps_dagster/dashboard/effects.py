"""The two tables behind the gallery, which fill in as a study runs."""

from eps_dagster.dashboard.snapshot import Snapshot
from eps_dagster.dashboard.visit import Visit
from eps_dagster.kinds.ladder import design as ladder
from eps_dagster.kinds.patching import settings as patching
from eps_dagster.kinds.patching.analysis_settings import Analysis
from eps_dagster.kinds.patching.effect_measures import SWAP, Measure

ARMS = (*patching.ARMS, *ladder.NULLS)
MEASURED_BY = ("f_act", "f_cells", "ladder_cells")
ORDERS = {
    "pair": ("pair", "cell, slot, pair_id"),
    "f_beh": ("F, highest first", "f_beh desc, f_act desc"),
    "f_beh_low": ("F, lowest first", "f_beh, f_act"),
    "f_act": ("F_act, highest first", "f_act desc"),
    "f_act_low": ("F_act, lowest first", "f_act"),
    "separation": ("separation", "abs(separation) desc"),
    "disagreement": ("gap between F and F_act", "abs(f_beh - f_act) desc"),
}


def prepare(snapshot: Snapshot) -> None:
    """`effects` has a row for each pair, slot and arm, and `gallery` one for each pair and slot.

    Their `f_beh` is the F that the verdicts rest on, which `f_name` names.
    """
    snapshot.need(
        "bank.pairs", "f_act.f_act", "f_cells", "pair_anchors", "ladder_cells", "ladder_gate"
    )
    snapshot.derive("effects", lambda: _effects(snapshot))
    by_arm = (f"any_value(f_beh) filter (arm = '{arm}') as f_{arm}" for arm in ARMS)
    query = f"""
        with measured as (
            select pair_id, slot, {", ".join(by_arm)},
                any_value(f_act) filter (arm = 'steered') as f_act,
                any_value(f_swap) filter (arm = 'steered') as f_swap, any_value(f_name) as f_name,
            from effects group by pair_id, slot
        )
        select pairs.*, measured.* exclude pair_id, f_steered as f_beh,
            coalesce(gate.target_separation, pair_anchors.separation) as separation
        from measured
        inner join bank.pairs as pairs using (pair_id)
        left join pair_anchors using (pair_id)
        left join ladder_gate as gate
            on gate.carrier = pairs.carrier and gate.rung in (pairs.value_a, pairs.value_b)
    """
    snapshot.derive("gallery", lambda: query)


def _effects(snapshot: Snapshot) -> str:
    """A cell has answers before it has F_act, and F_act before the judge has given it an F."""
    measured = {
        key
        for asset in MEASURED_BY
        for key, manifest in snapshot.of(asset).items()
        if not manifest.empty_reason and manifest.id not in snapshot.outdated
    }
    shards = [m for key, m in snapshot.of("grid").items() if key.split("__")[0] not in measured]
    relations = filter(
        None, ["f_act.f_act", "f_cells", "ladder_cells", snapshot.scan("rollouts", shards)]
    )
    # A ladder's verdicts rest on F_target, and its `f_cells` holds the netted F.
    tested, is_own = tested_measure(snapshot), not is_ladder(snapshot)
    f_beh, f_swap = (f"f_cells.{m.column}" if is_own else "f_target" for m in (tested, SWAP))
    return f"""
        select pair_id, slot, arm, {f_beh} as f_beh, {f_swap} as f_swap, '{tested.name}' as f_name,
            {"f_cells.f_loss" if tested != SWAP else "null::double"} as f_loss,
            coalesce(own.f_act, f_cells.f_act, ladder_cells.f_act) as f_act
        from ({" union ".join(f"select pair_id, slot, arm from {each}" for each in relations)})
        left join f_act.f_act as own using (pair_id, slot, arm)
        left join f_cells using (pair_id, slot, arm)
        left join ladder_cells using (pair_id, slot, arm)
    """


def analysis_of(snapshot: Snapshot) -> Analysis | None:
    """How the stored verdicts kept their pairs. With no estimators named, as published."""
    for manifest in snapshot.of("stats").values():
        if (bar := manifest.recipe.settings.get("min_separation")) is not None:
            estimators = manifest.recipe.settings.get("estimators", "published")
            return Analysis(min_separation=bar, estimators=estimators)
    return None


def tested_measure(snapshot: Snapshot) -> Measure:
    analysis = analysis_of(snapshot)
    return analysis.measure if analysis else SWAP


def is_ladder(snapshot: Snapshot) -> bool:
    return ("anchor_gate", "gate") in snapshot.sources.holders


def narrowed(visit: Visit, *columns: str) -> tuple[str, list[str]]:
    """A `where` clause for those of the columns that the visit names, and for its search `q`."""
    given = {name: visit.parameters[name] for name in columns if name in visit.parameters}
    terms, values = [f"{name} = ?" for name in given], list(given.values())
    if "q" in visit.parameters:
        terms.append("contains(lower(pair_id), lower(?))")
        values.append(visit.parameters["q"])
    return f"where {' and '.join(terms) or 'true'}", values


def distinct(snapshot: Snapshot, column: str, table: str) -> list[str]:
    return snapshot.table(f"select distinct {column} from {table} order by all")[0].to_pylist()
