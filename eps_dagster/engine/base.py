"""The continuous and the static engine share this base class and these ways to build results."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from eps_dagster.engine.interface import Engine, Floats, Generation, Reading, Readout, Rollout
from eps_dagster.engine.shape import ModelShape
from eps_dagster.engine.taps import Site
from eps_dagster.engine.transfer import upload
from eps_dagster.errors import EpsError

NORMALISED_AT_ONCE = 128  # rows, each in float32 and of the vocabulary's width


class ModelEngine(Engine):
    """This `Engine` wraps a transformers model, which stays usable for plain forward passes."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model.eval().requires_grad_(False)
        self.shape = ModelShape.of(model)

    @abstractmethod
    def batch_rows(self) -> int:
        """Return the most rows that run at once. Finding out may allocate the memory for them."""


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
        injection_error=None if ended.request.edit is None else float(injection_error),
        logits=logits,
    )


def watched_sites(readings: Sequence[Reading]) -> list[Site]:
    return [(i, position) for i, reading in enumerate(readings) for position in reading.positions]


def make_readouts(readings: Sequence[Reading], states: Tensor, logits: Tensor) -> list[Readout]:
    """`states` follows `watched_sites`, and `logits` is [readings, vocabulary]."""
    per_reading = states.float().cpu().split([len(reading.positions) for reading in readings])
    everything = np.arange(logits.shape[1])
    wanted = [
        everything if r.candidates == "all" else np.array(r.candidates, int) for r in readings
    ]
    counts = list(map(len, wanted))
    rows = upload(np.repeat(np.arange(len(readings)), counts), logits.device)
    totals = torch.cat([part.float().logsumexp(1) for part in logits.split(NORMALISED_AT_ONCE)])
    chosen = logits[rows, upload(np.concatenate(wanted), logits.device)].float() - totals[rows]
    readouts = []
    for own_states, logprobs in zip(per_reading, chosen.cpu().split(counts), strict=True):
        _require_finite(own_states.numpy())
        readouts.append(Readout(own_states.numpy().copy(), logprobs.numpy().copy()))
    return readouts


def logprobs_of(tokens: Tensor, logits: Tensor) -> Tensor:
    """Return [tokens], from the float32 logits [tokens, vocabulary] that each token followed."""
    return logits.log_softmax(1).gather(1, tokens[:, None])[:, 0]


def _require_finite(states: Floats) -> None:
    if not np.isfinite(states).all():
        raise EpsError(
            "The model's states overflowed. Set its dtype to bfloat16 or float32 if it is "
            "float16, or make the edit smaller."
        )
