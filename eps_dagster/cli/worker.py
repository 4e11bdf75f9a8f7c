import os
import socket

from eps_dagster.cli.terminal import say
from eps_dagster.core import Workspace
from eps_dagster.execution.gpus import checked, confinement
from eps_dagster.resources.cluster import QUEUE, celery_launcher
from eps_dagster.resources.instance import dagster_home, open_instance


def work(device: str) -> None:
    """Celery forks one child, which takes every run and so keeps the model. If that dies, another
    takes its place."""
    workspace = Workspace.current()
    store, launcher = workspace.store, celery_launcher()
    os.environ.update(confinement(checked(device, "--device")))
    with open_instance(store):  # makes the tables, if this is the first to come
        pass
    os.environ["DAGSTER_HOME"] = str(dagster_home(store))

    from dagster_celery.tasks import create_execute_job_task

    create_execute_job_task(launcher.celery)
    name = f"{device.replace(':', '')}-{os.getpid()}@{socket.gethostname()}"
    say(f"Worker {name} serves {workspace.root}. Stop it with Ctrl-C.")
    options = ["--concurrency=1", f"--queues={QUEUE}", f"--hostname={name}", "--loglevel=warning"]
    launcher.celery.start(["--quiet", "worker", *options, "--without-mingle", "--without-gossip"])
