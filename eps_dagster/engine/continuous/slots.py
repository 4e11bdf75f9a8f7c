"""The device holds enough about each running row to decode for many steps without the host."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from eps_dagster.engine.continuous.scheduler import Row
from eps_dagster.engine.sampling import NEVER, sample
from eps_dagster.engine.shape import MAX_STOP_TOKENS, ModelShape
from eps_dagster.engine.transfer import upload

NO_TOKEN = -1


def add_states(slots: Tensor, states: Tensor, sums: Tensor) -> None:
    sums.index_add_(0, slots, states.float())


class Slots:
    """Every tensor starts with [slots]. A slot that was never started has no steps left."""

    def __init__(self, shape: ModelShape, count: int) -> None:
        self._device = shape.device
        self._integers = torch.zeros(count, 6 + MAX_STOP_TOKENS, dtype=torch.int64).to(shape.device)
        (
            self.prompt_length,
            self.prefilled,  # the prompt's length, and more in a row that was recomputed
            self.count,  # of answer tokens taken in
            self._cap,
            self._stream,
            self._stop_at,
        ) = self._integers.T[:6]
        self._stops = self._integers[:, 6:]
        self._temperature = torch.zeros(count, device=shape.device)
        self.token = torch.zeros_like(self.count)  # drawn, and not yet taken in
        self.injection_error = torch.zeros_like(self._temperature)
        self.state_sum = self._temperature.new_zeros(count, shape.layers, shape.hidden)

    def start(self, slots: Tensor, rows: Sequence[Row]) -> None:
        self._integers[slots] = upload(list(map(_integers_of, rows)), self._device)
        temperatures = [row.request.sampling.temperature for row in rows]
        self._temperature[slots] = upload(temperatures, self._device, torch.float32)
        self.state_sum.index_fill_(0, slots, 0.0)

    def is_live(self, slots: Tensor) -> Tensor:
        """Return whether the token drawn last belongs to the answer."""
        has_stopped = (self._stops[slots] == self.token[slots, None]).any(1)
        return (self.count[slots] < self._cap[slots]) & ~has_stopped

    def draw(self, slots: Tensor, logits: Tensor, score_blocks: Callable[..., Tensor]) -> None:
        steps = self.count[slots]
        tokens = sample(logits, self._stream[slots], steps, self._temperature[slots], score_blocks)
        self.token[slots] = tokens.where(steps != self._stop_at[slots], self._stops[:, 0][slots])


def _integers_of(row: Row) -> list[int]:
    sampling, draw = row.request.sampling, row.draw
    return [
        len(row.request.token_ids),
        row.length,
        len(row.answer),
        sampling.max_new_tokens,
        draw.stream,
        NEVER if draw.stop_at is None else draw.stop_at,
        *sampling.stop_token_ids,
        *[NO_TOKEN] * (MAX_STOP_TOKENS - len(sampling.stop_token_ids)),
    ]
