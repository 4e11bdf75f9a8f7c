"""What Dagster's buttons launch, executed in this process."""

import dagster as dg

from eps_dagster.definitions import workspace_definitions
from eps_dagster.resources.instance import open_instance


def _execute(lab, job, **options):
    with open_instance(lab.store) as instance:
        return job.execute_in_process(instance=instance, raise_on_error=False, **options)


def _subset(lab, **selection):
    job = workspace_definitions(lab.workspace).resolve_implicit_global_asset_job_def()
    return job.get_subset(**selection)


def launch(lab, assets, partition=None):
    """Materialize, on an asset or a list of them."""
    keys = {
        dg.AssetKey(["tone", each]) for each in ([assets] if isinstance(assets, str) else assets)
    }
    return _execute(lab, _subset(lab, asset_selection=keys), partition_key=partition)


def execute_check(lab, asset, check, partition=None):
    key = dg.AssetCheckKey(dg.AssetKey(["tone", asset]), check)
    job = _subset(lab, asset_selection=set(), asset_check_selection={key})
    return _execute(lab, job, tags={"dagster/partition": partition} if partition else {})


def update(lab, **config):
    job = workspace_definitions(lab.workspace).resolve_job_def("update_tone")
    return _execute(lab, job, run_config={"ops": {"update_tone_op": {"config": config}}})


def failure(result):
    (event,) = result.get_step_failure_events()
    return event.step_failure_data.error.message
