"""Describe a loaded model's dimensions, and check that a request fits them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedModel

from eps_dagster.engine.interface import Continuation, Edit, Reading, Request, Site
from eps_dagster.engine.parts import Part, Parts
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


def rope_kinds(config: Any) -> list[dict[str, Any]]:
    """Return the parameters of the rotary embeddings, which may differ by layer type."""
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    return [
        each for each in (rope, *rope.values()) if isinstance(each, dict) and "rope_type" in each
    ]


def length_limits(config: Any) -> list[float]:
    """Return the lengths past which the model changes its rotary embeddings, and infinity."""
    switching = (
        each
        for each in rope_kinds(config)
        if each["rope_type"] == "longrope" or each.get("long_mscale") != each.get("short_mscale")
    )
    return [*sorted({each["original_max_position_embeddings"] for each in switching}), math.inf]


def counts_padding(config: Any) -> bool:
    """Say whether attention is scaled by a token's place in the batch, as Llama 4's is. That begins
    at `floor_scale`, far past any row of a parity check."""
    return bool(getattr(config.get_text_config(), "attn_temperature_tuning", False))


@dataclass(frozen=True)
class ModelShape:
    layers: int
    hidden: int
    vocabulary: int
    context: int | None  # the most positions the model was built for
    dtype: torch.dtype
    device: torch.device
    parts: Parts | None = field(default=None, compare=False)  # on the general path

    @classmethod
    def of(cls, model: PreTrainedModel) -> "ModelShape":
        config = model.config.get_text_config()
        return cls(
            layers=len(decoder_blocks(model)),
            hidden=config.hidden_size,
            vocabulary=config.vocab_size,
            context=getattr(
                config, "max_position_embeddings", getattr(config, "max_seq_len", None)
            ),
            dtype=model.dtype,
            device=model.device,
        )

    def width(self, site: Site) -> int:
        return self.hidden if site == "block" else self._part(site).width

    def layers_with(self, site: Site) -> tuple[int, ...]:
        return tuple(range(self.layers) if site == "block" else self._parts(site))

    def head_columns(self, heads: Sequence[int]) -> list[int]:
        """Return where these heads are in the output projection's input."""
        part = self._part("head")
        _check_names("head", heads, part.heads)
        return np.arange(part.width).reshape(part.heads, -1)[list(heads)].ravel().tolist()

    def _parts(self, site: Site) -> dict[int, Part]:
        if self.parts is None:
            raise InputError(f"The site {site!r} needs the general path.")
        return self.parts.present(site)

    def _part(self, site: Site) -> Part:
        return next(iter(self._parts(site).values()))

    def check_request(self, request: Request) -> Request:
        sampling = request.sampling
        if sampling.max_new_tokens < 1:
            raise InputError(f"max_new_tokens is {sampling.max_new_tokens}; it must be at least 1.")
        if not (isinstance(sampling.temperature, Real) and 0 <= sampling.temperature < math.inf):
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
        self._check_prompt(request.token_ids, request.edits, sampling.max_new_tokens)
        return request

    def check_reading(self, reading: Reading) -> Reading:
        self._check_prompt(reading.token_ids, reading.edits, 0)
        _check_range("position", reading.positions, len(reading.token_ids))
        self.width(reading.site)
        if reading.averaged and not reading.positions:
            raise InputError("A mean state needs one position or more.")
        if reading.candidates != "all":
            _check_range("candidate token", reading.candidates, self.vocabulary)
        return reading

    def check_continuation(self, continuation: Continuation) -> Continuation:
        if not continuation.answer:
            raise InputError("An answer to be scored has no tokens.")
        self._check_prompt(continuation.token_ids, continuation.edits, len(continuation.answer))
        _check_range("token id", continuation.answer, self.vocabulary)
        return continuation

    def _check_prompt(self, token_ids: tuple[int, ...], edits: Sequence[Edit], new: int) -> None:
        if not token_ids:
            raise InputError("A prompt has no tokens.")
        _check_range("token id", token_ids, self.vocabulary)
        if self.context is not None and len(token_ids) + new > self.context:
            raise InputError(
                f"A prompt of {len(token_ids)} tokens and {new} new ones exceed the model's "
                f"{self.context} positions. Shorten the prompt or lower max_new_tokens."
            )
        for edit in edits:
            self._check_edit(edit, len(token_ids))

    def _check_edit(self, edit: Edit, length: int) -> None:
        _check_names("position", edit.positions, length)
        _check_names("layer", edit.layers, self.layers)
        width = len(self.head_columns(edit.heads)) if edit.site == "head" else self.width(edit.site)
        if edit.heads and edit.site != "head":
            raise InputError(f"An edit names heads, so its site must be 'head', not {edit.site!r}.")
        if self.parts and edit.site != "block":
            if edit.on_answer:
                raise InputError(f"The site {edit.site!r} can be edited only in the prompt.")
            for layer in edit.layers:
                if isinstance(reason := self.parts.find(edit.site, layer), str):
                    raise InputError(f"Layer {layer} has no site {edit.site!r}: {reason}.")
        shared = (len(edit.layers), width)
        shapes = [shared] if edit.on_answer else [shared, (len(edit.positions), *shared)]
        if edit.vectors.shape not in shapes:
            raise InputError(
                f"An edit's vectors have shape {edit.vectors.shape}; "
                f"this model needs {' or '.join(map(str, shapes))}."
            )
        if not np.isfinite(edit.vectors).all():
            raise InputError("An edit's vectors are not all finite.")
        if edit.operation == "project_out" and not edit.vectors.any(-1).all():
            raise InputError("A vector of length 0 has no direction to project out.")


def _check_names(what: str, values: Sequence[int], limit: int) -> None:
    _check_range(f"edit {what}", values, limit)
    if not values or len(set(values)) < len(values):
        raise InputError(f"An edit names the {what}s {list(values)}; name one or more, once each.")


def _check_range(what: str, values: Sequence[int], limit: int) -> None:
    for value in (min(values), max(values)) if values else ():
        if not 0 <= value < limit:
            raise InputError(f"The {what} {value} is outside the range 0 to {limit - 1}.")
