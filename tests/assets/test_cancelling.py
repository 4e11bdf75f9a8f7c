"""Cancelling a run or a backfill stops the spending."""

import math
import threading
import time
from unittest import mock

import dagster as dg
import pytest

from eps_dagster.core.build_status import awaited_nodes
from eps_dagster.definitions import workspace_definitions
from eps_dagster.inference import model_host
from eps_dagster.resources import cancelling
from eps_dagster.resources.bundle import Resources
from eps_dagster.resources.instance import open_instance
from eps_dagster.resources.launcher import RunLauncher
from tests.inference.test_judging import JUDGE, fair
from tests.support.daemon import planned_backfill
from tests.support.keeping import write_small
from tests.support.launching import update
from tests.support.processes import engine_log, wait_for
from tests.support.stand_in import StandIn

ROLLOUTS = 3 * 9 * 40  # in the grid
CANCELED = dg.DagsterRunStatus.CANCELED


@pytest.fixture
def instance(lab, monkeypatch):
    monkeypatch.setattr(model_host, "load", StandIn)
    monkeypatch.setattr("eps_dagster.resources.model._HOST", model_host.ModelHost())
    monkeypatch.setattr(cancelling, "POLL_S", 0.05)
    with open_instance(lab.store) as instance:
        yield instance


@pytest.fixture
def generated(lab, instance, monkeypatch):
    """Counts the rollouts of a slow grid, which is all that is left to generate."""
    write_small(lab, draws={"grid": 40})
    lab.build(until="anchor_gate")
    monkeypatch.setenv("STAND_IN_LOG", str(lab.root / "engine.txt"))
    monkeypatch.setenv("STAND_IN_DELAY", "0.05")
    return lambda: len(engine_log(lab.root / "engine.txt"))


def when(condition, action):
    thread = threading.Thread(target=lambda: wait_for(condition, "the run") and action())
    thread.start()
    return thread


def run_of(instance, job):
    return instance.get_runs(dg.RunsFilter(job_name=job), limit=1)[0]


def terminate(instance, run):
    (launcher := RunLauncher()).register_instance(instance)
    assert launcher.terminate(run.run_id)


def assert_stopped(generated):
    so_far = generated()
    time.sleep(0.3)
    assert so_far == generated() < ROLLOUTS / 2


@pytest.mark.parametrize("job", ["tone_grid", "update_tone"])
def test_terminating_either_run_of_a_job_cancels_both(lab, instance, generated, job, monkeypatch):
    mark, has_ended = instance.report_run_canceling, threading.Event()
    # The launcher may be so slow that the runs end before its next step.
    monkeypatch.setattr(
        instance, "report_run_canceling", lambda run: (mark(run), has_ended.wait(60))
    )
    launcher = when(lambda: generated() > 5, lambda: terminate(instance, run_of(instance, job)))
    assert not update(lab).success
    has_ended.set()
    launcher.join()
    assert_stopped(generated)
    assert {run_of(instance, each).status for each in ("tone_grid", "update_tone")} == {CANCELED}
    assert instance.get_runs(limit=1)[0].job_name == "tone_grid"


def test_a_forced_cancel_stops_the_command_line(lab, instance, generated):
    when(
        lambda: generated() > 5, lambda: instance.report_run_canceled(run_of(instance, "tone_grid"))
    )
    assert lab.eps("run", "tone").status == 130
    assert_stopped(generated)
    assert run_of(instance, "tone_grid").status == CANCELED


def in_a_backfill(lab, instance, asset, until):
    """Execute the backfill's first run, and cancel the backfill by force when `until` holds."""
    definitions, key = workspace_definitions(lab.workspace), dg.AssetKey(["tone", asset])
    backfill = planned_backfill(definitions.resolve_asset_graph(), instance, key)
    instance.add_backfill(backfill)
    when(
        until,
        lambda: instance.update_backfill(backfill.with_status(type(backfill.status).CANCELED)),
    )
    keys = lab.study().steps[asset].partitions()
    tags = {
        "dagster/backfill": backfill.backfill_id,
        "dagster/asset_partition_range_start": keys[0],
        "dagster/asset_partition_range_end": keys[-1],
    }
    job = definitions.resolve_implicit_global_asset_job_def().get_subset(asset_selection={key})
    result = job.execute_in_process(instance=instance, tags=tags, raise_on_error=False)
    assert instance.get_run_by_id(result.run_id).status == CANCELED


def test_a_cancelled_backfill_stops_its_run_despite_a_second_signal(
    lab, instance, generated, monkeypatch
):
    interrupted = mock.Mock(side_effect=[dg.DagsterExecutionInterruptedError, True, True])
    monkeypatch.setattr("eps_dagster.assets.orchestration.runs.is_cancelled", interrupted)
    in_a_backfill(lab, instance, "grid", lambda: generated() > 5)
    assert_stopped(generated)


def test_cancelling_withdraws_the_batches_and_the_sensor_hands_in_no_more(lab, instance, server):
    server.respond, server.batch_s = fair, math.inf
    write_small(lab, judge=JUDGE, samples={"judge_pilot": 51})
    lab.build(until="grid")
    in_a_backfill(lab, instance, "judge_scores", lambda: awaited_nodes(lab.study(), lab.store))
    judges = Resources.on(lab.store).judges(lab.study())
    assert judges.ended_batches(lab.study().paid_judges[0]) == judges.pending_batches() != []
    assert awaited_nodes(lab.study(), lab.store) == set()
