"""Choose which of a machine's GPUs are used, and count its cores."""

import os
import re
import sys

from eps_dagster.errors import InputError
from eps_dagster.names import DEVICES_VARIABLE

_DEVICE = re.compile(r"cpu|cuda(?::(\d{1,3}))?")


def worker_devices() -> list[str]:
    """Return a device for each worker: those of `$EPS_DEVICES`, or else every visible GPU."""
    if listed := os.environ.get(DEVICES_VARIABLE, "").strip():
        return [checked(name.strip().lower(), DEVICES_VARIABLE) for name in listed.split(",")]
    import torch

    return [f"cuda:{index}" for index in range(torch.cuda.device_count())]


def count_cores() -> int:
    """Return how many this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def checked(device: str, given_in: str) -> str:
    if not (match := _DEVICE.fullmatch(device)):
        raise InputError(f"{given_in}: {device!r} is no device. Use cpu, cuda or cuda:N.")
    if device != "cpu":
        import torch

        if int(match[1] or 0) >= (count := torch.cuda.device_count()):
            raise InputError(f"{given_in}: there is no {device}. torch sees {count} CUDA devices.")
    return device


def confinement(device: str) -> dict[str, str]:
    """Return the variables that hide the other GPUs from a process, which must not have used one
    yet. `cuda` hides none."""
    if device == "cpu":
        return {"CUDA_VISIBLE_DEVICES": ""}
    if not (number := device.partition(":")[2]):
        return {}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return {"CUDA_VISIBLE_DEVICES": visible.split(",")[int(number)] if visible else number}
