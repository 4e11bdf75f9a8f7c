"""Which unfinished runs are taken for dead."""

import uuid

import dagster as dg
import pytest
from dagster._core.test_utils import create_run_for_test

from eps_dagster.resources import orphans
from eps_dagster.resources.bundle import Resources
from eps_dagster.resources.instance import open_instance
from eps_dagster.sensors.orphans import orphans as sensor


@pytest.mark.parametrize(("waited", "dead"), [(False, {"killed"}), (True, {"killed", "lost"})])
def test_the_sensor_fails_only_runs_without_a_living_process(lab, monkeypatch, waited, dead):
    if waited:
        monkeypatch.setattr(orphans, "UNOWNED_FOR_S", -1)
    status, gone = dg.DagsterRunStatus, {orphans.OWNER_TAG: uuid.uuid4().hex}
    runs = {
        "living": (status.STARTED, orphans.owner_tag(lab.store)),
        "killed": (status.STARTED, gone),
        "done": (status.SUCCESS, gone),
        "lost": (status.STARTING, {}),
        "edited": (status.STARTED, {orphans.OWNER_TAG: "../../format.json"}),
    }
    with open_instance(lab.store) as instance:
        for name, (state, tags) in runs.items():
            create_run_for_test(instance, job_name=name, status=state, tags=tags)
        resources = Resources.on(lab.store).by_key()
        with dg.build_sensor_context(instance=instance, resources=resources) as context:
            sensor.evaluate_tick(context)
        assert {run.job_name for run in instance.get_runs() if run.is_failure} == dead | {"edited"}
