import hashlib
import json

import pytest

from eps_dagster.core.lineage import sql_lineage
from eps_dagster.core.registry import registry
from eps_dagster.dbt_like_sql.column_lineage import column_lineage
from eps_dagster.dbt_like_sql.project import Model, Project, Source
from eps_dagster.names import escape
from tests.dashboard.visiting import PET, revise


def traced(lab, *arguments):
    outcome = lab.eps("lineage", *arguments, "--json")
    assert outcome.status == 0, outcome.err
    return {
        (each["asset"], each["partition"]): each for each in json.loads(outcome.out)["manifests"]
    }


def test_a_figure_resolves_to_the_very_files_of_the_raw_shards(copy):
    found = traced(copy, "tone/figures", "--partition", "f_by_type")

    shards = {partition for asset, partition in found if asset == "grid"}
    assert shards == set(copy.study().steps["grid"].partitions())
    assert {each["standing"] for each in found.values()} == {"current"}
    for file in (file for each in found.values() for file in each["files"]):
        data = (copy.store.root / file["path"]).read_bytes()
        assert hashlib.sha256(data).hexdigest() == file["sha256"]


def test_a_donor_cell_is_an_ancestor_only_where_it_gave_a_donor(copy):
    steered = traced(copy, "tone/grid", "--partition", "voice__ce__steered")
    crosstype = traced(copy, "tone/grid", "--partition", f"{PET}__ce__crosstype")

    assert {partition for asset, partition in steered if asset == "vc_bank"} == {"voice"}
    assert {key for asset, key in crosstype if asset == "vc_bank"} == {"voice", escape(PET)}
    assert steered["anchor_gate", "all"]["gates_only"]
    assert ("anchors", "voice") not in steered


def test_superseded_inputs_still_resolve_and_are_marked(copy):
    before = traced(copy, "tone/f_cells", "--partition", "voice")
    revise(copy, draws={"grid": 3}, gates={"cap_hit": {"max_share": 0.5}})
    copy.build(until="grid")

    after = traced(copy, "tone/f_cells", "--partition", "voice")
    assert [each["files"] for each in after.values()] == [each["files"] for each in before.values()]
    assert after["grid", "voice__ce__steered"]["standing"] == "superseded"
    assert after["anchors", "voice"]["standing"] == "equivalent"
    assert after["bank", "voice"]["standing"] == "current"
    assert copy.eps("lineage", "tone/f_cells", "--partition", "voice").out.count("SUPERSEDED") == 3


def test_a_view_is_traced_through_its_sources(copy):
    described = json.loads(copy.eps("lineage", "tone/units", "--json").out)

    assert described["columns"]["p_holm"] == ["stats.units.p_holm"]
    assert "grid" in {each["asset"] for each in described["manifests"]}


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["figures"], "STUDY/ASSET"),
        (["tune/figures"], "no study file or study called 'tune'"),
        (["quickstart/figures"], "no results yet"),
        (["tone/*"], "no results for '*'"),
        (["tone/grid", "--partition", "voice__ce__steer"], "nearest: voice__ce__steered"),
    ],
)
def test_a_wrong_name_is_explained(copy, arguments, told):
    outcome = copy.eps("lineage", *arguments)

    assert outcome.status == 2
    assert told in outcome.err


def test_a_column_is_traced_through_staging_models_and_macros():
    columns = {name: set(map(str, stored)) for name, stored in sql_lineage("f_cells").items()}

    assert columns["f_act"] == {"f_act.f_act.f_act"}
    assert columns["f_beh"] > {"judge_scores.scores.score", "pair_anchors.pair_anchors.separation"}
    assert not columns["f_beh"] & columns["f_act"]


def test_every_model_can_be_traced():
    for name, model in registry().sql.models.items():
        assert list(sql_lineage(name)) == [column.name for column in model.columns], name


def test_a_union_by_name_is_not_traced_by_position():
    sql = "select x, z from (select * from a.t union all by name select * from b.t)"
    project = Project({"both": Model("both", sql, "view", None)})

    found = column_lineage(project, "both", {Source("a", "t"): "xy", Source("b", "t"): "zyx"})

    assert found == {"x": [("a", "t", "x"), ("b", "t", "x")], "z": [("b", "t", "z")]}
