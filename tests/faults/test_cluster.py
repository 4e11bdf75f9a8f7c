"""Real Redis and Postgres, which these tests start on the loopback address, and two workers."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from resources.instance import open_instance
from resources.orphans import ORPHANED_TAG
from tests.support.processes import engine_log, launched, tables, wait_for

_DEBIAN = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
_PATH = os.pathsep.join([os.environ["PATH"], *_DEBIAN])
PROGRAMS = {name: shutil.which(name, path=_PATH) for name in ("redis-server", "initdb", "pg_ctl")}
needs_servers = pytest.mark.skipif(not all(PROGRAMS.values()), reason="needs Redis and Postgres")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def servers(monkeypatch):
    user = "nobody" if os.getuid() == 0 else None  # Postgres refuses to run as root
    redis_port, postgres_port = free_port(), free_port()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        if user:
            shutil.chown(folder, user)

        def postgres(program, *arguments):
            command = [PROGRAMS[program], "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        options = ["--bind", "127.0.0.1", "--port", str(redis_port), "--save", ""]
        redis = subprocess.Popen([PROGRAMS["redis-server"], *options], cwd=folder)
        stack.callback(redis.wait)
        stack.callback(redis.kill)
        postgres("initdb", "-U", "eps", "-A", "trust", "-E", "UTF8", "--no-sync")
        postgres("pg_ctl", "-o", f"-h 127.0.0.1 -p {postgres_port} -k '' -F", "start")
        stack.callback(postgres, "pg_ctl", "-m", "immediate", "stop")
        monkeypatch.setenv("EPS_REDIS_URL", f"redis://127.0.0.1:{redis_port}/0")
        monkeypatch.setenv(
            "EPS_POSTGRES_URL", f"postgresql://eps@127.0.0.1:{postgres_port}/postgres"
        )
        yield


@pytest.fixture
def workers(trial, servers):
    environment = {"STAND_IN_LOG": str(trial.log), "STAND_IN_DELAY": "0.05"}
    started = [launched(trial.root, "worker", "--device", "cpu", **environment) for _ in range(2)]
    output = trial.root / "output-worker.txt"
    try:
        wait_for(
            lambda: output.read_text().count(" serves ") == 2 or any(w.poll() for w in started),
            "the workers",
        )
        assert not any(worker.poll() for worker in started), output.read_text()
        yield started
    finally:
        for worker in started:
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()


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
