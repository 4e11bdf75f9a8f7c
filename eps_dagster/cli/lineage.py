import difflib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from eps_dagster.cli.terminal import print_table, say, shown_path
from eps_dagster.core import Workspace, dagster_name
from eps_dagster.core.freshness import Freshness, check
from eps_dagster.core.lineage import Version, ancestry, sql_lineage
from eps_dagster.dbt_like_sql.column_lineage import StoredColumn
from eps_dagster.errors import InputError, NoResults
from eps_dagster.names import escape
from eps_dagster.store import Manifest, Store

SHOWN_HASH = 12
_MARKS = {"current": "current", "equivalent": "superseded, same files"}


def show_lineage(target: str, partition: str | None, *, as_json: bool) -> None:
    reference, _, asset = target.rpartition("/")
    if not (reference and asset):
        raise InputError(
            f"Name a result as STUDY/ASSET, such as quickstart/figures: not {target!r}."
        )
    workspace = Workspace.current()
    study, store = stored_study(workspace, reference), workspace.store
    manifests = store.all_current(study)
    results = [manifest for manifest in manifests if manifest.asset == asset]
    project = workspace.sql()
    model = project.models.get(asset)
    is_sql = model and (model.materialized == "asset" or not results)
    columns = sql_lineage(asset, project) if is_sql else {}
    if model and not results and model.materialized == "view":  # it is its sources' files
        sources = set(project.sources(asset))
        results = [m for m in manifests if any((m.asset, name) in sources for name in m.files)]
    if not results:
        assets = ", ".join(dict.fromkeys(manifest.asset for manifest in manifests))
        raise InputError(f"{study} has no results for {asset!r}. It has: {assets}.")
    if partition is not None:
        results = _in_partition(results, partition, f"{study}/{asset}")

    versions, freshness = ancestry(store, results), check(workspace, study)
    if as_json:
        described = {
            "study": study,
            "asset": asset,
            "out_of_date": freshness.reason,
            "results": [result.id for result in results],
            "manifests": [_described(version, freshness) for version in versions],
            "columns": {name: list(map(str, stored)) for name, stored in columns.items()},
        }
        print(json.dumps(described, indent=1))
    else:
        _print(freshness, store, versions, columns)


def stored_study(workspace: Workspace, reference: str) -> str:
    """Return the study's name in the store. Results can outlive their study file."""
    stored = workspace.store.studies()
    alike = [name for name in stored if reference in (name, dagster_name(name))]
    name = alike[0] if alike else workspace.find(reference).name
    if name not in stored or not workspace.store.all_current(name):
        raise NoResults(name, reference)
    return name


def _in_partition(results: Sequence[Manifest], partition: str, target: str) -> list[Manifest]:
    keys = [result.partition for result in results]
    key = partition if partition in keys else "__".join(map(escape, partition.split("__")))
    if key not in keys:
        nearest = ", ".join(difflib.get_close_matches(key, keys, n=6, cutoff=0))
        raise InputError(f"{target} has no partition {partition!r}. The nearest: {nearest}.")
    return [result for result in results if result.partition == key]


def _described(version: Version, freshness: Freshness) -> dict[str, Any]:
    manifest = version.manifest
    return {
        "id": manifest.id,
        **manifest.model_dump(include={"study", "asset", "partition"}),
        "standing": version.standing,
        "out_of_date": freshness.of(manifest),
        "gates_only": not version.names,
        "created_at": manifest.origin.created_at,
        "run_id": manifest.origin.run_id,
        "files": [
            {"name": name, **file.model_dump(exclude={"content"})}
            for name, file in version.files.items()
        ],
        "parents": [parent.manifest for parent in manifest.parents] if version.names else [],
    }


def _print(
    freshness: Freshness,
    store: Store,
    versions: Sequence[Version],
    columns: Mapping[str, list[StoredColumn]],
) -> None:
    rows, study = [], freshness.name
    for version in versions:
        manifest, mark = version.manifest, _MARKS.get(version.standing, version.standing.upper())
        if version.standing == "current" and freshness.of(manifest):
            mark = "OUT OF DATE"
        asset = manifest.asset if manifest.study == study else f"{manifest.study}/{manifest.asset}"
        files = [(name, file.sha256[:SHOWN_HASH]) for name, file in version.files.items()]
        for index, file in enumerate(files or [("(none)" if version.names else "(its gates)", "")]):
            rows.append(["", "", *file, ""] if index else [asset, manifest.partition, *file, mark])
    print_table(["asset", "partition", "file", "sha256", "version"], rows)
    if columns:
        say()
        traced = [[name, "\n".join(map(str, stored))] for name, stored in columns.items()]
        print_table(["column", "computed from"], traced)
    say()
    if outdated := sum(version.is_outdated for version in versions):
        say(f"Inputs that have since changed: {outdated}.")
    if freshness.message:
        say(freshness.message)
    say(f"Each file is in {shown_path(store.root)}/objects/ under its hash. --json has the paths.")
