"""A workspace's study files as Dagster definitions. `workspace.yaml` and `eps ui` load this."""

import re

import dagster as dg

from assets.factory import study_assets
from assets.jobs import update_job
from eps_dagster.errors import InputError
from eps_dagster.pipeline.study import PILOT_SUFFIX, Study
from eps_dagster.workspace import Workspace
from resources.bundle import Resources
from sensors.batches import batch_sensor


def study_definitions(study: Study) -> dg.Definitions:
    job = update_job(study)
    sensors = [batch_sensor(study, job)] if study.provider_judges else []
    return dg.Definitions(assets=study_assets(study), jobs=[job], sensors=sensors)


def _broken(name: str, error: InputError) -> dg.Definitions:
    """A study that cannot be read shows as its error, and leaves the others usable."""
    spec = dg.AssetSpec(
        ["broken_study_files", re.sub(r"\W", "_", name, flags=re.ASCII)],
        group_name="broken_study_files",
        description="This study cannot be read. Mend it, then reload the definitions.",
        metadata={"error": str(error)},
    )
    return dg.Definitions(assets=[spec])


def workspace_definitions(workspace: Workspace) -> dg.Definitions:
    store, known = workspace.store, list(workspace.known())
    pilots = [name + PILOT_SUFFIX for name in known if name + PILOT_SUFFIX in store.studies()]
    shared = dg.Definitions(resources=Resources.on(store).by_key(), executor=dg.in_process_executor)
    each = []
    for name in (*known, *pilots):
        try:
            each.append(study_definitions(workspace.find(name)))
        except InputError as error:
            each.append(_broken(name, error))
    return dg.Definitions.merge(shared, *each)


@dg.definitions
def defs() -> dg.Definitions:
    return workspace_definitions(Workspace.current())
