from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from eps_dagster.extend import Output
from eps_dagster.kinds.patching.device import DeviceAnalysis


class Analysis(DeviceAnalysis):
    def __init__(self, device, errors):
        self.name, self._errors = "reads", errors
        self.options = SimpleNamespace(model=SimpleNamespace(device=device))

    def analyse(self, job, services, device):
        if device in self._errors:
            raise self._errors[device]
        return Output()


def devices_used(analysis, services):
    return [output.details["device"] for _, output in analysis.build_all("ab", services)]


@pytest.mark.parametrize(
    ("asked", "has_gpu", "used"),
    [
        ("auto", True, "cuda"),
        ("cuda:1", True, "cuda:1"),
        ("cpu", True, "cpu"),
        ("cuda", False, "cpu"),
    ],
)
def test_the_studys_device_is_used_and_freed_once(monkeypatch, asked, has_gpu, used):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    services = Mock()
    assert devices_used(Analysis(asked, {}), services) == [used] * 2
    services.free_device.assert_called_once()


def test_an_analysis_that_declines_the_device_leaves_the_engine_its_cache(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    analysis, services = Analysis("auto", {}), Mock()
    analysis.uses_device = False
    assert devices_used(analysis, services) == ["cpu"] * 2
    services.free_device.assert_not_called()


def test_a_full_gpu_leaves_the_work_to_the_cpu_whose_errors_stand(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    errors = {"cuda": torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB.")}
    services = Mock()
    assert devices_used(Analysis("auto", errors), services) == ["cpu"] * 2
    services.progress.warn.assert_called_with(
        "reads goes on with the CPU. cuda said: CUDA out of memory"
    )
    with pytest.raises(RuntimeError, match="a fault"):
        devices_used(Analysis("auto", errors | {"cpu": RuntimeError("a fault")}), Mock())
