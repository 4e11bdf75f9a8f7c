import os
import sys
import time
from contextlib import closing

import psutil
import pytest

from eps_dagster.core import Node
from eps_dagster.execution import cpu_workers
from eps_dagster.execution.cpu_workers import CpuWorkers, count_cpu_workers

PATIENCE_S = 60
# The real worker's loop, around a step that does what its asset is called.
WORKER = """
import itertools, os, sys, time
from pathlib import Path
from unittest.mock import Mock
from eps_dagster.execution import ahead_worker

turns = itertools.count()

def build(study, judges, node):
    if node.asset.startswith("fork") and not os.fork():
        Path("child.tmp").write_text(str(os.getpid()))
        os.rename("child.tmp", "child")
        time.sleep(600)
    while node.asset.endswith("wait") and not Path("go").exists():
        time.sleep(0.01)
    if node.asset.endswith("die"):
        os._exit(1)
    return next(turns)

ahead_worker._build, ahead_worker.Workspace, ahead_worker.Judges = build, Mock(), Mock()
ahead_worker.main(".", "study")
"""


@pytest.fixture
def pool(tmp_path, monkeypatch):
    def make(size):
        workers = CpuWorkers("study", size)
        workers._command = [sys.executable, "-c", WORKER]
        return closing(workers)

    monkeypatch.chdir(tmp_path)
    return make


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_lowest_rank_goes_first_and_closing_ends_what_a_step_started(pool, tmp_path):
    with pool(1) as workers:
        workers.submit(Node("fork, wait", ""), 0)
        wait_until((tmp_path / "child").exists)
        replies = [workers.submit(Node("count", ""), rank) for rank in (2, 1, 2, 1)]
        (tmp_path / "go").touch()
        assert [reply.result(PATIENCE_S) for reply in replies] == [3, 1, 4, 2]
    wait_until(lambda: has_ended(int((tmp_path / "child").read_text())))


def test_a_dead_worker_loses_only_its_own_task_though_its_child_lives(pool):
    with pool(2) as workers:
        assert workers.submit(Node("fork, die", ""), 0).result(PATIENCE_S) is None
        replies = [workers.submit(Node("count", ""), 0) for _ in range(9)]
        assert [reply.result(PATIENCE_S) for reply in replies] == [*range(9)]
        assert workers.lost == 1

        replies = [workers.submit(Node(asset, ""), 0) for asset in ("die", "count")]
        assert [reply.result(PATIENCE_S) for reply in replies] == [None, None]
        assert workers.submit(Node("count", ""), 0).result(0) is None


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """It has 16 cores and 128 GB, and `tmp_path` holds its cgroups."""
    monkeypatch.delenv("EPS_CPU_WORKERS", raising=False)
    monkeypatch.setattr(cpu_workers, "count_cores", lambda: 16)
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 128, "SC_PAGE_SIZE": 10**9}.get)
    monkeypatch.setattr(cpu_workers, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(cpu_workers, "CGROUP_ROOT", tmp_path)


@pytest.mark.parametrize(
    ("cores", "partitions", "workers"), [(2, 999, 0), (16, 20, 0), (4, 999, 2), (64, 999, 16)]
)
def test_workers_start_only_for_a_large_study_on_spare_cores(
    machine, monkeypatch, cores, partitions, workers
):
    monkeypatch.setattr(cpu_workers, "count_cores", lambda: cores)
    assert count_cpu_workers(partitions) == workers


@pytest.mark.parametrize(
    ("own", "limits", "workers"),
    [
        ("0::/", {"memory.max": "max"}, 14),
        ("0::/", {"memory.max": 20 * 10**9}, 3),
        ("0::/job/step", {"job/memory.max": 13 * 10**9, "job/step/memory.max": "max"}, 2),
        ("4:memory:/docker/id\n3:cpu,cpuacct:/", {"memory/memory.limit_in_bytes": 10**9}, 0),
    ],
)
def test_workers_fit_in_a_containers_or_a_jobs_memory(machine, tmp_path, own, limits, workers):
    for name, text in {"own": own, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert count_cpu_workers(999) == workers
