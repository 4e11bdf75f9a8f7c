import csv
import io

import pytest

from eps_dagster.core.registry import registry
from eps_dagster.dashboard import snapshot
from eps_dagster.store.manifest import Manifest
from tests.dashboard.visiting import PET, Visitor, path_of, serving


@pytest.fixture(scope="module", params=["in memory", "scanned"])
def either(request, built):
    """Large tables take another path, by their keys."""
    with pytest.MonkeyPatch.context() as patch, serving(built.workspace) as port:
        if request.param == "scanned":
            patch.setattr(snapshot, "IN_MEMORY_BYTES", 0)
        yield Visitor(port)


def column(page, name):
    start = max(index for index, row in enumerate(page.rows) if row and not any(row))  # the filters
    header = [cell.rstrip(" ↑↓") for cell in page.rows[start - 1]]
    return [row[header.index(name)] for row in page.rows[start + 1 :]]


def test_every_public_table_has_a_page_with_all_its_rows(built, either):
    models = registry().sql.models.values()
    names = [model.name for model in models if model.materialized != "ephemeral"]

    listed = {link.rpartition("=")[2] for link in either.page("tables").links("/table?")}
    assert not listed & {"order_methods", "coupling_accuracy", "ladder_units"}
    with built.workspace.connect() as connection:
        for name in names:
            ((count,),) = connection.sql(f'select count(*) from "{name}"').fetchall()
            assert name in listed or not count
            assert f" {count:,} rows" in either.page("table", name=name).words, name


def test_pages_of_a_sort_with_ties_hold_each_row_once(built, either):
    pages = [either.page("table", name="rollouts", sort="draw", desc=1, page=n) for n in (1, 2, 3)]

    expected = built.sql("select rollout_id from rollouts order by draw desc, rollout_id")
    assert [(key,) for page in pages for key in column(page, "rollout_id")] == expected


@pytest.mark.parametrize(
    ("filters", "where"),
    [
        ({"f.arm": "STEER"}, "arm = 'steered'"),
        ({"f.arm": "=steer"}, "false"),
        ({"f.arm": "="}, "arm is null"),
        (
            {"f.score": ">50", "f.rubric_kind": "!=coherence"},
            "score > 50 and rubric_kind = 'value'",
        ),
        ({"f.reasoning": "^[a-h]"}, "contains(reasoning, '^[a-h]')"),
        ({"f.cell": f"={PET}"}, "cell <> 'voice'"),
        ({"f.cell": "' or true --"}, "false"),
    ],
)
def test_a_filter_narrows_the_page_and_the_download_alike(built, either, filters, where):
    page = either.page("table", name="judge_scores", page=99, **filters)
    download = either.fetch(page.links("/csv?")[0]).body.decode()

    expected = built.sql(f"select rollout_id, rubric_id from judge_scores where {where}")
    rows = csv.DictReader(io.StringIO(download))
    assert f" {len(expected)} rows" in page.words
    assert len(page.links("/rollout?")) == (len(expected) % 50 or min(len(expected), 50))
    assert sorted((row["rollout_id"], row["rubric_id"]) for row in rows) == sorted(expected)


def test_a_table_says_where_its_columns_come_from(visitor):
    by_name = {row[0]: row for row in visitor.page("table", name="f_cells").rows}

    assert by_name["separation"][2] == "pair_anchors.pair_anchors.separation"


def test_a_column_that_an_older_shard_lacks_is_null(copy):
    old = copy.store.current("tone", "anchors", "voice")
    table = copy.store.shard(old).table("rollouts").drop_columns("n_tokens")
    files = {"rollouts": copy.store.put("rollouts", table).model_dump()}
    copy.store.commit(Manifest.model_validate(old.as_stored() | {"files": files}))

    query = "select stage, cell, count(*) from rollouts where n_tokens is null group by all"
    assert copy.sql(query) == [("anchors", "voice", 18)]


def test_a_store_may_lie_in_a_folder_whose_name_means_something_to_duckdb(copy, monkeypatch):
    home = copy.store.root.rename(copy.root / "it's [a]=b")
    monkeypatch.setenv("EPS_HOME", str(home))

    with serving(copy.workspace) as port:
        assert "144 rows" in Visitor(port).follow(path_of("table", name="rollouts")).words
