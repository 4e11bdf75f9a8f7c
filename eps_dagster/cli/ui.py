import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import yaml

from eps_dagster.core import Workspace
from eps_dagster.dashboard.addresses import HOST, remember_port
from eps_dagster.errors import InputError
from eps_dagster.resources.cluster import USE_CLUSTER, celery_launcher
from eps_dagster.resources.instance import dagster_home
from eps_dagster.store import write_atomically

_LAUNCHER = "run_launcher: {module: eps_dagster.definitions, class: RunLauncher}\n"


def serve(port: int, *, cluster: bool) -> None:
    """Start the dashboards, and then become `dagster dev`, so that signals and the exit status
    are its own."""
    if cluster:
        celery_launcher()
        os.environ[USE_CLUSTER] = "1"
    _listen(port).close()
    listener, workspace = _listen(port + 1), Workspace.current()
    home, dagster_url = dagster_home(workspace.store), f"http://{HOST}:{port}"
    remember_port(workspace.store, port)
    _name_our_launcher(home / "dagster.yaml")

    # Dagster puts its working directory first on the import path, where a user's own module
    # could hide a library. So it runs in its home, and finds the workspace through the environment.
    location = {
        "module_name": "eps_dagster.definitions",
        "location_name": "eps",
        "working_directory": str(home),
    }
    described = yaml.safe_dump({"load_from": [{"python_module": location}]})
    write_atomically(home / "workspace.yaml", described.encode())
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    environment = os.environ | {
        "DAGSTER_HOME": str(home),
        "EPS_WORKSPACE": str(workspace.root),
        "PYTHONPATH": os.pathsep.join(str(Path(entry).resolve()) for entry in inherited),
        "PYTHONWARNINGS": "ignore",
    }
    os.chdir(home)

    # The dashboards stop when this pipe closes, which it does however this process ends.
    watched, kept_open = os.pipe()
    os.set_inheritable(kept_open, True)
    dashboards = ["-m", "eps_dagster.dashboard", str(listener.fileno()), dagster_url]
    subprocess.Popen(
        [sys.executable, *dashboards], stdin=watched, pass_fds=[listener.fileno()], env=environment
    )
    print(f"Dashboards:  http://{HOST}:{port + 1}")
    print(f"Dagster UI:  {dagster_url} (in a few seconds)")
    print("Stop both with Ctrl-C.", flush=True)
    # A shell ignores SIGINT for a background job, and Dagster would then ignore SIGTERM as well.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    options = ["--host", HOST, "--port", str(port), "--log-level", "warning"]
    os.execve(sys.executable, [sys.executable, "-m", "dagster", "dev", *options], environment)


def _name_our_launcher(settings: Path) -> None:
    """A launcher that the user has chosen stays."""
    if not re.search(r"^run_launcher\s*:", text := settings.read_text(), re.MULTILINE):
        write_atomically(settings, f"{text.rstrip()}\n{_LAUNCHER}".encode())


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). With --port, choose "
            "one that is free and whose next is too."
        ) from error
