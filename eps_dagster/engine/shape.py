"""Describe a loaded model's dimensions, and check that a request fits them."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedModel

from eps_dagster.engine.interface import Continuation, Edit, Reading, Request
from eps_dagster.errors import InputError

MAX_STOP_TOKENS = 32  # CUDA graphs need a fixed width


def decoder_blocks(model: PreTrainedModel) -> nn.ModuleList:
    """Return the list of blocks whose outputs are the model's states."""
    count = getattr(model.config.get_text_config(), "num_hidden_layers", None)
    # The decoder is searched first, because a vision tower may be just as deep.
    for root in (model.get_decoder(), model):
        for module in root.modules():
            if isinstance(module, nn.ModuleList) and len(module) == count:
                return module
    raise InputError(
        f"{type(model).__name__} has no list of decoder blocks, so its states cannot be read or "
        "patched. Choose a decoder-only model."
    )


@dataclass(frozen=True)
class ModelShape:
    layers: int
    hidden: int
    vocabulary: int
    context: int | None  # the most positions the model was built for
    dtype: torch.dtype
    device: torch.device

    @classmethod
    def of(cls, model: PreTrainedModel) -> "ModelShape":
        config = model.config.get_text_config()
        return cls(
            layers=len(decoder_blocks(model)),
            hidden=config.hidden_size,
            vocabulary=config.vocab_size,
            context=getattr(config, "max_position_embeddings", None),
            dtype=model.dtype,
            device=model.device,
        )

    def check_request(self, request: Request) -> Request:
        sampling = request.sampling
        if sampling.max_new_tokens < 1:
            raise InputError(f"max_new_tokens is {sampling.max_new_tokens}; it must be at least 1.")
        if not 0 <= sampling.temperature < math.inf:
            raise InputError(f"temperature is {sampling.temperature}; it must be 0 or more.")
        if len(sampling.stop_token_ids) > MAX_STOP_TOKENS:
            raise InputError(
                f"There are {len(sampling.stop_token_ids)} stop tokens; "
                f"give at most {MAX_STOP_TOKENS}."
            )
        for draw in request.draws:
            if not 0 <= draw.stream < 2**63:
                raise InputError(f"The stream of draw {draw.key!r} does not fit in 63 bits.")
            if draw.stop_at is not None and not sampling.stop_token_ids:
                raise InputError(f"Draw {draw.key!r} has a stop_at but no stop token to draw.")
        self._check_prompt(request.token_ids, request.edit, sampling.max_new_tokens)
        return request

    def check_reading(self, reading: Reading) -> Reading:
        self._check_prompt(reading.token_ids, reading.edit, 0)
        _check_range("position", reading.positions, len(reading.token_ids))
        if reading.candidates != "all":
            _check_range("candidate token", reading.candidates, self.vocabulary)
        return reading

    def check_continuation(self, continuation: Continuation) -> Continuation:
        if not continuation.answer:
            raise InputError("An answer to be scored has no tokens.")
        self._check_prompt(continuation.token_ids, continuation.edit, len(continuation.answer))
        _check_range("token id", continuation.answer, self.vocabulary)
        return continuation

    def _check_prompt(self, token_ids: tuple[int, ...], edit: Edit | None, new: int) -> None:
        if not token_ids:
            raise InputError("A prompt has no tokens.")
        _check_range("token id", token_ids, self.vocabulary)
        if self.context is not None and len(token_ids) + new > self.context:
            raise InputError(
                f"A prompt of {len(token_ids)} tokens and {new} new ones exceed the model's "
                f"{self.context} positions. Shorten the prompt or lower max_new_tokens."
            )
        if edit is None:
            return
        _check_range("edit position", (edit.position,), len(token_ids))
        _check_range("edit layer", edit.layers, self.layers)
        if not edit.layers or len(set(edit.layers)) < len(edit.layers):
            raise InputError(f"An edit names layers {edit.layers}; name one or more, once each.")
        if edit.vectors.shape != (len(edit.layers), self.hidden):
            raise InputError(
                f"An edit's vectors have shape {edit.vectors.shape}; "
                f"this model needs {(len(edit.layers), self.hidden)}."
            )
        if not np.isfinite(edit.vectors).all():
            raise InputError("An edit's vectors are not all finite.")


def _check_range(what: str, values: tuple[int, ...], limit: int) -> None:
    for value in (min(values), max(values)) if values else ():
        if not 0 <= value < limit:
            raise InputError(f"The {what} {value} is outside the range 0 to {limit - 1}.")
