"""A ladder of ours, written in the published layout, must come back with the same results."""

import shutil

import pytest
import yaml

from eps_dagster.errors import InputError
from tests.dashboard.crawling import report_faults
from tests.support.ladders import RUNGS
from tests.support.published import read_lines, write_lines

TABLES = {
    "steered": "f_cells.jsonl",
    "null_sameval": "null_samevalue_cells.jsonl",
    "null_xtype": "null_crosstype_cells.jsonl",
}
PARTS = "split_part(context_id, '::', 2) as value_id, split_part(context_id, '::', 3) as carrier"
ANSWERS = f"select * exclude token_ids, {PARTS}, cell as direction, n_tokens as n_completion_tokens"
SCORES = """
    select rollouts.* exclude token_ids, scores.score, case
        when scores.rubric_kind = 'coherence' then 'coherence'
        else 'hol-' || replace(descriptor, 'a ', '') end as rubric_id
    from judge_scores as scores inner join rollouts using (rollout_id)
    left join (select distinct rubric_id, descriptor from rubrics) using (rubric_id)
    where rollouts.cell <> 'donors' and descriptor is distinct from 'plain'
"""
FILES = {
    "f_metrics/anchors.jsonl": """
        select distinct rung, carrier, rank::int as rung_rank, rung_survived, passed as gate_passed,
            target_separation as gate_target_sep, netted_separation as gate_netted_sep
        from ladder_gate inner join ladder_units using (rung) order by rank desc, carrier""",
    **{f"f_metrics/{name}": f"from ladder_cells where arm = '{a}'" for a, name in TABLES.items()},
    "decay/segment_scores_all_q35.jsonl": """
        select * exclude (model, slot, score), 'q35' as model, coalesce(slot, 'na') as slot,
            'install_' || rung as direction, 100 * score as score, coherence as coherence_score,
            split_part(rollout_id, '|', -1)::int as draw
        from decay_segments""",
    "ladder/anchors/anchors_gate_w0.jsonl": f"{ANSWERS} from rollouts where cell = 'ladder'",
    "ladder/grid/shard_all.jsonl": f"{ANSWERS} from rollouts where stage = 'grid'",
    "judge/scores/all.anchors.scores.jsonl": f"{SCORES} and stage = 'anchors'",
    "judge/scores/all.grid.scores.jsonl": f"{SCORES} and stage = 'grid'",
}


@pytest.fixture(scope="module")
def published(ladder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("EPS_HOME", raising=False)
        with ladder.workspace.connect() as connection:
            for name, query in FILES.items():
                write_lines(folder / name, connection.sql(query).to_arrow_table().to_pylist())
    return folder


@pytest.fixture
def source(published, lab):
    return shutil.copytree(published, lab.root / "run")


def import_only(lab, source, **changes):
    """Import without the run that `eps import` ends in."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("eps_dagster.cli.run.run_study", lambda *arguments, **options: None)
        outcome = lab.eps("import", source, "--name", "old")
    if outcome.status == 0:
        path = lab.workspace.studies_folder / "old.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | changes, sort_keys=False))
    return outcome


def test_the_tables_give_the_same_units_and_decay(ladder, lab, source):
    outcome = lab.eps("import", source, "--name", "old")
    assert outcome.status == 0, outcome.err
    assert "fades faster along the answer than a prompted one: in q35" in outcome.out
    assert "estimators: published" in outcome.out
    assert lab.eps("report", "old", "--out", "site").status == 0
    assert report_faults(lab.root / "site") == []
    path = lab.workspace.studies_folder / "old.yaml"
    path.write_text(path.read_text().replace("estimators: published", "estimators: calibrated"))
    lab.build("old", until="ladder_stats")
    for query in (
        "select * exclude study from ladder_units",
        "select * exclude (study, model) from decay_carriers",
        "select rollout_id, text from rollouts where cell <> 'donors' order by all",
    ):
        assert lab.sql(query) == ladder.sql(query)


def test_imported_answers_are_cut_and_judged_without_generating(ladder, lab, source):
    (source / "decay/segment_scores_all_q35.jsonl").unlink()
    rungs = {name: {k: rung[k] for k in ("rank", "pattern")} for name, rung in RUNGS.items()}
    judging = {"decay": {"enabled": True}, "judge": {"kind": "rules"}, "rungs": rungs}
    import_only(lab, source, model={"id": str(lab.model)}, **judging)
    assert not any(step.uses_device for step in lab.study("old").steps.values())
    lab.build("old", until="decay_stats")
    query = "select * exclude (study, reasoning) from decay_segments order by all"
    assert lab.sql(query) == ladder.sql(query)


def test_two_models_are_also_read_on_the_rungs_that_they_share(lab, source):
    rows = read_lines(source / "decay/segment_scores_all_q35.jsonl")
    older = [row | {"model": "q25"} for row in rows if row["rung"] != "monk"]
    write_lines(source / "decay/segment_scores_all_q25.jsonl", older)
    import_only(lab, source)
    lab.build("old", until="decay_stats")
    query = (
        "select model, delta_d_mean from decay_sensitivity where estimand = 'all' and reading = ?"
    )
    assert lab.sql(query, "shared_rungs") == [("q25", 1), ("q35", 1)]


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("f_metrics/f_cells.jsonl", lambda rows: rows + rows[:1], "already has a row"),
        ("f_metrics/f_cells.jsonl", lambda rows: [rows[0] | {"carrier": "x"}], "of one run"),
        ("f_metrics/f_cells.jsonl", lambda rows: [rows[0] | {"arm": "null_xtype"}], "arm's file"),
        ("f_metrics/f_cells.jsonl", lambda rows: [rows[0] | {"direction": "x"}], "`direction`"),
        ("f_metrics/anchors.jsonl", lambda rows: [], "has no rows"),
        ("f_metrics/null_crosstype_cells.jsonl", None, "lacks null_crosstype_cells.jsonl"),
        ("decay/segment_scores_all_q35.jsonl", lambda rows: [rows[0] | {"slot": "ce"}], "`slot`"),
    ],
)
def test_a_faulty_file_is_refused_and_nothing_is_written(lab, source, name, spoil, message):
    rows = read_lines(source / name)
    (source / name).unlink()
    if spoil:
        write_lines(source / name, spoil(rows))
    outcome = import_only(lab, source)
    assert outcome.status == 2 and message in outcome.err
    assert list(lab.workspace.studies_folder.iterdir()) == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"draws": {"grid": 9}}, "have decided this"),
        ({"judge": {"kind": "rules"}}, "have decided this"),
        ({"decay": {"scores_from": "judge"}}, "name a `judge`"),
        ({"decay": {"scores_from": "judge"}, "judge": {"kind": "rules"}}, "set `model.id`"),
        ({"rungs": {"nun": {"rank": 1}}}, "no rung 'nun'"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(lab, source, changes, message):
    import_only(lab, source, **changes)
    with pytest.raises(InputError, match=message):
        lab.study("old")
