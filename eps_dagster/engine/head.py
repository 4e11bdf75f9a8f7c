"""Compute the output layer in float32, for probabilities that are read and not sampled from.

Rounded to bfloat16, logits between 16 and 32 lie on a grid of 0.125, where labels often tie.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedModel

from eps_dagster.errors import InputError

HEAD_ROWS = 8192  # of the output matrix widened at a time


def float32_logits(hidden: Tensor, weight: Tensor) -> Tensor:
    """Return [..., vocabulary], from `hidden` [..., hidden] and `weight` [vocabulary, hidden]."""
    if weight.dtype == torch.float32:
        return F.linear(hidden, weight)
    if weight.is_cuda and hidden.dtype == weight.dtype:
        flat = torch.mm(hidden.flatten(0, -2), weight.T, out_dtype=torch.float32)
        return flat.unflatten(0, hidden.shape[:-1])
    wide = hidden.float()
    return torch.cat([F.linear(wide, rows.float()) for rows in weight.split(HEAD_ROWS)], dim=-1)


@contextmanager
def float32_head(model: PreTrainedModel) -> Iterator[None]:
    """Make the model's own forward pass give float32 logits, with any cap or scale that it puts on
    them. Raise `InputError` for a model that computes them in another way."""
    if model.dtype == torch.float32:
        yield
        return
    head, has_run = model.get_output_embeddings(), False
    refusal = InputError(
        f"{type(model).__name__} has no plain output layer, so in half precision its logits would "
        "be rounded. Set its dtype to float32."
    )
    vocabulary = model.config.get_text_config().vocab_size
    if not isinstance(head, nn.Linear) or head.out_features < vocabulary:
        raise refusal

    def forward(hidden: Tensor) -> Tensor:
        nonlocal has_run
        has_run, logits = True, float32_logits(hidden, head.weight)
        return logits if head.bias is None else logits + head.bias

    vars(head)["forward"] = forward
    try:
        yield
    finally:
        del head.forward
    if not has_run:
        raise refusal
