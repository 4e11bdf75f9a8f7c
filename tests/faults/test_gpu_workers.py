"""Two workers on the CPU stand for two GPUs."""

import os
import pickle
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from eps_dagster.judge.database import JudgeFileDamaged
from tests.support.processes import PATIENCE_S, PROJECT, engine_log, launched, wait_for


@pytest.fixture
def start(trial):
    runs = []

    def start(fault):
        environment = {"STAND_IN_LOG": str(trial.log), "STAND_IN_FAULT": fault}
        runs.append(launched(trial.root, *trial.goal, EPS_DEVICES="cpu,cpu", **environment))
        return runs[-1]

    yield start
    for run in runs:
        with suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)


def output_of(trial):
    return (trial.root / "output-run.txt").read_text()


def loads(trial):
    return Counter(process for process, event in engine_log(trial.log) if event == "load")


@pytest.mark.slow
def test_workers_share_the_work_load_once_and_replace_one_that_dies(trial, start):
    run = start("die_busy")
    assert run.wait(PATIENCE_S) == 0, output_of(trial)
    assert output_of(trial).count("The worker on cpu died, with status -9.") == 1
    assert list(loads(trial).values()) == [1, 1, 1] and run.pid not in loads(trial)
    trial.check()


@pytest.mark.slow
def test_a_worker_killed_while_idle_is_replaced_and_no_work_is_lost(trial, start):
    run = start("die_idle")
    assert run.wait(PATIENCE_S) == 0, output_of(trial)
    assert "died" not in output_of(trial)
    assert len(loads(trial)) > 2 and set(loads(trial).values()) == {1}
    assert sorted(trial.rollouts()) == sorted(trial.clean.rollouts)
    trial.check()


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_workers_end_with_their_run(trial, start, how):
    run = start("hang")
    wait_for(lambda: len(trial.rollouts()) == 2 or run.poll() is not None, "both workers")
    assert run.poll() is None, output_of(trial)
    workers = [psutil.Process(process) for process in loads(trial)]
    run.send_signal(how)
    run.wait(PATIENCE_S)
    wait_for(lambda: all(map(has_ended, workers)), "the workers to end")
    trial.finish()


ABANDON_A_TASK = """
import multiprocessing, pathlib, sys, threading
from eps_dagster.execution import gpu_workers

def block(*_):
    pathlib.Path("begun").touch()
    threading.Event().wait()

def abandon():
    future = pool.on(pathlib.Path(), ["cpu"], "").submit(None)
    while not (pathlib.Path("begun").exists() or future.done()):
        threading.Event().wait(0.02)
    assert not future.done()

gpu_workers.run_task, pool = block, gpu_workers.GpuWorkers()
if __name__ == "__main__" and sys.argv[1] == "main":
    abandon()
elif __name__ == "__main__":
    (child := multiprocessing.get_context("spawn").Process(target=abandon)).start()
    child.join()
    sys.exit(child.exitcode)
"""


@pytest.mark.slow
@pytest.mark.parametrize("parent", ["main", "child"])
def test_a_busy_worker_does_not_hold_up_its_parents_exit(tmp_path, parent):
    (tmp_path / "abandon.py").write_text(ABANDON_A_TASK)
    ended = subprocess.run(
        [sys.executable, "abandon.py", parent],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(PROJECT)},
        stderr=subprocess.PIPE,
        timeout=PATIENCE_S,
    )
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_a_worker_can_report_a_damaged_judge_file(tmp_path):
    error = JudgeFileDamaged(tmp_path, "is empty")
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
