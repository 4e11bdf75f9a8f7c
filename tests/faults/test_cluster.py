"""Real Redis and Postgres, which these tests start on the loopback address, and two workers."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from eps_dagster.resources.instance import open_instance
from eps_dagster.resources.orphans import ORPHANED_TAG
from tests.support.processes import PROJECT, engine_log, launched, one_error, tables, wait_for

_DEBIAN = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
_PATH = os.pathsep.join([os.environ["PATH"], *_DEBIAN])
PROGRAMS = {name: shutil.which(name, path=_PATH) for name in ("redis-server", "initdb", "pg_ctl")}
RECIPE = PROJECT / "docs" / "cluster.md"
needs_servers = pytest.mark.skipif(not all(PROGRAMS.values()), reason="needs Redis and Postgres")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Servers:
    """Started by the recipe in the docs, with each of its programs' arguments written down."""

    def __init__(self, folder):
        self.user = "nobody" if os.getuid() == 0 else None  # Postgres refuses to run as root
        self.home, self.folder, self.arguments = (
            folder,
            folder / "eps-servers",
            folder / "arguments",
        )
        self.ports = free_port(), free_port()
        if self.user:
            shutil.chown(folder, self.user)

    def start(self):
        recipe = re.search(r"```sh\nHOST=.*?\n(.*?)```", RECIPE.read_text(), re.DOTALL)[1]
        (spies := self.home / "bin").mkdir()
        for name in set(re.findall(r"[\w-]+", recipe)):
            if program := shutil.which(name, path=_PATH):
                spy = f'#!/bin/sh\necho {name} "$@" >> {self.arguments}\nexec {program} "$@"\n'
                (spies / name).write_text(spy)
                (spies / name).chmod(0o755)
        address = "HOST=127.0.0.1 REDIS_PORT={} POSTGRES_PORT={}\n".format(*self.ports)
        self._run(["/bin/bash"], input=address + recipe, env={"HOME": self.home, "PATH": spies})
        lines = (self.folder / "eps.env").read_text().splitlines()
        return dict(line.removeprefix("export ").split("=") for line in lines)

    def postgres(self, *arguments, check=True):
        command = [PROGRAMS["pg_ctl"], "-D", self.folder / "postgres", *arguments]
        self._run(command, check=check)

    def stop(self):
        with suppress(FileNotFoundError):
            os.kill(int((self.folder / "redis.pid").read_text()), signal.SIGKILL)
        self.postgres("-m", "immediate", "stop", check=False)

    def _run(self, command, check=True, **options):
        quiet = {"stdout": subprocess.DEVNULL, "text": True}
        subprocess.run(command, user=self.user, cwd=self.home, check=check, **quiet, **options)


@pytest.fixture
def servers(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        started = Servers(Path(folder))
        try:
            for name, url in started.start().items():
                monkeypatch.setenv(name, url)
            yield started
        finally:
            started.stop()


@contextmanager
def working(root, count, log):
    environment = {"STAND_IN_LOG": str(log), "STAND_IN_DELAY": "0.05"}
    started = [launched(root, "worker", "--device", "cpu", **environment) for _ in range(count)]
    output = root / "output-worker.txt"
    try:
        wait_for(
            lambda: output.read_text().count(" serves ") == count or any(w.poll() for w in started),
            "the workers",
        )
        assert not any(worker.poll() for worker in started), output.read_text()
        yield started
    finally:
        for worker in started:
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()


@pytest.fixture
def workers(trial, servers):
    with working(trial.root, 2, trial.log) as started:
        yield started


def run_on_the_cluster(trial, *options):
    return launched(trial.root, *trial.goal, "--cluster", *options, STAND_IN_LOG=str(trial.log))


def output_of(trial):
    return "".join(path.read_text() for path in trial.root.glob("output-*.txt"))


@needs_servers
@pytest.mark.slow
def test_two_workers_give_the_tables_of_one_process_and_load_once(trial, workers):
    run = run_on_the_cluster(trial)
    assert run.wait() == 0, output_of(trial)
    trial.check()
    loads = Counter(process for process, event in engine_log(trial.log) if event == "load")
    assert {psutil.Process(process).ppid() for process in loads} == {w.pid for w in workers}
    assert list(loads.values()) == [1, 1]

    # The workers outlive an edit, and a gate that fails on one of them halts the run.
    file = trial.workspace.studies_folder / "tone.yaml"
    text = file.read_text().replace("gates:", "gates:\n  degeneracy: {max_distinct_cosine: 0}")
    file.write_text(text + "samples: {spot_checks: 1}\n")
    assert run_on_the_cluster(trial).wait() == 3, output_of(trial)
    assert "The degeneracy gate failed" in output_of(trial)


@needs_servers
@pytest.mark.slow
def test_a_worker_killed_mid_shard_loses_nothing(trial, workers):
    run = run_on_the_cluster(trial)
    wait_for(lambda: len(trial.rollouts()) > 3 or run.poll() is not None, "a rollout")
    victim = psutil.Process(next(p for p, event in engine_log(trial.log) if event != "load")).ppid()
    assert victim in [worker.pid for worker in workers], output_of(trial)
    os.killpg(victim, signal.SIGKILL)
    assert run.wait() == 0, output_of(trial)
    assert tables(trial.workspace) == trial.clean.tables
    trial.check()
    with open_instance(trial.workspace.store) as instance:
        assert sum(ORPHANED_TAG in each.tags for each in instance.get_runs()) == 1


@needs_servers
@pytest.mark.slow
def test_a_worker_on_a_copy_of_the_store_is_named_and_no_password_shows(trial, servers):
    password = urlsplit(os.environ["EPS_REDIS_URL"]).password
    copy = trial.root / "copy"
    assert trial.start(goal=("run", "tone", "--asset", "bank")).wait() == 0
    for name in ("studies", "eps-data"):
        shutil.copytree(trial.root / name, copy / name)
    with working(copy, 1, trial.log) as (worker,):
        run = trial.start(goal=(*trial.goal, "--cluster"))
        assert run.wait() == 1, run.output
        ours = [psutil.Process(worker.pid), *psutil.Process(worker.pid).children(recursive=True)]
        command_lines = str([process.cmdline() for process in ours])
    assert f"{copy}/eps-data. Unless that run has ended, this is a copy of the store" in run.output
    assert "memory" not in run.output and not engine_log(trial.log)

    arguments = servers.arguments.read_text()
    assert "redis-server" in arguments and "pg_ctl" in arguments
    assert password not in arguments + command_lines + run.output
    assert not any(path.stat().st_mode & 0o077 for path in servers.folder.glob("*.[ec]*"))
    wrong = os.environ["EPS_POSTGRES_URL"].replace(password, "wrong")
    refused = trial.start(EPS_POSTGRES_URL=wrong)
    assert refused.wait() == 1 and "password authentication failed" in refused.output


@needs_servers
@pytest.mark.slow
def test_postgres_stopping_mid_run_gets_one_line(trial, servers):
    run = trial.start(STAND_IN_DELAY="0.05")
    wait_for(lambda: trial.rollouts() or not run.process.is_alive(), "a rollout")
    servers.postgres("-m", "fast", "stop")
    assert run.wait() == 1, run.output
    assert one_error(run.output).startswith("Error: Postgres failed at $EPS_POSTGRES_URL")
    servers.postgres("start", "-o", f"-h 127.0.0.1 -p {servers.ports[1]} -k ''", "-l", "log")
    trial.finish()


def test_a_cluster_without_its_servers_is_refused_at_once(lab, monkeypatch):
    lab.write()
    for name in ("EPS_REDIS_URL", "EPS_POSTGRES_URL"):
        monkeypatch.delenv(name, raising=False)
    refused = lab.eps("run", "tone", "--cluster")
    assert refused.status == 2 and "$EPS_REDIS_URL" in refused.err

    with socket.socket() as closed:  # ours, and not listening
        closed.bind(("127.0.0.1", 0))
        address = f"eps:hunter2@127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("EPS_REDIS_URL", f"redis://{address}/0")
        monkeypatch.setenv("EPS_POSTGRES_URL", f"postgresql://{address}/eps")
        for options, server in ((["--cluster"], "Redis"), ([], "Postgres")):
            failed = lab.eps("run", "tone", *options)
            assert failed.status == 1 and f"{server} cannot be reached" in failed.err
            assert "hunter2" not in failed.err
