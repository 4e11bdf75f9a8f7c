"""The Dagster instance that the command line and the UI share, kept inside the store."""

from pathlib import Path

import dagster as dg

from eps_dagster.store.objects import write_atomically
from eps_dagster.store.store import Store

_SETTINGS = b"""\
# Written once by eps-dagster. Edits are kept.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  pools:
    granularity: run
    default_limit: 1  # one run at a time holds the model
"""
# Capturing a step's output would take the terminal away from the progress bars.
_NO_CAPTURE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}


def dagster_home(store: Store) -> Path:
    home = store.root / "dagster"
    if not (home / "dagster.yaml").exists():
        write_atomically(home / "dagster.yaml", _SETTINGS)
    return home


def open_instance(store: Store) -> dg.DagsterInstance:
    return dg.DagsterInstance.local_temp(str(dagster_home(store)), overrides=_NO_CAPTURE)
