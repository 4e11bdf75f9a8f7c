"""`models` runs a study of any kind over several models. The example's kind is the cheapest."""

import json
from dataclasses import replace

import dagster as dg
import pytest

import eps_dagster as eps
from eps_dagster.core.registry import registry
from eps_dagster.definitions import workspace_definitions
from eps_dagster.errors import Halted, InputError
from eps_dagster.extend import Headline
from eps_dagster.inference import model_host, rollout_gates
from eps_dagster.inputs import models as model_inputs
from eps_dagster.reporting.side_by_side import side_by_side
from eps_dagster.resources.bundle import Resources
from eps_dagster.resources.instance import open_instance
from eps_dagster.resources.model import ModelResource
from tests.dashboard.crawling import served_faults
from tests.dashboard.visiting import Page
from tests.support.studies import save_model

SHARED = {"dtype": "float32"}
ROLLOUTS = 24  # of one model


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    steps = (500, 1000, 2000, 4000)
    return {f"step-{n}": str(save_model(folder / f"step-{n}", seed=n)) for n in steps}


@pytest.fixture
def loads(monkeypatch):
    """List the folders whose weights are loaded."""
    found, load = [], model_host.load
    ModelResource().release()
    monkeypatch.setattr(model_host, "load", lambda m: found.append(m.settings.name) or load(m))
    return found


@pytest.fixture
def undrawn(trait, monkeypatch):
    """Drawing is most of these studies' time."""
    monkeypatch.setattr("eps_dagster.reporting.figures.figure_files", lambda draw: {})


def generated(lab):
    """Count every rollout that the store ever generated, by the study that did."""
    counts = {}
    for m in lab.store.all_manifests():
        if m.study == m.origin.study and m.details.get("generated"):
            counts[m.study] = counts.get(m.study, 0) + m.details["generated"]
    return counts


def ok(outcome):
    assert outcome.status == 0, outcome.err
    return outcome


def estimates(lab, name="trait"):
    return lab.store.shard(lab.store.current(name, "model_estimates", "all")).rows("estimates")


@pytest.mark.slow
def test_three_checkpoints_run_from_one_file_and_a_fourth_generates_only_its_rows(
    lab, trait, checkpoints, loads, undrawn
):
    three = list(checkpoints)[:3]
    trait(model=SHARED, models=[checkpoints[label] for label in three])
    assert json.loads(lab.eps("plan", "trait", "--json").out)["estimate"]["rollouts"] == 72
    out = ok(lab.eps("run", "trait")).out
    assert loads == three and generated(lab) == {f"trait--{each}": ROLLOUTS for each in three}
    assert "Whether the models differ was not tested" in out and " runs from " in out

    trait(model=SHARED, models=checkpoints)
    assert lab.eps("status").out.splitlines() == [
        "trait is out of date: 2 of 2 partitions are not done (model_estimates: list of models, "
        "trait--step-4000 changed).",
        *(f"trait--{each} is up to date. These gates warn: cap_hit." for each in three),
        "trait--step-4000 has not been run.",
    ]
    results = eps.run_study("trait")
    assert generated(lab) == {f"trait--{each}": ROLLOUTS for each in checkpoints}
    assert loads == list(checkpoints) and results.out_of_date is None
    # Each estimate is its model's own share, in the file's order, which is not the alphabet's.
    rows = results.sql("""
        select model, mean, (select avg(regexp_matches(text, '^[a-z]')::int) from rollouts
            where study = member and cell = unit and trim(text) != '') as share
        from model_estimates where unit = 'calm' order by position""").to_pylist()
    assert [row["model"] for row in rows] == list(checkpoints)
    assert [row["mean"] for row in rows] == pytest.approx([row["share"] for row in rows])
    assert len({row["mean"] for row in rows}) > 1

    names = [f"trait--{label}" for label in three]
    compared = ok(lab.eps("compare", *names)).out
    for row in (each for each in estimates(lab) if each["member"] in names):
        assert f"{row['member']} {row['mean']:.2f} [" in " ".join(compared.split())
    assert "trait--step-4000" in ok(lab.eps("compare", "trait")).out

    # A threshold changes no estimate, and still puts each member, and so the table, out of date.
    trait(model=SHARED, models=checkpoints, gates={"cap_hit": {"on_fail": "halt"}})
    assert (
        results.out_of_date and "trait is out of date" in lab.eps("sql", "from model_estimates").err
    )
    with pytest.raises(eps.EpsError, match="needs trait--step-500, which is out of date"):
        lab.build("trait")
    trait(model=SHARED, models=[checkpoints[label] for label in three])
    assert "4000 is out of date: it is no longer among the `models` of" in lab.eps("status").out


@pytest.mark.slow
def test_a_model_that_halts_is_missing_with_its_reason_everywhere(
    lab, trait, checkpoints, loads, tmp_path_factory, monkeypatch
):
    first = checkpoints["step-500"]
    models = {"a": first, "v1.5": checkpoints["step-1000"], "a-again": {"id": first, "seed": 7}}
    trait(model=SHARED, models=models, gates={"cap_hit": {"on_fail": "halt"}})
    check = rollout_gates.few_cap_hits

    def fails_for_one(shard, job, limits):
        """It stands in for a model that runs into the cap."""
        return replace(check(shard, job, limits), passed=job.inputs[0][0].study != "trait--v1_5")

    answers = registry().kinds["system-prompts"].assets[1]
    monkeypatch.setitem(vars(answers.checks[0]), "function", fails_for_one)
    outcome = lab.eps("run", "trait")
    assert outcome.status == 3 and "eps status trait--v1_5" in outcome.err
    assert "v1.5 has no estimate: halted by the gate cap_hit" in outcome.out
    assert loads == ["step-500", "step-1000"]  # the two seeds ran together
    rows = estimates(lab)
    assert [(r["model"], r["mean"] is None, r["is_halted"]) for r in rows] == 2 * [
        ("a", False, False),
        ("v1.5", True, True),
        ("a-again", False, False),
    ]
    one, other = lab.sql("""select list(text order by rollout_id) from rollouts
        where study like '%--a%' group by study""")
    assert one != other
    assert "trait--v1_5 is halted by the gate cap_hit" in lab.eps("status", "trait").out
    assert "trait--v1_5 is left out" in ok(lab.eps("compare", "trait")).err
    assert "trait--a/trait_answers" in lab.eps("lineage", "trait/figures").out
    assert served_faults(lab.workspace, "trait") == []

    ok(lab.eps("report", "trait", "--out", "site"))
    linked = set(Page((lab.root / "site/index.html").read_text()).links("/index.html"))
    assert linked == {f"{row['member']}/index.html" for row in rows}
    assert all((lab.root / "site" / each).is_file() for each in linked)

    refused = lab.eps("publish", "trait", "--out", "out")
    assert refused.status == 2 and "trait--a, trait--v1_5, trait--a-again" in refused.err
    ok(lab.eps("publish", "trait--a-again", "--out", "out"))
    assert "step-1000" not in (lab.root / "out/study/trait.yaml").read_text()
    monkeypatch.chdir(tmp_path_factory.mktemp("reader"))
    ok(lab.eps("import", lab.root / "out"))
    assert lab.eps("status").out == "trait--a-again is up to date.\n"


@pytest.mark.slow
def test_turning_model_into_models_generates_nothing_again(
    lab, trait, checkpoints, undrawn, monkeypatch
):
    """It first ran in the CPU's dtype, and goes on where a GPU's would be chosen."""
    trait(model={"id": checkpoints["step-500"]})
    lab.build("trait")
    monkeypatch.setattr("eps_dagster.execution.services.launch_dtype", lambda *_, **__: "bfloat16")
    monkeypatch.setattr(model_inputs, "guessed_dtype", lambda device: "bfloat16")
    models = {"new": {"id": checkpoints["step-1000"], **SHARED}, "old": None}
    trait(model={"id": checkpoints["step-500"]}, models=models)
    ok(lab.eps("prune", "--yes"))

    definitions = workspace_definitions(lab.workspace)
    table = definitions.resolve_asset_graph().get(dg.AssetKey(["trait", "model_estimates"]))
    assert {key.to_user_string() for key in table.parent_keys} == {
        "trait__new/trait_json",
        "trait__old/trait_json",
    }
    with open_instance(lab.store) as instance:
        job = definitions.resolve_job_def("update_trait")
        assert job.execute_in_process(instance=instance).success
    assert generated(lab) == {"trait": ROLLOUTS, "trait--new": ROLLOUTS}
    assert {m.asset for m in lab.store.all_current("trait")} == {"model_estimates", "figures"}
    assert eps.open_study("trait").out_of_date is None


@pytest.mark.slow
def test_one_budget_and_one_cost_limit_cover_all_the_models(
    lab, trait, checkpoints, server, undrawn
):
    two = list(checkpoints.values())[:2]
    judge = {"kind": "anthropic", "transport": "sync", "max_retries": 0}
    trait(model=SHARED, models=two, judge=judge)
    assert "The pilot projects" in ok(lab.eps("run", "trait", "--pilot")).out
    assert len(estimates(lab, "trait-pilot")) == 4
    member = lab.study("trait--step-1000")
    services = Resources.on(lab.store).services(member, None, force=False, run_id="")
    whole = json.loads(lab.eps("plan", "trait", "--json").out)["pilot_projection"]["judge_usd"]
    own = lab.store.read_note(member.name, "projection")["judge_usd"]
    assert services.budget._projection.judge_usd == pytest.approx(whole) and whole > own > 0

    # The budget would cover either model's whole study, and does not cover both.
    pilots = services.judges.spent_usd()
    lab.build("trait--step-500", until="figures")
    budget = pilots + 1.2 * (services.judges.spent_usd() - pilots)
    trait(model=SHARED, models=two, judge=judge | {"budget_usd": budget})
    with pytest.raises(Halted, match=r"judge\.budget_usd"):
        lab.build(member.name)
    assert services.judges.spent_usd() <= budget
    trait(model=SHARED, models=two, judge=judge | {"budget_usd": 0.001})
    assert "for all the models together" in lab.eps("plan", "trait").err
    ok(lab.eps("verify"))


def test_the_findings_name_verdicts_that_differ_and_claim_no_difference(lab, trait, monkeypatch):
    trait(models={label: {"seed": seed} for seed, label in enumerate("abc")})
    same = Headline("pet", "F", 0.0, 0.0, 0.2, "null")
    found = {
        "a": [Headline("voice", "F", 0.9, 0.5, 1.0, "positive"), same],
        "b": [Headline("voice", "F", 0.1, 0.0, 0.6, "null"), same],
        "c": [Headline("voice", "F", None, note="too few pairs")],
    }
    rows = [row | {"is_halted": False} for row in side_by_side(found, "model")]
    monkeypatch.setattr(study := lab.study("trait"), "stats", lambda store: {"estimates": rows})
    findings = study.findings(lab.store)
    assert findings.found[:4] == [
        "The models that have a verdict share it for 1 of 2 units (1 null).",
        "For voice, it is positive in a; null in b.",
        "For voice, F runs from 0.10 [0.00, 0.60] in b to 0.90 [0.50, 1.00] in a.",
        "For pet, F is 0.00 [0.00, 0.20] in a and 0.00 [0.00, 0.20] in b.",
    ]
    missing, untested = findings.untested
    assert missing == "c has no estimate: too few pairs; not measured."
    assert untested.startswith("Whether the models differ was not tested.")


START = "kind: tracing\nname: t\npairs: pairs.csv\nmodels:\n"


@pytest.mark.parametrize(
    ("models", "line", "message"),
    [
        ("  []", 4, "expected a list of ids"),
        ("  a: x\n  a: y", 6, "`a` is given twice"),
        ("  a: x\n  b: {id: x, device: cpu}", 6, "b is the same as a"),
        ("  a-b: x\n  A_b: y", 6, "would name the same study as 'a-b'"),
        ("  - one/final\n  - two/final", 6, "Give each entry a label"),
        ("  - {id: x}", 5, "a list holds only ids"),
        ("  a: x\n  ../up: y", 6, "may have only letters"),
        ("  a: x\n  pilot: y", 6, "is for --pilot"),
        (f"  {'a' * 62}: x", 5, "longer than 64"),
        ("  a: [x]", 5, "expected a mapping"),
        ("  a: x\n  b:\n    id: y\n    revison: z", 8, "Did you mean `revision`"),
        ("  a: x\n  b: {adapter: y}", 6, "`model.id`: this setting is required"),
        ("  a: x\n  b:\n    id: x\n    seed: 1", 8, "which the kind `tracing` does not have"),
        ("  a: x\n  taken: y", 6, "clashes with 'T__taken'"),
        ("  a: x\nmodel:\n  dtype: half", 7, "`model.dtype`"),
    ],
    ids=range(15),
)
def test_a_bad_entry_is_refused_at_its_line(lab, models, line, message):
    (folder := lab.workspace.studies_folder).mkdir()
    (folder / "pairs.csv").write_text("clean,corrupt,target,foil\na,b,c,d\n")
    (folder / "other.yaml").write_text("name: T__taken")
    (folder / "t.yaml").write_text(START + models)
    with pytest.raises(InputError, match=f"t.yaml, line {line}: ") as refusal:
        lab.study("t")
    assert message in str(refusal.value)


def test_a_model_that_cannot_be_found_is_refused_before_any_has_run(lab, trait):
    trait(models={"here": None, "gone": "./gone"})
    outcome = lab.eps("run", "trait")
    assert outcome.status == 2 and "trait.yaml, line " in outcome.err and not generated(lab)


def test_members_may_be_compared_with_one_of_them(lab):
    lab.write(models={"a": {"seed": 1}, "b": {"seed": 2}}, compare_with=["tone--a"])
    members = lab.study().members
    assert [each.settings.compare_with for each in members.values()] == [(), ("tone--a",)]
    assert [each.sampling.seed for each in members.values()] == [1, 2]
