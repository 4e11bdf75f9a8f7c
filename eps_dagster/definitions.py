"""A workspace's study files as Dagster definitions. `workspace.yaml` and `eps ui` load this."""

import os
import re

import dagster as dg

from eps_dagster.assets.orchestration.factory import study_assets
from eps_dagster.assets.orchestration.jobs import failing_job, update_job
from eps_dagster.core.freshness import FreshnessCache
from eps_dagster.core.study import Study
from eps_dagster.core.workspace import Workspace, dagster_name
from eps_dagster.dashboard.addresses import Address, dashboards_url
from eps_dagster.errors import EpsError
from eps_dagster.resources.bundle import Resources
from eps_dagster.resources.cluster import USE_CLUSTER
from eps_dagster.resources.launcher import RunLauncher
from eps_dagster.sensors.batches import batch_sensor
from eps_dagster.sensors.freshness import freshness_sensor
from eps_dagster.sensors.orphans import orphans

# Each workspace's `dagster.yaml` names the launcher, so it is offered where it will never move.
__all__ = ["RunLauncher", "defs"]
BROKEN = "broken_study_files"


def study_definitions(study: Study, workspace: Workspace) -> dg.Definitions:
    dashboards = dashboards_url(workspace.store)

    def with_link(spec: dg.AssetSpec) -> dg.AssetSpec:
        page = Address.of(study.name, "asset", {"name": spec.key.path[-1]})
        return spec.merge_attributes(
            metadata={"dashboard": dg.MetadataValue.url(dashboards + page.path)}
        )

    job = update_job(study)
    sensors = [freshness_sensor(study, FreshnessCache(workspace))]
    if study.provider_judges:
        sensors.append(batch_sensor(study, job))
    assets = dg.map_asset_specs(with_link, study_assets(study))
    return dg.Definitions(assets=assets, jobs=[job], sensors=sensors)


def _broken(key: str, message: str) -> dg.AssetSpec:
    """A study that cannot be read shows as its error, and leaves the others usable."""
    # The message may quote the file. Indented, it is a block of code, in which nothing is markup.
    quoted = "\n".join(f"    {line}" for line in message.splitlines())
    return dg.AssetSpec(
        [BROKEN, key],
        group_name=BROKEN,
        description=f"This study cannot be read. Mend it, then reload the definitions.\n\n{quoted}",
        metadata={"error": message},
    )


def workspace_definitions(workspace: Workspace) -> dg.Definitions:
    store, each, errors = workspace.store, {}, {}
    for name in workspace.in_use():
        try:
            each[dagster_name(name)] = study_definitions(workspace.find(name), workspace)
        except Exception as error:  # whatever the fault, one file must not hide the others
            errors[name] = str(error) if isinstance(error, EpsError) else repr(error)
    broken: dict[str, str] = {}
    for name, message in errors.items():
        key = re.sub(r"\W", "_", name, flags=re.ASCII)
        while key in broken or key in each:
            key += "_"
        broken[key] = message
    shared = dg.Definitions(
        assets=[_broken(key, message) for key, message in broken.items()],
        jobs=[failing_job(key, message) for key, message in broken.items()],
        resources=Resources.on(store, cluster=USE_CLUSTER in os.environ).by_key(),
        sensors=[orphans],
        executor=dg.in_process_executor,
    )
    return dg.Definitions.merge(shared, *each.values())


@dg.definitions
def defs() -> dg.Definitions:
    return workspace_definitions(Workspace.current())
