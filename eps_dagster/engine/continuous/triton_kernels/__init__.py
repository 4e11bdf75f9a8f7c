"""Implement `Mixing` in Triton. The kernels read rows' lengths and slots on the device, so one CUDA
graph serves any rows. Importing this package needs Triton."""

from torch import Tensor

from eps_dagster.engine.continuous.batch import Batch
from eps_dagster.engine.continuous.cache import Cache, Recurrence
from eps_dagster.engine.continuous.layers import Attention, DeltaNet
from eps_dagster.engine.continuous.triton_kernels import convolution, delta_rule
from eps_dagster.engine.continuous.triton_kernels.attention import attend


class TritonMixing:
    def __init__(self, batch: Batch, cache: Cache) -> None:
        self._batch, self._cache = batch, cache

    def attend(self, queries: Tensor, attention: Attention, keys_and_values: Tensor) -> Tensor:
        return attend(queries, attention, keys_and_values, self._batch, self._cache)

    def recur(self, projected: Tensor, net: DeltaNet, memory: Recurrence) -> Tensor:
        convolved = convolution.convolve(projected, net, memory, self._batch)
        advance = delta_rule.scan if self._batch.ages is None else delta_rule.step
        return advance(convolved, projected, net, memory, self._batch)
