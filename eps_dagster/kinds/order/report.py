"""An order study's results, as a table for the terminal."""

from eps_dagster.extend import Report, Row, Store, number, with_interval
from eps_dagster.kinds.order.methods import MIRROR_TWO_PASS

HEADER = ("method", "accuracy", "Brier", "flip rate", "passes", "ms")


def order_report(store: Store, study: str) -> Report:
    [shard] = map(store.shard, store.all_current(study, "order_stats"))
    methods = shard.rows("methods")
    notes = [
        f"Over {methods[0]['n_items']:,} items, with intervals. An item flips if a cyclic shift of "
        "its options changes the answer."
    ]
    if any(row["method"] == MIRROR_TWO_PASS for row in methods):
        notes.append("The model is causal, so its mirror is two passes, and not one canvas.")
    return Report(
        HEADER, list(map(_method, methods)), [*notes, *map(_rule, shard.rows("escalation"))]
    )


def _method(row: Row) -> list[str]:
    measures = (_interval(row, name) for name in ("accuracy", "brier", "flip_rate"))
    return [row["method"], *measures, number(row["passes"]), number(row["latency_ms"], ",.0f")]


def _interval(row: Row, name: str) -> str:
    return with_interval(row[name], row[f"{name}_lo"], row[f"{name}_hi"])


def _rule(row: Row) -> str:
    errors, flips = (
        f"{round((row[f'{name}_caught'] or 0) * row[f'n_{name}']):,} of {row[f'n_{name}']:,} {name}"
        for name in ("errors", "flips")
    )
    return f"The {row['rule']} rule escalates {row['escalated']:.0%}, with {errors} and {flips}."
