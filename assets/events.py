"""Report a committed partition to Dagster: its materialisation, then each of its checks."""

import base64
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import dagster as dg
import pyarrow.parquet as pq
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)

from assets.keys import asset_key
from assets.versions import Versions
from eps_dagster.dashboard.addresses import Address, dashboards_url
from eps_dagster.pipeline.materialise import Commit
from eps_dagster.pipeline.step import Step
from eps_dagster.pipeline.study import Study
from eps_dagster.store.manifest import Manifest, Verdict
from eps_dagster.store.shard import Row
from eps_dagster.store.store import Store

PREVIEW_ROWS, PREVIEW_COLUMNS, PREVIEW_CHARACTERS = 5, 5, 200
INLINE_BYTES = 500_000  # every event is kept, and the UI loads each one whole
FIGURE = "figure.png"
CURVE = "curve.png"  # shown with its partition, and not among the study's figures


class Reporter:
    """For one asset in one run. All that its partitions share is worked out once."""

    def __init__(
        self, study: Study, step: Step, instance: dg.DagsterInstance, store: Store
    ) -> None:
        self._step, self._instance, self._store = step, instance, store
        self._key, self._versions = asset_key(study, step.name), Versions(study, step, instance)
        self._relaxed, self._dashboards = ", ".join(study.relaxed_gates), dashboards_url(store)

    def events(self, commit: Commit) -> Iterator[dg.AssetMaterialization | dg.AssetCheckEvaluation]:
        """Streamed, not returned, so that each partition shows at once and outlives a crash."""
        manifest = commit.manifest
        partition = manifest.partition if self._step.is_partitioned else None
        shown = self._links(manifest) | self._content(manifest) | self._facts(commit)
        yield dg.AssetMaterialization(
            self._key, partition=partition, metadata=shown, tags=self._versions.tags(manifest)
        )
        if not manifest.verdicts:
            return
        # Without the materialisation that it judged, the UI shows a passed check as missing.
        this = dg.AssetRecordsFilter(self._key, asset_partitions=[partition] if partition else None)
        (record,) = self._instance.fetch_materializations(this, limit=1).records
        target = AssetCheckEvaluationTargetMaterializationData(
            storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
        )
        for verdict in manifest.verdicts:
            is_halting = verdict.severity == "halt"
            yield dg.AssetCheckEvaluation(
                asset_key=self._key,
                check_name=verdict.gate,
                passed=verdict.passed,
                severity=dg.AssetCheckSeverity.ERROR if is_halting else dg.AssetCheckSeverity.WARN,
                metadata=_check_metadata(verdict),
                target_materialization_data=target,
                partition=partition,
            )

    def _links(self, manifest: Manifest) -> dict[str, Any]:
        def url(page: str, **parameters: str) -> str:
            return self._dashboards + Address.of(manifest.study, page, parameters).path

        links: dict[str, Any] = {}
        for name in {FIGURE, CURVE} & manifest.files.keys():
            # The UI shows Markdown in place only if it is short, so the dashboards serve the image.
            image = url("download", id=manifest.id, name=name)
            links["figure"] = dg.MetadataValue.md(f"![figure]({image})")
        if FIGURE in manifest.files:
            links["drill_down"] = dg.MetadataValue.url(url("figure", name=manifest.partition))
        elif table := main_table(self._step):
            links["rows"] = dg.MetadataValue.url(url("file", id=manifest.id, name=table))
        return links | {"lineage": dg.MetadataValue.url(url("manifest", id=manifest.id))}

    def _content(self, manifest: Manifest) -> dict[str, Any]:
        shard = self._store.shard(manifest)
        shown: dict[str, Any] = {}
        for name in (name for name, file in manifest.files.items() if file.size <= INLINE_BYTES):
            if name in (FIGURE, CURVE):  # for a UI without the dashboards
                image = base64.b64encode(shard.path(name).read_bytes()).decode()
                shown["figure_copy"] = dg.MetadataValue.md(
                    f"![figure](data:image/png;base64,{image})"
                )
            elif name.endswith(".json"):
                summary = json.loads(shard.path(name).read_bytes())
                shown[name.removesuffix(".json")] = dg.MetadataValue.json(summary)
        if table := main_table(self._step):
            shown["dagster/row_count"] = manifest.files[table].rows
            if rows := _preview(shard.path(table)):
                shown["preview"] = _as_table(rows)
        return shown

    def _facts(self, commit: Commit) -> dict[str, Any]:
        manifest = commit.manifest
        facts = {
            "outcome": commit.how,
            **manifest.details,
            "empty_reason": manifest.empty_reason,
            "relaxed_gates": self._relaxed or None,
            "seconds": manifest.origin.seconds,
            "fingerprint": manifest.recipe.fingerprint,
            "manifest": manifest.id,
            "files": {name: stored.path for name, stored in manifest.files.items()},
        }
        return {name: value for name, value in facts.items() if value is not None}


def main_table(step: Step) -> str | None:
    return next(iter(step.tables), None)


def _preview(path: Path) -> list[Row]:
    """The first rows, in the few columns that tell them apart: more would not fit the pane."""
    with pq.ParquetFile(path) as file:
        flat = [field.name for field in file.schema_arrow if not field.type.num_fields]
        first = next(file.iter_batches(PREVIEW_ROWS, columns=flat), None)
    if first is None:
        return []
    varying = [name for name in flat if len(first[name].unique()) > 1] or flat
    further_ids = [name for name in varying if name.endswith("_id")][1:]
    return first.select([n for n in varying if n not in further_ids][:PREVIEW_COLUMNS]).to_pylist()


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
