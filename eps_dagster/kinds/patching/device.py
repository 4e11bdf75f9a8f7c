"""Run an analysis on the study's GPU if there is one, and else on the CPU."""

from collections.abc import Sequence
from dataclasses import replace

from eps_dagster.extend import Job, Output, Outputs, Services
from eps_dagster.kinds.patching.design import PatchingStep


class DeviceAnalysis(PatchingStep):
    """A subclass overrides `analyse`, whose results may depend on the device only by rounding."""

    uses_device = True
    loads_model = False

    def analyse(self, job: Job, services: Services, device: str) -> Output:
        raise NotImplementedError

    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        import torch

        if self.uses_device:
            services.free_device()
        try:
            yield from super().build_all(jobs, services)
        finally:
            torch.cuda.empty_cache()  # the engine sizes its next cache by the memory that is free

    def build(self, job: Job, services: Services) -> Output:
        import torch

        device = self.options.model.device.replace("auto", "cuda")
        if self.uses_device and device != "cpu" and torch.cuda.is_available():
            try:
                return self._analysed(job, services, device)
            except RuntimeError as error:  # CUDA and its libraries each report a full GPU their way
                reason = str(error).partition("\n")[0].partition(". ")[0]
                services.progress.warn(f"{self.name} goes on with the CPU. {device} said: {reason}")
        return self._analysed(job, services, "cpu")

    def _analysed(self, job: Job, services: Services, device: str) -> Output:
        output = self.analyse(job, services, device)
        return replace(output, details={"device": device, **output.details})
