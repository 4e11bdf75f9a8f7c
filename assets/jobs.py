"""One job for each study, which does what `eps run` does. An asset job could not: it refuses
assets that are partitioned in different ways."""

import dagster as dg

from assets.driver import Driver, Goal
from assets.factory import DEVICE_POOL, as_failure
from assets.observer import LoggingObserver
from eps_dagster.pipeline.study import Study
from eps_dagster.pipeline.survey import awaited_nodes
from eps_dagster.workspace import dagster_name
from resources.bundle import RESOURCE_KEYS, Resources
from resources.orphans import own_run


class UpdateConfig(dg.Config):
    collect_only: bool = False
    """Take in the judge's finished batches and redo the analysis, but start no new spending."""


def update_job(study: Study) -> dg.JobDefinition:
    name = f"update_{dagster_name(study.name)}"

    @dg.op(name=f"{name}_op", required_resource_keys=RESOURCE_KEYS, pool=DEVICE_POOL)
    def update(context: dg.OpExecutionContext, config: UpdateConfig) -> None:
        resources = Resources.of(context)
        own_run(context.instance, resources.store.open(), context.run)
        goal = Goal(wait=False)  # the sensor takes over, so that no run idles for a day
        if config.collect_only:
            asked = awaited_nodes(study, resources.store.open())
            goal = Goal(
                wait=False, may_build=lambda n: n in asked or not study.steps[n.asset].spends
            )
        with as_failure():
            driver = Driver(study, resources, context.instance, LoggingObserver(context.log))
            is_finished = driver.run(goal)
        if is_finished:
            context.log.info("The study is up to date.")
        elif awaited_nodes(study, resources.store.open()):
            context.log.info("Partitions are waiting for the judge's batches.")
        else:
            context.log.warning(
                "The study is not finished. What is left generates or judges, which the sensor "
                f"never starts. Launch {name}, or use `eps run {study.name}`."
            )

    # A description is Markdown, so the user's own goes into metadata, which is plain text.
    about = {"study": study.description} if study.description else None

    @dg.job(name=name, description=f"Bring `{study.name}` up to date.", metadata=about)
    def job() -> None:
        update()

    return job
