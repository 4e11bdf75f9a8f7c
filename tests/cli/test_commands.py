"""Test the command line as a user meets it."""

import csv
import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from eps_dagster import EpsError, open_study
from eps_dagster.resources.instance import open_instance
from tests.support.studies import ANALYSES, Lab, bank_rows

AWKWARD = "=tone/é [x]__1"


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, model_folder):
    """Run a study with every analysis, and with a cell whose name is no identifier."""
    lab = Lab(tmp_path_factory.mktemp("first"), model_folder)
    rows = [row | {"cell": AWKWARD} if row["cell"] == "voice" else row for row in bank_rows()]
    analyses = {name: {"enabled": True} for name in ANALYSES}
    lab.write(
        "my-tone",
        rows,
        slots=["ce", "pe"],
        arms=["steered", "shuffled", "crosstype", "first_token"],
        **analyses,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(lab.root)
        patch.delenv("EPS_HOME", raising=False)
        return lab.root, lab.eps("run", "my-tone")


@pytest.fixture
def done(lab, first_run):
    shutil.copytree(first_run[0], lab.root, dirs_exist_ok=True)
    return lab


def test_a_run_ends_with_verdicts_figures_and_where_to_look(first_run):
    root, outcome = first_run
    assert outcome.status == 0, outcome.err
    assert "36 rollouts generated" in outcome.err
    for expected in (
        AWKWARD,
        "beyond first token",
        "The study file relaxes these gates: coherence, separation",
        "eps ui",
    ):
        assert expected in outcome.out
    results = root / "eps-data/results/my-tone"
    assert len(json.loads((results / "stats.json").read_text())["per_cell"]) == 4
    assert (results / "figures/read_write.png").read_bytes().startswith(b"\x89PNG")


def test_a_second_run_launches_nothing_and_restores_the_exports(done, first_run):
    shutil.rmtree(done.store.results_folder("my-tone"))
    outcome = done.eps("run", "my-tone")
    assert (outcome.err.strip(), outcome.out) == ("Everything was up to date.", first_run[1].out)
    assert (done.store.results_folder("my-tone") / "stats.json").is_file()


def test_force_reruns_one_shard(done):
    key = done.study("my-tone").steps["grid"].partitions()[0]
    before = {(m.asset, m.partition): m.id for m in done.store.all_current("my-tone")}
    outcome = done.eps("run", "my-tone", "--asset", "grid", "--partition", key, "--force")
    assert "1 computed, 9 rollouts generated" in outcome.err
    after = {(m.asset, m.partition): m.id for m in done.store.all_current("my-tone")}
    assert [node for node in before if before[node] != after[node]] == [("grid", key)]


def test_what_the_command_line_ran_is_in_dagster_with_its_checks(done):
    import dagster as dg

    with open_instance(done.store) as instance:
        grid = dg.AssetKey(["my_tone", "grid"])
        keys = done.study("my-tone").steps["grid"].partitions()
        assert instance.get_materialized_partitions(grid) == set(keys)
        check = dg.AssetCheckKey(grid, "patch_landed")
        history = instance.event_log_storage.get_asset_check_execution_history(check, limit=99)
        passed = {each.partition for each in history if each.status.value == "SUCCEEDED"}
        assert passed == set(keys)
        assert all(run.is_success for run in instance.get_runs())


def test_plan_says_what_is_stale_and_why(done):
    path = done.workspace.studies_folder / "my-tone.yaml"
    path.write_text(path.read_text().replace("grid: 1", "grid: 2"))
    plan = json.loads(done.eps("plan", "my-tone", "--json").out)
    assets = {asset["asset"]: asset for asset in plan["assets"]}
    assert (plan["pairs"], plan["anchor_rollouts"], plan["grid_rollouts"]) == (18, 36, 252)
    assert assets["anchors"]["states"] == {"done": 2}
    assert assets["grid"]["reasons"] == {"draws changed": 16}
    assert "16 draws changed" in done.eps("status", "my-tone").out
    (done.workspace.studies_folder / "broken.yaml").write_text("kind: none")
    broken, tone = done.eps("status").out.splitlines()
    assert broken.startswith("broken cannot be read: ") and "line 1: `kind`" in broken
    assert tone.startswith("my-tone is out of date: ") and "grid: draws changed" in tone


def test_plan_warns_of_units_too_small_to_test(lab):
    lab.write(stats={"min_pairs": 12})
    assert "'pet' will be untestable: it has 9 pairs" in lab.eps("plan", "tone").err


def test_sql_in_each_format(done):
    query = "select cell, count(*) as n, 'nan'::double as x from pairs group by 1 order by 1"
    rows = json.loads(done.eps("sql", query, "--format", "json").out)
    assert rows == [{"cell": AWKWARD, "n": 9, "x": None}, {"cell": "pet", "n": 9, "x": None}]
    sheet = list(csv.reader(io.StringIO(done.eps("sql", query, "--format", "csv").out)))
    assert sheet[1][0] == f"'{AWKWARD}"
    assert AWKWARD in done.eps("sql", query).out
    assert "\\x1b[2J" in done.eps("sql", "select chr(27) || '[2J'").out


def test_python_gives_tables_and_states(done):
    results = open_study("my-tone")
    rollouts = results.sql("from rollouts where n_tokens > 0 limit 3")["rollout_id"].to_pylist()
    assert results.table("units").num_rows == 4
    assert np.isfinite(results.answer_states(rollouts)).all()
    ids, states = results.context_states("pe")
    assert states.shape == (len(ids), 4, 64) == (18, 4, 64)
    with pytest.raises(EpsError, match="It has: my-tone"):
        open_study("tone")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent"], "no study file or study called 'absent'"),
        (["run", "tone", "--asset", "gird"], "has no asset 'gird'"),
        (["run", "tone", "--partition", "pet"], "--partition needs --asset"),
        (["run", "tone", "--asset", "grid", "--partition", "pet"], "nearest: pet__ce__"),
        (["sql", "select * from nothing"], "show tables"),
        (["sql", " "], "The query is empty"),
        (["init", "absent"], "no preset 'absent'"),
        (["compare", "tone", "tone"], "tone has no results yet"),
        (["check-model", "tone", "--dtype", "half"], "--dtype: Input should be"),
    ],
)
def test_bad_input_exits_with_2_and_no_traceback(lab, arguments, message):
    lab.write()
    outcome = lab.eps(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_init_copies_a_preset_and_keeps_an_edited_one(lab):
    assert "quickstart" in lab.eps("init").out
    assert lab.eps("init", "quickstart").status == 0
    assert lab.study("quickstart").counts()["pairs"] == 54
    copy = lab.workspace.studies_folder / "quickstart.yaml"
    copy.write_text(mine := copy.read_text() + "# mine\n")
    assert (lab.eps("init", "quickstart").status, copy.read_text()) == (2, mine)


def test_check_model_measures_the_speed_that_plan_then_uses(lab):
    lab.write()
    outcome = lab.eps("check-model", lab.model, "--dtype", "float32", "--device", "cpu")
    assert (outcome.status, outcome.out.count("passed")) == (0, 7)
    estimate = json.loads(lab.eps("plan", "tone", "--json").out)["estimate"]
    assert estimate["speed_basis"] == "measured by eps check-model on the CPU"


@pytest.mark.parametrize("is_seen_at_load", [True, False])
def test_check_model_fails_an_engine_that_strays(lab, monkeypatch, is_seen_at_load):
    if not is_seen_at_load:
        monkeypatch.setattr("eps_dagster.engine.loading._why_unsound", lambda engine, text: None)
    monkeypatch.setattr("eps_dagster.engine.parity._distance", lambda a, b: float("nan"))
    lab.write()
    outcome = lab.eps("check-model", "tone")
    assert (outcome.status, "FAILED" in outcome.out) == (3, True)


def test_loading_the_definitions_imports_no_library_that_only_a_step_needs(lab):
    lab.write(judge={"kind": "anthropic"})
    script = (
        "import sys, eps_dagster.cli.app, eps_dagster.definitions as d; d.defs();"
        "print(*sorted({'torch', 'anthropic', 'transformers', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
