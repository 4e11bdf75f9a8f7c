"""Dagster's daemon on a workspace, and backfills that are launched as the UI launches them.

It looks at its backfills five times a second and not twice a minute, and executes their runs in
its own process, since a small study's runs take far less time than their imports.
"""

import atexit
import gc
import os
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext

import dagster as dg
from dagster._core.execution.backfill import PartitionBackfill
from dagster._daemon import cli, controller

from eps_dagster.cli.launch import GC_THRESHOLD
from eps_dagster.definitions import workspace_definitions
from eps_dagster.resources.instance import dagster_home, open_instance
from tests.support import ladders
from tests.support.fonts import share_font_subsets
from tests.support.processes import PROJECT, wait_for
from tests.support.syncing import sync_nothing

IN_PROCESS = """
run_coordinator: {module: dagster._core.run_coordinator, class: DefaultRunCoordinator}
run_launcher:
  module: dagster._core.launcher.sync_in_memory_run_launcher
  class: SyncInMemoryRunLauncher
"""


@contextmanager
def daemon(lab, *, is_scripted=False):
    home = dagster_home(lab.store)
    (home / "dagster.yaml").write_text((home / "dagster.yaml").read_text() + IN_PROCESS)
    places = {"DAGSTER_HOME": home, "EPS_WORKSPACE": lab.root, "PYTHONPATH": PROJECT}
    environment = os.environ | {name: str(path) for name, path in places.items()}
    command = [sys.executable, "-m", __name__, *(["scripted"] if is_scripted else [])]
    with open_instance(lab.store) as instance, (lab.root / "daemon.txt").open("w") as log:
        process = subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log)
        try:
            lab.daemon = process
            yield instance
        finally:
            process.terminate()
            process.wait()


def planned_backfill(graph, instance, root, partitions=None, run_config=None):
    """Of an asset and all below it in its group. The UI asks for partitions of a partitioned root,
    and otherwise takes them all."""
    below = dg.AssetSelection.assets(root).downstream() & dg.AssetSelection.groups(root.path[0])
    if graph.get(root).is_partitioned:
        partitions = partitions or graph.get(root).partitions_def.get_partition_keys()
    return PartitionBackfill.from_asset_partitions(
        backfill_id=f"b{time.monotonic_ns()}",
        asset_graph=graph,
        partition_names=partitions,
        asset_selection=list(below.resolve(graph)),
        backfill_timestamp=time.time(),
        tags={},
        dynamic_partitions_store=instance,
        all_partitions=partitions is None,
        title=None,
        description=None,
        run_config=run_config,
    )


def backfill(lab, instance, root, *arguments):
    """Returns its status once it has ended, with the errors of its failed runs."""
    graph = workspace_definitions(lab.workspace).resolve_asset_graph()
    planned = planned_backfill(graph, instance, dg.AssetKey(root.split("/")), *arguments)
    instance.add_backfill(planned)

    def ended():
        time.sleep(0.3)
        assert lab.daemon.poll() is None, (lab.root / "daemon.txt").read_text()
        status = instance.get_backfill(planned.backfill_id).status.name
        return status != "REQUESTED" and status

    status = wait_for(ended, "the backfill")
    runs = instance.get_runs(dg.RunsFilter.for_backfill(planned.backfill_id))
    failures = (instance.all_logs(r.run_id, dg.DagsterEventType.STEP_FAILURE) for r in runs)
    return status, [e.dagster_event.step_failure_data.error.message for f in failures for e in f]


if __name__ == "__main__":
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)
    sync_nothing()
    share_font_subsets()
    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = 0.2
    options = ["-m", "eps_dagster.definitions", "--log-level", "warning"]
    with ladders.scripted(ladders.Script()) if "scripted" in sys.argv else nullcontext():
        cli.run_command(options)
