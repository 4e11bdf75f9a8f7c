"""Run the model's own forward pass on packed tokens, for prefill and decode alike."""

import warnings
import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from eps_dagster.engine.continuous.batch import Batch
from eps_dagster.engine.continuous.cache import Cache
from eps_dagster.engine.continuous.compiling import run_block
from eps_dagster.engine.continuous.kernels import Kernels, choose_kernels, triton_kernels
from eps_dagster.engine.continuous.linear_attention import replace_linear_attention
from eps_dagster.engine.continuous.operators import PAGED, Pass, running
from eps_dagster.engine.continuous.projections import put_weights_first, stack_siblings
from eps_dagster.engine.continuous.scheduler import Capacity
from eps_dagster.engine.continuous.survey import Unsupported, check_settings, survey
from eps_dagster.engine.head import float32_head
from eps_dagster.engine.hooks import Visitor, visiting
from eps_dagster.engine.model_copy import sharing_weights
from eps_dagster.engine.quiet import quietly
from eps_dagster.engine.shape import ModelShape, decoder_blocks
from eps_dagster.errors import first_line

# Takes a layer, and then its block's own arguments.
_BlockStep = Callable[..., Any]


class _BlocksDone(Exception):
    """This ends a pass before the output layer, and carries the last block's output."""


class Decoder:
    """It works on a copy that shares the weights, so the model given stays as it was."""

    def __init__(self, model: PreTrainedModel, shape: ModelShape, kernels: Kernels | None) -> None:
        check_settings(model)
        self._shape = shape
        self._step: _BlockStep
        self._extra_outputs: int | None = None  # how many more a block gives, if it gives a tuple
        try:
            with quietly():
                self._adapt(sharing_weights(model), kernels)
        except (Unsupported, torch.OutOfMemoryError):
            raise
        except Exception as error:  # a model's own code may fail on packed tokens in any way
            raise Unsupported(f"the model fails on packed tokens ({first_line(error)})") from error

    def _adapt(self, model: Any, kernels: Kernels | None) -> None:
        self._model, self._blocks = model, decoder_blocks(model)
        for block in self._blocks:
            replace_linear_attention(block)
        with torch.inference_mode():
            self.layers = survey(model)
        chosen = kernels or choose_kernels(self.layers, self._shape)
        model.config._attn_implementation = PAGED
        if chosen.experts:
            model.config._experts_implementation = chosen.experts
        for layer, block in enumerate(self._blocks):
            stack_siblings(block)
            # Without a reference cycle, dropping a model frees the GPU at once.
            vars(block)["forward"] = partial(Decoder._visit, weakref.proxy(self), layer)
        put_weights_first(model)

        self.kernels = replace(chosen, run_block=run_block)  # so that nothing compiles yet
        waits = self._try_a_step()
        self.kernels = chosen
        if chosen.use_graphs and waits:
            note = "the model waits for the GPU within a step, so it runs without CUDA graphs"
            self.kernels = replace(triton_kernels(), note=note)

    @torch.inference_mode()
    def _try_a_step(self) -> bool:
        """Run every part once, and say whether a step waits for the GPU, as a graph may not."""
        device = self._shape.device
        cache = Cache(self.layers, self._shape, Capacity(rows=1, pages=1, page_size=16))
        pair = torch.arange(2, device=device)
        batch = Batch(tokens=pair, positions=pair, slots=torch.zeros_like(pair), bounds=2 * pair)
        self.float32_logits(self.prefill(batch, cache, record=lambda layer, hidden: None))
        if device.type != "cuda":
            return False
        mode = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                self.decode(batch, cache, record=lambda layer, hidden: None)
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        return any("called a synchronizing" in str(each.message) for each in caught)

    def prefill(
        self, batch: Batch, cache: Cache, *, record: Visitor, edit: Visitor | None = None
    ) -> Tensor:
        """Return the last block's output [tokens, hidden]. After each block, `edit` may change the
        residual stream in place, and `record` sees it as the next layer will."""

        def record_and_stop(layer: int, hidden: Tensor) -> None:
            record(layer, hidden)
            if layer == len(self._blocks) - 1:
                raise _BlocksDone(hidden)

        try:
            self.decode(batch, cache, record=record_and_stop, edit=edit)
        except _BlocksDone as done:
            return done.args[0]
        raise Unsupported("the model skips its last block")

    def decode(
        self, batch: Batch, cache: Cache, *, record: Visitor, edit: Visitor | None = None
    ) -> Tensor:
        """Do as `prefill`, but return every token's logits."""
        locations = cache.locate(batch.slots, batch.positions)
        now = Pass(self.layers, cache, self.kernels.mixing(batch, cache), locations)

        def step(layer: int, *args: Any, **kwargs: Any) -> Any:
            now.layer = layer
            output = self.kernels.run_block(self._blocks[layer], *args, **kwargs)
            self._extra_outputs = len(output) - 1 if isinstance(output, tuple) else None
            return output

        with running(now), visiting(self._blocks, record=record, edit=edit):
            return self._run(step, batch.tokens, batch.positions)

    def logits(self, hidden: Tensor) -> Tensor:
        """Return the logits that follow the last block's outputs [tokens, hidden]. The model's own
        pass computes them, with any norm, cap or scale, while its blocks just hand those on."""
        given: Any = hidden[None]
        if self._extra_outputs is not None:
            given = (given, *[None] * self._extra_outputs)
        zeros = torch.zeros(len(hidden), dtype=torch.int64, device=hidden.device)
        return self._run(lambda *args, **kwargs: given, zeros, zeros)

    def float32_logits(self, hidden: Tensor) -> Tensor:
        with float32_head(self._model):
            return self.logits(hidden)

    def _run(self, step: _BlockStep, tokens: Tensor, positions: Tensor) -> Tensor:
        self._step = step
        try:
            inputs = {"input_ids": tokens[None], "position_ids": positions[None]}
            return self._model(**inputs, use_cache=False).logits[0]
        finally:
            del self._step  # it holds the cache, which is most of the GPU

    def _visit(self, layer: int, *args: Any, **kwargs: Any) -> Any:
        return self._step(layer, *args, **kwargs)
