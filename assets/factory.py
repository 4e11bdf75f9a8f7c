"""Turn a study's steps into assets. Every kind of study goes through here."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

import dagster as dg

from assets.events import Reporter, main_table
from assets.keys import asset_key
from assets.observer import LoggingObserver, Observer
from eps_dagster.errors import EpsError
from eps_dagster.lineage import sql_lineage
from eps_dagster.pipeline.materialise import materialise
from eps_dagster.pipeline.sql_step import SqlStep
from eps_dagster.pipeline.step import WHOLE, Step
from eps_dagster.pipeline.study import Study
from eps_dagster.workspace import dagster_name
from resources.bundle import RESOURCE_KEYS, Resources
from resources.orphans import own_run

DEVICE_POOL = "model"
# A backfill puts neighbours with equal partitions and policy in one run, and then skips the later
# one, because these assets stream events and have no output. So each gets a limit of its own.
_RUN_LIMIT = 100_000


class BuildConfig(dg.Config):
    force: bool = False
    """Compute these partitions afresh, even if they are up to date."""


@contextmanager
def as_failure() -> Iterator[None]:
    """Show an error that a user can act on as its message, and keep it as the cause."""
    try:
        yield
    except EpsError as error:
        raise dg.Failure(str(error), allow_retries=False) from error


def study_assets(study: Study, observer: Observer | None = None) -> list[dg.AssetsDefinition]:
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # partitioned checks
        return [_asset(study, step, observer) for step in study.steps.values()]


def _asset(study: Study, step: Step, observer: Observer | None) -> dg.AssetsDefinition:
    key, partitions = asset_key(study, step.name), _partitions(step)
    spec = dg.AssetSpec(
        key,
        description=step.description,
        deps=_dependencies(study, step),
        group_name=dagster_name(study.name),
        kinds=set(step.kinds),
        code_version=str(step.version),
        metadata=_columns(study, step),
        partitions_def=partitions,
        skippable=True,
    )
    checks = [
        dg.AssetCheckSpec(
            gate.name, asset=key, description=gate.description, partitions_def=partitions
        )
        for gate in step.gates()
    ]
    limit = _RUN_LIMIT + list(study.steps).index(step.name)

    @dg.multi_asset(
        name="__".join(key.path),
        specs=[spec],
        check_specs=checks,
        can_subset=True,
        required_resource_keys=RESOURCE_KEYS,
        backfill_policy=dg.BackfillPolicy.multi_run(limit) if partitions else None,
        pool=DEVICE_POOL if step.uses_device else None,
    )
    def build(context: dg.AssetExecutionContext, config: BuildConfig) -> Iterator[object]:
        listener = observer or LoggingObserver(context.log)
        keys = context.partition_keys if partitions else [WHOLE]
        resources, run_id = Resources.of(context), context.run.run_id
        services = resources.services(study, listener, force=config.force, run_id=run_id)
        own_run(context.instance, services.store, context.run)
        crew = partial(resources.model.crew, study, step, context.instance, run_id)
        reporter = Reporter(study, step, context.instance, services.store)
        with as_failure(), closing(materialise(study, step, keys, services, crew)) as commits:
            for commit in commits:
                yield from reporter.events(commit)
                listener.committed(commit)

    return build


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


def _partitions(step: Step) -> dg.StaticPartitionsDefinition | None:
    return dg.StaticPartitionsDefinition(list(step.partitions())) if step.is_partitioned else None


def _dependencies(study: Study, step: Step) -> list[dg.AssetDep]:
    edges: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for partition in step.partitions():
        for read in step.reads(partition):
            for upstream in read.partitions:
                edges[read.asset][upstream].add(partition)

    def mapping(asset: str) -> dg.PartitionMapping | None:
        if not (step.is_partitioned and study.steps[asset].is_partitioned):
            return None
        if asset in step.reads_any_of:
            return dg.AllPartitionMapping()  # the exact edges are in the manifests
        return dg.StaticPartitionMapping({key: sorted(keys) for key, keys in edges[asset].items()})

    own = [dg.AssetDep(asset_key(study, name), partition_mapping=mapping(name)) for name in edges]
    return [*own, *(dg.AssetDep([dagster_name(peer), name]) for peer, name in step.peer_assets)]
