"""Read the published per-pair tables, and check them against what our SQL makes of the scores."""

import math
from collections.abc import Callable, Container, Mapping

import pyarrow as pa

from eps_dagster.core.warehouse import Warehouse
from eps_dagster.dbt_like_sql.project import Source
from eps_dagster.extend import InputError, escape
from eps_dagster.kinds.imported.archive import Converted
from eps_dagster.kinds.imported.catalogue import Catalogue
from eps_dagster.kinds.imported.layout import ANCHOR_TABLE, EFFECT_TABLES, TABLES, Run
from eps_dagster.kinds.imported.records import Effect, PairAnchors, by_key
from eps_dagster.kinds.patching.tables import SQL

_AS_GIVEN = {"cell", "slot", "arm", "carrier", "value_a", "value_b", "f_beh", "f_act"}
_AS_GIVEN |= {"separation", "n_draws", "n_coherent", "n_scored", "len_delta"}


def read_pair_tables(run: Run) -> tuple[list[PairAnchors], list[Effect]]:
    """Read all four tables. A run may have none, but not only some."""
    absent = [name for name in TABLES if not run.single(name)]
    if 0 < len(absent) < len(TABLES):
        raise InputError(
            f"{run.root} lacks {', '.join(absent)}. The per-pair tables come together: "
            f"{', '.join(TABLES)}."
        )
    anchors, effects = by_key(run.lines(ANCHOR_TABLE, PairAnchors), "pair_id"), []
    for arm, name in EFFECT_TABLES.items():
        if not (rows := run.lines(name, Effect)) and not absent:
            raise InputError(f"{run.root / run.matching(name)[0]} has no rows.")
        for row in by_key(rows, "pair_id", "slot").values():
            if fault := _fault(row, arm, anchors):
                raise InputError(f"{row.source_place}: {fault}")
        effects += rows
    return list(anchors.values()), effects


def _fault(row: Effect, arm: str, anchors: Container[str]) -> str | None:
    if row.arm != arm:
        return f"`arm` is {row.arm!r}, and this file is for the {arm} arm."
    if row.pair_id not in anchors:
        return f"{ANCHOR_TABLE} has no pair {row.pair_id}. Are both of one run?"
    if row.f_beh is not None and not row.separation:
        return "there can be no `f_beh` without a `separation` to divide by."
    return None


def add_pair_tables(
    out: Converted, pairs: list[PairAnchors], effects: list[Effect], catalogue: Catalogue
) -> None:
    for anchors in sorted(pairs, key=lambda row: row.pair_id):
        row = anchors.model_dump(include=_AS_GIVEN)
        row["pair_id"] = catalogue.pairs[anchors.pair_id].id
        for side in ("floor", "ceiling"):
            row[f"n_{side}_draws"] = getattr(anchors, f"n_{side}_rollouts")
            row[f"n_{side}_scored"] = getattr(anchors, f"n_{side}_draws")
            row[f"delta_{side}"] = getattr(anchors, f"delta_{side}_mean")
        out.add("pair_anchors", escape(anchors.cell), "pair_anchors", row, anchors.source_file)
    for effect in sorted(effects, key=lambda row: (row.slot, row.arm, row.pair_id)):
        row = effect.model_dump(include=_AS_GIVEN) | {"delta_patched": effect.delta_patched_mean}
        row["pair_id"] = catalogue.pairs[effect.pair_id].id
        for asset in ("f_cells", "f_act"):
            out.add(asset, escape(effect.cell), asset, row, effect.source_file)


def f_cells_from_scores(
    table: Callable[[str, str], pa.Table], warehouse: Warehouse, variables: Mapping[str, object]
) -> pa.Table:
    """`table(asset, name)` gives the scores, the bank and F_act."""
    anchors = warehouse.run_model(SQL, "pair_anchors", table, variables)
    given = {Source("pair_anchors", "pair_anchors"): anchors}
    return warehouse.run_model(SQL, "f_cells", table, variables, given)


def disagreements(published: pa.Table, ours: pa.Table) -> list[str]:
    """Name the rows whose F or separation differs. A row that one side lacks has neither."""
    first, second = (
        {f"{r['pair_id']}|{r['slot']}|{r['arm']}": r for r in table.to_pylist()}
        for table in (published, ours)
    )
    return [
        key
        for key in first | second
        for a, b in [(first.get(key, {}), second.get(key, {}))]
        if not all(_is_same(a.get(name), b.get(name)) for name in ("f_beh", "separation"))
    ]


def _is_same(a: float | None, b: float | None) -> bool:
    return a == b if a is None or b is None else math.isclose(a, b, abs_tol=1e-9)
