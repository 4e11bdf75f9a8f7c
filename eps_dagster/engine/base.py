"""The continuous and the static engine share this base class and these ways to build results."""

import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from eps_dagster.engine.interface import (
    INJECTION_LIMIT,
    Engine,
    Floats,
    Generation,
    Reading,
    Readout,
    Rollout,
)
from eps_dagster.engine.shape import ModelShape
from eps_dagster.engine.taps import MOST_LOST, Taps
from eps_dagster.engine.transfer import upload
from eps_dagster.errors import EpsError

NORMALISED_AT_ONCE = 128  # rows, each in float32 and of the vocabulary's width


class ModelEngine(Engine):
    """This `Engine` wraps a transformers model, which stays usable for plain forward passes."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model.eval().requires_grad_(False)
        self.shape = ModelShape.of(model)
        keep_attention_cap(model)

    @abstractmethod
    def batch_rows(self) -> int:
        """Return the most rows that run at once. Finding out may allocate the memory for them."""

    def windows(self) -> set[int]:
        """Return the sliding windows that the engine applies itself, in tokens."""
        return set()


def keep_attention_cap(model: PreTrainedModel) -> None:
    """Before 5.21, transformers gives Gemma 2 SDPA attention, which leaves its cap out."""
    config = model.config.get_text_config()
    if getattr(config, "attn_logit_softcapping", None) and config._attn_implementation == "sdpa":
        config._attn_implementation = "eager"


def placement(model: PreTrainedModel) -> dict[str, str]:
    return {"device": str(model.device), "dtype": str(model.dtype).removeprefix("torch.")}


def make_rollout(
    ended: Generation, state_sum: Floats, injection_error: float, logits: Floats | None
) -> Rollout:
    assert ended.stop_reason is not None
    _require_finite(state_sum)
    return Rollout(
        key=ended.draw.key,
        token_ids=tuple(ended.answer),
        stop_reason=ended.stop_reason,
        answer_state=state_sum / np.float32(max(len(ended.answer), 1)),
        injection_error=float(injection_error) if ended.request.edits else None,
        logits=logits,
    )


def make_readouts(readings: Sequence[Reading], taps: Taps, logits: Tensor) -> list[Readout]:
    """`logits` is [readings, vocabulary]."""
    everything = np.arange(logits.shape[1])
    wanted = [
        everything if r.candidates == "all" else np.array(r.candidates, int) for r in readings
    ]
    counts = list(map(len, wanted))
    rows = upload(np.repeat(np.arange(len(readings)), counts), logits.device)
    totals = torch.cat([part.float().logsumexp(1) for part in logits.split(NORMALISED_AT_ONCE)])
    chosen = logits[rows, upload(np.concatenate(wanted), logits.device)].float() - totals[rows]
    columns = (
        taps.states(),
        chosen.cpu().split(counts),
        totals.tolist(),
        taps.injection_errors().tolist(),
    )
    readouts = []
    for reading, states, logprobs, total, error in zip(readings, *columns, strict=True):
        _require_finite(states.numpy())
        arrays = states.numpy().copy(), logprobs.numpy().copy()
        readouts.append(Readout(*arrays, total, error if reading.edits else None))
    return readouts


def require_landed(injection_error: float | None) -> None:
    if injection_error is None or injection_error <= INJECTION_LIMIT:
        return
    if MOST_LOST < injection_error < math.inf:
        raise EpsError(
            f"Rounding took {min(injection_error, 1):.0%} of an added vector, which is too small "
            "beside the state for the model's dtype. Raise the dose, or use float32."
        )
    raise EpsError(
        f"An edit did not reach the next layer: its error is {injection_error:.2g}. Either the "
        "states overflowed, or this model changes them between its blocks."
    )


def logprobs_of(tokens: Tensor, logits: Tensor) -> Tensor:
    """Return [tokens], from the float32 logits [tokens, vocabulary] that each token followed."""
    return logits.log_softmax(1).gather(1, tokens[:, None])[:, 0]


def _require_finite(states: Floats) -> None:
    if not np.isfinite(states).all():
        raise EpsError(
            "The model's states overflowed. Set its dtype to bfloat16 or float32 if it is "
            "float16, or make the edit smaller."
        )
