"""Partitions are cut into ranges, and a lost worker's range goes to another."""

import heapq
import os
from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import pytest

from eps_dagster.core.progress import Progress
from eps_dagster.core.workload import Workload
from eps_dagster.errors import EpsError, InputError
from eps_dagster.execution import worker_pool
from eps_dagster.execution.gpus import confinement, worker_devices
from eps_dagster.execution.worker_pool import Task, WorkerLost, distribute, next_range
from eps_dagster.store.store import Store


@pytest.mark.parametrize("workers", [1, 2, 4, 8])
def test_workers_end_together_after_a_few_ranges_each(workers):
    """The cells of the published study's grid take from half to twice the usual time."""
    busy, ranges = [], []
    for seed in range(20):
        random = np.random.default_rng(seed)
        seconds = dict(enumerate(np.repeat(2 ** random.uniform(-1, 1, 39), 6)))
        left, free_at, taken = list(seconds), [0.0] * workers, []
        while left:
            taken.append(next_range(left, dict.fromkeys(seconds, 180), workers))
            del left[: len(taken[-1])]
            heapq.heappush(free_at, heapq.heappop(free_at) + sum(map(seconds.get, taken[-1])))
        assert [key for keys in taken for key in keys] == list(seconds)
        busy.append(sum(seconds.values()) / (workers * max(free_at)))
        ranges.append(len(taken) / workers)
    print(workers, np.mean(busy), np.mean(ranges))
    assert np.mean(busy) > 0.85 and max(ranges) <= (4 if workers > 1 else 1)


def test_a_partition_that_kills_every_worker_is_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setattr(worker_pool, "POLL_S", 0)
    tasks = []

    def submit(task):
        tasks.append(task)
        future = Future()
        future.set_exception(WorkerLost("It died."))
        return future

    workers = SimpleNamespace(size=lambda: 2, submit=submit)
    step = SimpleNamespace(workload=lambda key: Workload())
    with pytest.raises(EpsError, match="3 workers died on grid/a"):
        list(
            distribute(
                workers, Task("tone", "grid", ["a"], False), step, Store(tmp_path), Progress()
            )
        )
    assert len(tasks) == 3


def test_every_gpu_is_used_unless_some_are_named(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)
    monkeypatch.delenv("EPS_DEVICES", raising=False)
    assert worker_devices() == ["cuda:0", "cuda:1", "cuda:2"]
    monkeypatch.setenv("EPS_DEVICES", "cuda:2, CUDA:0")
    assert worker_devices() == ["cuda:2", "cuda:0"]
    for wrong, told in {"cuda:3": "there is no cuda:3", "gpu": "'gpu' is no device"}.items():
        monkeypatch.setenv("EPS_DEVICES", wrong)
        with pytest.raises(InputError, match=told):
            worker_devices()


@pytest.mark.parametrize(
    ("visible", "device", "left"),
    [("", "cuda:1", "1"), ("4,6", "cuda:1", "6"), ("4,6", "cuda", "4,6"), ("4,6", "cpu", "")],
)
def test_a_worker_sees_only_its_own_gpu(monkeypatch, visible, device, left):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    os.environ.update(confinement(device))
    assert os.environ["CUDA_VISIBLE_DEVICES"] == left
