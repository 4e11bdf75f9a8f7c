"""Run a study with a paid judge through the real SDK and a loopback server."""

import json
import math
import shutil
import threading

import dagster as dg
import pytest

from eps_dagster.definitions import workspace_definitions
from eps_dagster.errors import Halted, InputError
from eps_dagster.resources.instance import open_instance
from tests.support.anthropic_server import EXPIRED, KEY, REFUSAL, Reply, checksum_score
from tests.support.studies import CARRIERS, bank_rows, save_model

JUDGE = {"kind": "anthropic", "transport": "batch", "poll_interval_s": 0.05, "max_retries": 0}
SYNC = JUDGE | {"transport": "sync"}


def fair(ask):
    return checksum_score(ask.question + ask.response) if " reply" in ask.question else 95


def in_batches(outcome, one_in):
    """Spoil some of the items that come in a batch."""

    def respond(ask):
        is_hit = ask.transport == "batch" and checksum_score(ask.response) % one_in == 0
        return outcome if is_hit else fair(ask)

    return respond


def count(lab, table, where="true"):
    return lab.sql(f"select count(*) from {table} where {where}")[0][0]


def build_through_batches(lab, until="judge_scores"):
    """Without the driver, each build hands in batches and collects those of the one before."""
    for _ in range(3):
        lab.build(until=until)


@pytest.fixture(autouse=True)
def fair_server(server):
    server.respond = fair


@pytest.mark.slow
def test_a_run_polls_until_its_batches_end_and_buys_each_item_once(lab, server):
    server.batch_s = 3
    lab.write(judge=JUDGE, samples={"judge_pilot": 51})
    outcome = lab.eps("run", "tone", "--asset", "f_cells")
    assert outcome.status == 0, outcome.err
    assert max(server.bought.values()) == 1
    assert len(server.batches) == 2  # one for the anchors, and one across the grid's six shards
    assert count(lab, "judge_scores", "score is null and missing_reason <> 'empty'") == 0

    manifests = lab.store.all_current("tone")
    recorded = {m.partition: m.details["cost_usd"] for m in manifests if m.asset == "judge_scores"}
    assert len(recorded) == 6 and min(recorded.values()) > 0
    assert "of $50.00 spent; 0 batches pending" in lab.eps("status", "tone").out
    stored = (path.read_bytes() for path in lab.store.root.rglob("*") if path.is_file())
    assert not any(KEY.encode() in data for data in stored)


@pytest.mark.slow
def test_gpu_only_leaves_batches_that_a_copy_finishes_without_weights(lab, server, monkeypatch):
    server.batch_s = math.inf
    save_model(lab.root / "studies" / "weights")
    lab.write(judge=JUDGE, model={"id": "weights"})
    outcome = lab.eps("run", "tone", "--gpu-only")
    assert outcome.status == 0, outcome.err
    assert (count(lab, "rollouts"), count(lab, "f_cells")) == (90, 0)
    assert "waiting for the judge's batch" in lab.eps("status", "tone").out

    laptop = lab.root.with_name("laptop" + lab.root.name)
    shutil.rmtree(lab.root / "studies" / "weights")
    shutil.copytree(lab.root, laptop)
    shutil.rmtree(lab.store.root)
    monkeypatch.chdir(laptop)
    batches = len(server.batches)
    threading.Timer(1, server.end_batches).start()
    outcome = lab.eps("run", "tone", "--asset", "stats")
    assert outcome.status == 0, outcome.err
    assert "generated" not in outcome.err
    assert (len(server.batches), max(server.bought.values())) == (batches, 1)


@pytest.mark.slow
def test_the_sensor_collects_ended_batches_and_carries_the_study_on(lab, server):
    server.batch_s = math.inf
    lab.write(judge=JUDGE)
    lab.build(until="judge_scores")
    definitions = workspace_definitions(lab.workspace)
    sensor = definitions.resolve_sensor_def("batches_tone")
    with open_instance(lab.store) as instance:

        def tick():
            context = dg.build_sensor_context(
                instance, resources=definitions.resources, definitions=definitions
            )
            return sensor.evaluate_tick(context)

        assert "still being processed" in tick().skip_message
        server.end_batches()
        (request,) = tick().run_requests
        job = definitions.resolve_job_def("update_tone")
        assert job.execute_in_process(request.run_config, instance).success
        assert "No partition is waiting" in tick().skip_message
    assert count(lab, "units") == 2


def test_changing_one_rubric_judges_only_that_rubric_again(lab, server):
    lab.write(judge=SYNC)
    lab.build(until="judge_scores")
    asked = []
    server.respond = lambda ask: asked.append(ask.question) or fair(ask)
    rows = [r | {"descriptor": "a feline reply"} if r["value"] == "cat" else r for r in bank_rows()]
    lab.write(rows=rows, judge=SYNC)
    lab.build(until="judge_scores")
    assert asked and all("feline" in question for question in asked)


def test_a_retired_model_is_refused_before_any_generation(lab):
    lab.write(judge=JUDGE | {"model": "claude-sonnet-4-5-20250929"})
    with pytest.raises(InputError, match=r"is retired.*claude-sonnet-4-6"):
        lab.build()
    assert {manifest.asset for manifest in lab.store.all_current("tone")} == {"bank"}


def test_a_budget_that_cannot_cover_the_study_halts_before_generation(lab, server):
    lab.write(judge=JUDGE | {"budget_usd": 0.01})
    assert "above judge.budget_usd" in lab.eps("plan", "tone").err
    with pytest.raises(Halted, match=r"Raise judge\.budget_usd"):
        lab.build()
    assert (count(lab, "rollouts"), server.bought.total()) == (0, 0)


@pytest.mark.parametrize(
    ("reply", "message"),
    [(Reply("I think that", "max_tokens"), "were cut off"), (Reply("No idea."), "gave no score")],
)
def test_the_pilot_gate_halts_on_replies_that_cannot_be_read(lab, server, reply, message):
    server.respond = lambda ask: fair(ask) if checksum_score(ask.response) % 10 else reply
    lab.write(judge=JUDGE)
    with pytest.raises(Halted, match=f"pilot gate failed .*{message}"):
        lab.build()
    assert count(lab, "rollouts", "stage = 'grid'") == 0


def test_the_completeness_gate_halts_and_a_later_run_asks_for_what_was_lost(lab, server):
    server.respond = in_batches(EXPIRED, one_in=3)
    lab.write(judge=JUDGE | {"max_attempts": 1})
    with pytest.raises(Halted, match=r"completeness gate failed .* expired"):
        build_through_batches(lab)
    assert sum(m.details.get("transport_losses", 0) for m in lab.store.all_current("tone")) > 0

    server.respond = fair
    assert lab.eps("run", "tone", "--asset", "judge_scores").status == 0
    assert count(lab, "judge_scores", "missing_reason = 'expired'") == 0


@pytest.mark.parametrize("shift", [0, 40])
def test_refused_items_are_asked_again_only_if_the_transports_agree(lab, server, shift):
    refusing = in_batches(REFUSAL, one_in=7)
    lab.write(judge=JUDGE, gates={"completeness": {"on_fail": "warn"}})
    lab.build(until="anchor_gate")
    server.respond = lambda ask: (
        max(fair(ask) - shift, 0) if ask.transport == "sync" else refusing(ask)
    )
    build_through_batches(lab)
    assert bool(count(lab, "judge_scores", "missing_reason = 'refused_in_batch'")) == bool(shift)
    assert bool(count(lab, "gates", "gate = 'transport_parity' and not passed")) == bool(shift)


def test_a_cell_may_keep_the_rules_judge_and_plan_shows_the_saving(lab):
    def estimate(**settings):
        lab.write(judge=SYNC, **settings)
        return json.loads(lab.eps("plan", "tone", "--json").out)["estimate"]

    paid, mixed = estimate(), estimate(cells={"pet": {"judge": {"kind": "rules"}}})
    assert paid["usd_saved_by_rules"] == paid["usd"] == pytest.approx(2 * mixed["usd"])
    lab.build(until="judge_scores")
    judges = lab.sql("select distinct cell, judge from judge_scores order by cell")
    assert judges == [("pet", "rules"), ("voice", "anthropic:claude-sonnet-4-6")]


@pytest.mark.slow
def test_a_pilot_is_reused_and_its_projection_limits_the_full_run(lab, server):
    rows = bank_rows(CARRIERS | {"sun": "Sunny?"})
    lab.write(rows=rows, judge=SYNC, draws={"anchors": 3})
    outcome = lab.eps("run", "tone", "--pilot")
    assert "The pilot projects, for the whole study" in outcome.out, outcome.err
    assert count(lab, "rollouts", "study = 'tone-pilot'") == 12 * 2 + 12 * 3
    projection = lab.store.read_note("tone", "projection")

    def projected(share):
        cheaper = projection | {"judge_usd": projection["judge_usd"] * share}
        lab.store.write_note("tone", "projection", cheaper)
        return lab.eps("run", "tone", "--asset", "judge_scores")

    stopped = projected(1 / 5)
    assert (stopped.status, "times" in stopped.err, "fence.stop_at" in stopped.err) == (
        3,
        True,
        True,
    )
    warned = projected(1 / 2.6)
    assert (warned.status, "judge_usd is at 2." in warned.err) == (0, True), warned.err

    details = [m.details for m in lab.store.all_current("tone") if "generated" in m.details]
    assert sum(each["reused"] for each in details) >= 12 * 2 + 12 * 3
    assert max(server.bought.values()) == 1
    lab.store.write_note("tone", "projection", projection)
    lab.build(until="anchor_scores")
    spent = sum(m.details["cost_usd"] for m in lab.store.all_current("tone", "*_scores"))
    assert projection["judge_usd"] == pytest.approx(spent, rel=0.2)
