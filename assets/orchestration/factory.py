"""Turn a study's steps into assets. Every kind of study goes through here."""

import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial

import dagster as dg
from pydantic import Field

from eps_dagster.assets.orchestration.checks import (
    check_specs,
    checks_alone,
    streamed_checks,
    verdict_checks,
)
from eps_dagster.assets.orchestration.edges import Edges
from eps_dagster.assets.orchestration.events import Reporter, main_table
from eps_dagster.assets.orchestration.keys import asset_key, partition_key
from eps_dagster.assets.orchestration.observer import LoggingObserver, Observer
from eps_dagster.assets.orchestration.runs import managed_run, wait_for_a_batch
from eps_dagster.core import Step, Study, dagster_name
from eps_dagster.core.lineage import sql_lineage
from eps_dagster.core.sql_step import SqlStep
from eps_dagster.execution.ahead import Ahead
from eps_dagster.execution.materialise import Commit, materialise
from eps_dagster.resources.bundle import RESOURCE_KEYS, Resources
from eps_dagster.resources.cancelling import BACKFILL_TAG

DEVICE_POOL = "model"


class BuildConfig(dg.Config):
    force: bool = Field(
        default=False, description="Compute these partitions afresh, even if they are up to date."
    )


def study_assets(
    study: Study, observer: Observer | None = None, ahead: Ahead | None = None
) -> list[dg.AssetsDefinition]:
    edges = Edges(study)
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # partitioned checks
        return [_asset(study, step, edges, observer, ahead) for step in study.steps.values()]


def _asset(
    study: Study, step: Step, edges: Edges, observer: Observer | None, ahead: Ahead | None
) -> dg.AssetsDefinition:
    key = asset_key(study, step.name)
    partitions = (
        dg.StaticPartitionsDefinition(list(step.partitions())) if step.is_partitioned else None
    )
    spec = dg.AssetSpec(
        key,
        description=step.description,
        deps=edges.dependencies(step),
        group_name=dagster_name(study.name),
        kinds=set(step.icons),
        code_version=str(step.version),
        metadata=_columns(study, step),
        partitions_def=partitions,
        skippable=True,
    )

    @dg.multi_asset(
        name="__".join(key.path),
        specs=[spec],
        check_specs=check_specs(step, key, partitions),
        can_subset=True,
        required_resource_keys=RESOURCE_KEYS,
        backfill_policy=edges.backfill_policy(step),
        pool=DEVICE_POOL if step.uses_device else None,
    )
    def build(context: dg.AssetExecutionContext, config: BuildConfig) -> Iterator[object]:
        instance, store = context.instance, Resources.of(context).store.open()
        keys = _launched_partitions(context, step)
        selected = {check.name for check in context.selected_asset_check_keys}
        if key not in context.selected_asset_keys:
            with managed_run(context, study, spends=False):
                yield from checks_alone(study, step, keys, selected, instance, store)
            return

        listener = observer or LoggingObserver(context.log)
        reporter = Reporter(study, step, edges, instance, store)
        is_output = context.has_partition_key or not partitions
        commits = _commits(context, study, step, keys, listener, ahead, force=config.force)
        with managed_run(context, study, spends=step.spends), closing(commits):
            for commit in commits:
                yield reporter.result(commit) if is_output else reporter.streamed(commit)
                partition = partition_key(step, commit.manifest.partition)
                checks = verdict_checks(key, commit.manifest.verdicts, selected)
                yield from checks if is_output else streamed_checks(checks, partition, instance)
                listener.committed(commit)

    return build


def _launched_partitions(context: dg.AssetExecutionContext, step: Step) -> Sequence[str]:
    """A check can be launched with no partition, which means all."""
    if step.is_partitioned and context.has_partition_key:
        return [context.partition_key]
    if step.is_partitioned and context.has_partition_key_range:
        return context.partition_keys
    return step.partitions()


def _commits(
    context: dg.AssetExecutionContext,
    study: Study,
    step: Step,
    keys: Sequence[str],
    listener: Observer,
    ahead: Ahead | None,
    *,
    force: bool,
) -> Generator[Commit, None, None]:
    """A run that others wait for stays open until the judge's batches end. Any other leaves its
    batches to the sensor, or to the driver that launched it."""
    resources, run = Resources.of(context), context.run
    pool = partial(resources.model.pool, study, step, context.instance, run.run_id)
    must_finish = BACKFILL_TAG in run.tags or len(run.asset_selection or ()) > 1
    left = list(keys)
    while True:
        services = resources.services(study, listener, force=force, run_id=run.run_id)
        if step.uses_device:
            services.pin_dtypes(on_cluster=resources.model.cluster)
        with closing(materialise(study, step, left[:], services, pool, ahead)) as commits:
            for commit in commits:
                left.remove(commit.manifest.partition)
                yield commit
        if not (left and must_finish):
            return
        wait_for_a_batch(study, services.judges, listener)


def _columns(study: Study, step: Step) -> dict[str, object]:
    if (table := main_table(step)) is None:
        return {}
    columns = [
        dg.TableColumn(
            field.name, str(field.type), (field.metadata or {}).get(b"doc", b"").decode()
        )
        for field in step.tables[table]
    ]
    shown: dict[str, object] = {"dagster/column_schema": dg.TableSchema(columns)}
    if isinstance(step, SqlStep) and (traced := sql_lineage(step.name)):
        shown["dagster/column_lineage"] = dg.TableColumnLineage(
            {
                name: list({dg.TableColumnDep(asset_key(study, s.asset), s.column) for s in stored})
                for name, stored in traced.items()
            }
        )
        # The open-source UI does not draw that entry.
        lines = [
            f"- **{n}**: {', '.join(f'`{s}`' for s in each)}" for n, each in traced.items() if each
        ]
        shown["columns_from"] = dg.MetadataValue.md("\n".join(lines))
    return shown
