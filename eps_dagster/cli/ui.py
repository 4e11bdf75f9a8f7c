"""`eps ui`."""

import os
import socket
import sys
from pathlib import Path

import yaml

from eps_dagster.cli.launch import shadows_our_packages
from eps_dagster.errors import InputError
from eps_dagster.store.objects import write_atomically
from eps_dagster.workspace import Workspace
from resources.instance import dagster_home

HOST = "127.0.0.1"


def serve(port: int) -> None:
    """Become `dagster dev`, so that signals and the exit status are its own."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({error}). Choose one with --port."
        ) from error
    workspace = Workspace.current()
    home = dagster_home(workspace.store)

    # Dagster puts its working directory first on the import path, where a user's own assets.py
    # would hide ours. So it runs in its home, and finds the workspace through the environment.
    location = {
        "module_name": "eps_dagster.definitions",
        "location_name": "eps",
        "working_directory": str(home),
    }
    described = yaml.safe_dump({"load_from": [{"python_module": location}]})
    write_atomically(home / "workspace.yaml", described.encode())
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    path = [str(Path(entry).resolve()) for entry in inherited if not shadows_our_packages(entry)]
    environment = os.environ | {
        "DAGSTER_HOME": str(home),
        "EPS_WORKSPACE": str(workspace.root),
        "PYTHONPATH": os.pathsep.join(path),
        "PYTHONWARNINGS": "ignore",
    }
    print(f"The Dagster UI will be at http://{HOST}:{port}. Stop it with Ctrl-C.", flush=True)
    os.chdir(home)
    options = ["--host", HOST, "--port", str(port), "--log-level", "warning"]
    os.execve(sys.executable, [sys.executable, "-m", "dagster", "dev", *options], environment)
