"""Two replicas on the CPU stand for two cards."""

import os
import signal
from collections import Counter

import psutil
import pytest

from tests.support.processes import engine_log, launched, wait_for


def start(trial, delay):
    environment = {"STAND_IN_LOG": str(trial.log), "STAND_IN_DELAY": delay}
    return launched(trial.root, *trial.goal, EPS_DEVICES="cpu,cpu", **environment)


def generating(trial):
    return Counter(process for process, event in engine_log(trial.log) if event != "load")


@pytest.mark.slow
def test_replicas_share_the_work_load_once_and_replace_one_that_dies(trial):
    run = start(trial, "0.02")
    wait_for(lambda: len(generating(trial)) == 2 or run.poll() is not None, "both replicas")
    victim = engine_log(trial.log)[-1][0]
    assert psutil.Process(victim).ppid() == run.pid
    os.kill(victim, signal.SIGKILL)
    status, output = run.wait(), (trial.root / "output-run.txt").read_text()
    assert status == 0, output
    assert "died" in output
    loads = Counter(process for process, event in engine_log(trial.log) if event == "load")
    assert set(loads.values()) == {1} and run.pid not in loads
    trial.check()


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_replicas_end_with_their_run(trial, how):
    run = start(trial, "0.2")
    wait_for(lambda: generating(trial), "a rollout")
    replicas = psutil.Process(run.pid).children()
    run.send_signal(how)
    run.wait()
    wait_for(lambda: all(map(has_ended, replicas)), "the replicas to end")
    assert len(trial.rollouts()) < len(trial.clean.rollouts)
    trial.finish()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
