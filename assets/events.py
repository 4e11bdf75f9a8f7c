"""Report a committed partition to Dagster: its materialisation, then each of its checks."""

import base64
import json
from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)

from assets.keys import asset_key
from eps_dagster.pipeline.materialise import Commit
from eps_dagster.pipeline.step import Step
from eps_dagster.pipeline.study import Study
from eps_dagster.store.manifest import Manifest, Verdict
from eps_dagster.store.shard import Row
from eps_dagster.store.store import Store

DATA_VERSION_TAG = "dagster/data_version"
PREVIEW_ROWS, PREVIEW_CHARACTERS = 5, 200


def events_for(
    context: dg.AssetExecutionContext, study: Study, step: Step, commit: Commit, store: Store
) -> Iterator[dg.AssetMaterialization | dg.AssetCheckEvaluation]:
    """Streamed, not returned, so that each partition shows at once and outlives a later crash."""
    manifest, key = commit.manifest, asset_key(study, step.name)
    partition = manifest.partition if step.is_partitioned else None
    yield dg.AssetMaterialization(
        key,
        partition=partition,
        metadata={"outcome": commit.how, **_metadata(manifest, study, store)},
        tags={DATA_VERSION_TAG: manifest.content(tuple(manifest.files))},
    )
    if not manifest.verdicts:
        return
    # Without the materialisation that it judged, the UI shows a passed check as missing.
    this = dg.AssetRecordsFilter(key, asset_partitions=[partition] if partition else None)
    (record,) = context.instance.fetch_materializations(this, limit=1).records
    target = AssetCheckEvaluationTargetMaterializationData(
        storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
    )
    for verdict in manifest.verdicts:
        is_halting = verdict.severity == "halt"
        yield dg.AssetCheckEvaluation(
            asset_key=key,
            check_name=verdict.gate,
            passed=verdict.passed,
            severity=dg.AssetCheckSeverity.ERROR if is_halting else dg.AssetCheckSeverity.WARN,
            metadata=_check_metadata(verdict),
            target_materialization_data=target,
            partition=partition,
        )


def _metadata(manifest: Manifest, study: Study, store: Store) -> dict[str, Any]:
    shard = store.shard(manifest)
    shown: dict[str, Any] = {}
    if "figure.png" in manifest.files:
        image = base64.b64encode(shard.path("figure.png").read_bytes()).decode()
        shown["figure"] = dg.MetadataValue.md(f"![figure](data:image/png;base64,{image})")
    if "stats.json" in manifest.files:
        shown["stats"] = dg.MetadataValue.json(json.loads(shard.path("stats.json").read_bytes()))
    for name in list(study.steps[manifest.asset].tables)[:1]:  # an asset's first table is its main
        table = shard.table(name)
        columns = [dg.TableColumn(field.name, str(field.type)) for field in table.schema]
        shown["dagster/row_count"] = table.num_rows
        shown["dagster/column_schema"] = dg.TableSchema(columns)
        if table.num_rows:
            shown["preview"] = _as_table(table.slice(0, PREVIEW_ROWS).to_pylist())
    facts = {
        **manifest.details,
        "empty_reason": manifest.empty_reason,
        "relaxed_gates": ", ".join(study.relaxed_gates) or None,
        "seconds": manifest.origin.seconds,
        "fingerprint": manifest.recipe.fingerprint,
        "manifest": dg.MetadataValue.path(store.manifest_path(manifest.id)),
        "files": {name: stored.path for name, stored in manifest.files.items()},
    }
    return shown | {name: value for name, value in facts.items() if value is not None}


def _check_metadata(verdict: Verdict) -> dict[str, Any]:
    shown: dict[str, Any] = {"finding": verdict.message, "relaxed": verdict.relaxed}
    if verdict.offenders:
        shown["offending_rows"] = _as_table(verdict.offenders)
    return shown


def _as_table(rows: Sequence[Row]) -> dg.MetadataValue:
    """A table's cells are shown as plain text, unlike Markdown, which a model's answer may be."""

    def scalar(value: Any) -> Any:
        is_plain = value is None or isinstance(value, int | float)
        return value if is_plain else str(value)[:PREVIEW_CHARACTERS]

    records = [dg.TableRecord({name: scalar(value) for name, value in row.items()}) for row in rows]
    schema = dg.TableSchema([dg.TableColumn(name) for name in rows[0]])
    return dg.MetadataValue.table(records, schema)
