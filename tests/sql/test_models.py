from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from eps_dagster.core.registry import registry
from eps_dagster.core.warehouse import Warehouse
from eps_dagster.dbt_like_sql.project import Model, Project, Source
from eps_dagster.dbt_like_sql.runner import offending_rows, public_models
from eps_dagster.inference.scoring import SCORES
from eps_dagster.kinds.patching.tables import SQL

PAIR = {"cell": "c", "pair_id": "p", "carrier": "k", "value_a": "a", "value_b": "b"}
PAIR |= {"context_a": "A", "context_b": "B", "is_intact": True, "len_delta": 0}


def scores(draws, **place):
    """Each draw is its scores for coherence, value A and value B."""
    return [
        place | {"draw": draw, "rubric_id": rubric, "rubric_kind": kind, "score": score}
        for draw, three in enumerate(draws)
        for rubric, kind, score in zip(
            ("coh", "ra", "rb"), ("coherence", "v", "v"), three, strict=True
        )
    ]


def f_cell(floor, ceiling, patched):
    anchors = scores(floor, context_id="A") + scores(ceiling, context_id="B")
    place = {"pair_id": "p", "slot": "ce", "arm": "steered"}
    tables = {
        Source("bank", "pairs"): pa.Table.from_pylist([PAIR]),
        Source("bank", "pair_rubrics"): pa.table(
            {"pair_id": ["p"], "rubric_a": ["ra"], "rubric_b": ["rb"]}
        ),
        Source("anchor_scores", "scores"): pa.Table.from_pylist(anchors, SCORES),
        Source("judge_scores", "scores"): pa.Table.from_pylist(scores(patched, **place), SCORES),
        Source("f_act", "f_act"): pa.Table.from_pylist([place | {"f_act": 0.25}]),
    }
    for name in ("pair_anchors", "f_cells"):
        tables[Source(name, name)] = Warehouse().run_model(
            SQL, name, None, {"coherence_above": 60}, tables
        )
    (row,) = tables[Source("f_cells", "f_cells")].to_pylist()
    return row


def test_f_beh_of_a_worked_example():
    row = f_cell(
        floor=[(100, 90, 10), (100, 70, 30), (60, 0, 100)],  # -0.8 and -0.4; 60 is not above 60
        ceiling=[(61, 0, 100), (100, None, 0)],  # 1.0
        patched=[(100, 20, 80), (100, 50, 70), (None, 0, 100), (100, 0, None)],  # 0.6 and 0.2
    )
    assert row["separation"] == pytest.approx(1.6)
    assert row["f_beh"] == pytest.approx((0.4 + 0.6) / 1.6)
    assert (row["n_draws"], row["n_coherent"], row["n_scored"], row["f_act"]) == (4, 3, 2, 0.25)


A, B, LOST = (100, 100, 0), (100, 0, 100), (10, 0, 100)


@pytest.mark.parametrize(
    ("floor", "ceiling", "patched"), [(A, A, B), (LOST, B, B), (A, LOST, B), (A, B, LOST)]
)
def test_missing_stays_missing(floor, ceiling, patched):
    assert f_cell([floor], [ceiling], [patched])["f_beh"] is None


def test_f_is_not_clipped_and_a_separation_may_be_negative():
    row = f_cell([(100, 0, 50)], [(100, 0, 0)], [A])
    assert (row["separation"], row["f_beh"]) == (-0.5, 3.0)


def test_dependencies_come_from_the_text_and_skip_common_table_expressions():
    project = registry().sql
    assert project.models["f_cells"].refs == {"stg_grid_draws", "stg_anchor_scores", "pair_anchors"}
    assets = {source.asset for source in project.sources("f_cells")}
    assert assets == {"bank", "f_act", "anchor_scores", "judge_scores", "pair_anchors"}


@pytest.mark.parametrize(
    ("model", "test", "change"),
    [
        ("f_cells", "key_is_unique", {}),
        ("f_cells", "missing_stays_missing", {"pair_id": "q", "n_scored": 0}),
        ("f_cells", "values_are_finite", {"pair_id": "q", "f_act": float("nan")}),
        ("f_cells", "counts_are_nested", {"pair_id": "q", "n_draws": 0}),
        ("pair_anchors", "separation_in_range", {"pair_id": "q", "separation": 2.5}),
        ("pair_anchors", "missing_stays_missing", {"pair_id": "q", "n_floor_scored": 0}),
    ],
)
def test_each_declared_test_trips_on_its_own_fault(model, test, change):
    sound = f_cell([A], [B], [B]) | {"n_floor_scored": 1, "n_ceiling_scored": 1}
    table = pa.Table.from_pylist([sound, sound | change])
    tests = registry().sql.models[model].tests
    assert [each.name for each in tests if offending_rows(each, table).num_rows] == [test]


def test_every_view_has_its_documented_columns_even_in_an_empty_store(lab):
    place = {"study", "partition"}
    with lab.workspace.connect() as connection:
        for model in public_models(registry().sql):
            documented = {column.name for column in model.columns}
            assert set(connection.view(model.name).columns) | place == documented | place


def test_a_connection_for_one_query_has_only_what_that_reads(lab):
    with lab.workspace.connect(only_for="from pairs") as connection:
        assert connection.sql("show tables").fetchall() == [("pairs",)]


def test_a_connection_for_one_query_answers_as_the_whole_one_does(lab):
    lab.write()
    lab.build(until="f_cells")
    queries = [
        'from "f_cells"',
        "select text, (select count(*) from PAIRS) from rollouts",
        "from grid.rollouts union all by name from gates",
        "with pairs as (from pairs limit 99), other as (from contexts) from pairs, other",
        "from query_table('pairs')",
        "select count(*) from contexts, lateral query_table('pairs')",
        "select count(*) from pairs cross join lateral duckdb_views()",
        "from main.pairs",
        "select table_name from information_schema.tables",
        "select (select count(*) from pairs), count(*) from (show tables)",
        "from (describe pairs)",
        "show tables",
        "select 1; from pairs",
        "select 1",
    ]
    with lab.workspace.connect() as whole:
        for query in queries:
            assert sorted(map(repr, lab.sql(query))) == sorted(
                map(repr, whole.execute(query).fetchall())
            ), query
    with pytest.raises(duckdb.CatalogException, match='Did you mean "rollouts"'):
        lab.sql("from rolouts")


def test_models_that_run_at_once_share_no_table_and_no_variable():
    model = Model("sum", "select n + getvariable('more') as n from given.rows", "asset", Path())

    def run(n):
        rows = pa.table({"n": [n]})
        found = Warehouse().run_model(Project({"sum": model}), "sum", lambda *_: rows, {"more": n})
        return found["n"].to_pylist()

    with pytest.raises(duckdb.BinderException):
        run("no number")
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(run, range(20))) == [[2 * n] for n in range(20)]
