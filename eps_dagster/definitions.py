"""A workspace's study files as Dagster definitions. `workspace.yaml` and `eps ui` load this."""

import os
import re

import dagster as dg

from assets.factory import study_assets
from assets.jobs import update_job
from eps_dagster.dashboard.addresses import Address, dashboards_url
from eps_dagster.errors import EpsError
from eps_dagster.pipeline.study import PILOT_SUFFIX, Study
from eps_dagster.workspace import Workspace
from resources.bundle import Resources
from resources.cluster import USE_CLUSTER
from sensors.batches import batch_sensor
from sensors.orphans import orphans

BROKEN = "broken_study_files"


def study_definitions(study: Study, dashboards: str) -> dg.Definitions:
    def with_link(spec: dg.AssetSpec) -> dg.AssetSpec:
        page = Address.of(study.name, "asset", {"name": spec.key.path[-1]})
        return spec.merge_attributes(
            metadata={"dashboard": dg.MetadataValue.url(dashboards + page.path)}
        )

    job = update_job(study)
    sensors = [batch_sensor(study, job)] if study.provider_judges else []
    assets = dg.map_asset_specs(with_link, study_assets(study))
    return dg.Definitions(assets=assets, jobs=[job], sensors=sensors)


def _broken(key: str, error: Exception) -> dg.AssetSpec:
    """A study that cannot be read shows as its error, and leaves the others usable."""
    message = str(error) if isinstance(error, EpsError) else repr(error)
    # The message may quote the file. Indented, it is a block of code, in which nothing is markup.
    quoted = "\n".join(f"    {line}" for line in message.splitlines())
    return dg.AssetSpec(
        [BROKEN, key],
        group_name=BROKEN,
        description=f"This study cannot be read. Mend it, then reload the definitions.\n\n{quoted}",
        metadata={"error": message},
    )


def workspace_definitions(workspace: Workspace) -> dg.Definitions:
    store, known = workspace.store, list(workspace.known())
    pilots = [name + PILOT_SUFFIX for name in known if name + PILOT_SUFFIX in store.studies()]
    each, broken = [], {}
    for name in (*known, *pilots):
        try:
            each.append(study_definitions(workspace.find(name), dashboards_url(store)))
        except Exception as error:  # whatever the fault, one file must not hide the others
            key = re.sub(r"\W", "_", name, flags=re.ASCII)
            while key in broken:
                key += "_"
            broken[key] = _broken(key, error)
    shared = dg.Definitions(
        assets=broken.values(),
        resources=Resources.on(store, cluster=USE_CLUSTER in os.environ).by_key(),
        sensors=[orphans],
        executor=dg.in_process_executor,
    )
    return dg.Definitions.merge(shared, *each)


@dg.definitions
def defs() -> dg.Definitions:
    return workspace_definitions(Workspace.current())
