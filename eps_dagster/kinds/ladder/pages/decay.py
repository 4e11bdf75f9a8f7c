"""Show a ladder's answers in quartiles, each with its score."""

from eps_dagster.dashboard.addresses import NotFound
from eps_dagster.extend import Context, Row, Snapshot, Visit, grouped
from eps_dagster.kinds.ladder.decay.fragments import CEILING, FLOOR
from eps_dagster.kinds.ladder.design import INSTALL
from eps_dagster.kinds.patching.arms import STEERED

PAGE_CARRIERS = 3
_COLUMNS = (FLOOR, STEERED, CEILING)


def has_quartiles(snapshot: Snapshot) -> bool:
    return ("decay_segments", "decay_segments") in snapshot.sources.holders


def decay(visit: Visit) -> Context:
    snapshot = visit.snapshot
    snapshot.need("decay_segments", "decay_units", "pairs", "contexts")
    rungs = snapshot.distinct("rung", "decay_segments")
    rung = visit.parameters.get("rung", next(iter(rungs), ""))
    if rungs and rung not in rungs:
        raise NotFound(f"{snapshot.study} has no quartiles for the rung {rung!r}.")
    query = "select distinct model, carrier from decay_segments where rung = ? order by all"
    places, install = snapshot.rows(query, rung), f"{INSTALL}_{rung}"
    paging = visit.paging(PAGE_CARRIERS, len(places))
    query = "select * from decay_units where scope in (?, ?)"
    return {
        "rungs": rungs,
        "rung": rung,
        "units": snapshot.rows(query, install, f"{install}|pe"),
        "cards": [_card(snapshot, rung, each) for each in places[paging.span]],
        "paging": paging,
    }


def _card(snapshot: Snapshot, rung: str, place: Row) -> Row:
    segments = snapshot.rows(
        "select * from decay_segments where rung = ? and model = ? and carrier = ? "
        "order by slot, length(rollout_id), rollout_id, segment",
        *(rung, place["model"], place["carrier"]),
    )
    segments.sort(key=lambda row: _COLUMNS.index(row["arm"]))
    columns = {
        column: list(grouped(rows, "rollout_id").values())
        for column, rows in grouped(segments, "arm", "slot").items()
    }
    pairs = snapshot.rows(
        'select pair_id, "user" as question from pairs inner join contexts '
        "on context_id = context_b where value_b = ? and pairs.carrier = ?",
        *(rung, place["carrier"]),
    )
    return place | next(iter(pairs), {}) | {"columns": columns}
