"""Find out how a model's blocks attend, by watching one short pass, or why they cannot be paged.

Declared support for transformers' attention interface proves little. Some models give their window
only to the mask, and others mix tokens outside attention.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel

from eps_dagster.engine.continuous.layers import Attention, Layer
from eps_dagster.engine.continuous.linear_attention import LinearAttention
from eps_dagster.engine.model_copy import sharing_weights
from eps_dagster.engine.shape import counts_padding, decoder_blocks, length_limits, rope_kinds

SURVEY = "eps_survey"
TOKENS = 3
LONGEST_ROW = 2**20  # tokens. A mask is examined this far, unless the model's context is shorter.
# The other kinds change their frequencies with the length of the batch.
FIXED_ROPES = ("default", "linear", "llama3", "yarn", "proportional")
# The mask decides what the first two ask for, and the others have no effect here.
IGNORED_ARGUMENTS = {"sliding_window", "is_causal", "position_ids", "dropout"}


class Unsupported(Exception):
    """The message says what keeps the decode loop from computing a model exactly."""


def check_settings(model: PreTrainedModel) -> None:
    """Raise `Unsupported` for what shows without running the model."""
    if getattr(model, "is_quantized", False):
        raise Unsupported("the model is quantised")
    for rope in rope_kinds(model.config):
        if rope["rope_type"] not in FIXED_ROPES:
            raise Unsupported(f"the model has {rope['rope_type']} rotary embeddings")
    if len(length_limits(model.config)) > 1:
        raise Unsupported("the scale of the model's rotary embeddings depends on the length")
    if counts_padding(model.config):
        raise Unsupported("the model's attention temperature depends on a token's place in a batch")


def survey(model: PreTrainedModel) -> list[Layer]:
    """Return a record for each block, or raise `Unsupported`."""
    watched: Any = sharing_weights(model)
    watched.config._attn_implementation = SURVEY
    blocks = decoder_blocks(watched)
    for module in blocks.modules():
        if isinstance(module, nn.Conv1d):
            raise Unsupported("the model has convolutions over tokens")
        is_linear = isinstance(module, LinearAttention)
        vars(module)["surveyed"] = [module.net] if is_linear else []
        if is_linear:
            vars(module)["forward"] = lambda hidden_states, **_: hidden_states
    positions = torch.arange(TOKENS, device=model.device)[None]
    watched(input_ids=torch.zeros_like(positions), position_ids=positions, use_cache=False)

    layers = []
    for index, block in enumerate(blocks):
        calls = [call for module in block.modules() for call in vars(module)["surveyed"]]
        if len(calls) != 1:
            raise Unsupported(
                f"block {index} calls transformers' attention interface {len(calls)} times"
            )
        layers += calls
    return layers


def _note_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Any,
    *,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    marks = vars(attention_mask.untyped_storage()) if isinstance(attention_mask, Tensor) else {}
    if "window" not in marks:
        raise Unsupported("the model's attention mask is neither causal nor a sliding window")
    for name, given in others.items():
        if name not in IGNORED_ARGUMENTS and given is not None and given is not False:
            raise Unsupported(f"the model's attention takes the unknown argument {name}")
    (_, heads, _, dim), (_, kv_heads, _, value_dim) = query.shape, value.shape
    if key.shape != (1, kv_heads, TOKENS, dim) or heads % kv_heads or value_dim > dim:
        raise Unsupported("the model's keys and values are not one for each token and head")
    scale = dim**-0.5 if scaling is None else float(scaling)
    sinks = None if s_aux is None else s_aux.detach().float().reshape(heads)
    attention = Attention(kv_heads, dim, scale, marks["window"], softcap or None, sinks)
    vars(module)["surveyed"].append(attention)
    return value.new_zeros(1, TOKENS, heads, value_dim), None


def _read_mask(
    *,
    mask_function: Callable[..., Tensor],
    config: Any,
    device: torch.device,
    dtype: torch.dtype,
    **_: Any,
) -> Tensor:
    """Return a blank mask. If the real one is causal, its storage is marked with the window. So a
    view of it keeps the mark, and a mask that the model derives from it has none."""
    length = min(getattr(config, "max_position_embeddings", None) or LONGEST_ROW, LONGEST_ROW)
    keys = torch.arange(length, device=device)
    queries = keys[[0, 1, length // 3, length // 2 + 1, length - 1], None]
    is_visible = mask_function(keys[0], keys[0], queries, keys)
    window = int(is_visible[-1].sum())
    blank = torch.zeros(1, 1, TOKENS, TOKENS, dtype=dtype, device=device)
    if torch.equal(is_visible, (keys <= queries) & (keys > queries - window)):
        vars(blank.untyped_storage())["window"] = window if window < length else None
    return blank


AttentionInterface.register(SURVEY, _note_attention)
AttentionMaskInterface.register(SURVEY, _read_mask)
