"""A model that fails parity on every path may still give the next token's probabilities."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NoReturn

import torch
from transformers import PreTrainedModel

from eps_dagster.engine.interface import Reading, Readout
from eps_dagster.engine.quiet import quietly
from eps_dagster.engine.static import StaticEngine
from eps_dagster.errors import InputError

TRIAL_PROMPT = tuple(range(3, 19))
LARGEST_ERROR = 0.02  # relative. The two passes differ only in how they round the logits.


class LogitsOnlyEngine(StaticEngine):
    """It reads unedited prompts one at a time, and refuses all else."""

    def __init__(self, model: PreTrainedModel, reason: str) -> None:
        super().__init__(model, max_rows=1, reason=reason)
        self._note = f"{reason}, so it gives only the next token's probabilities, without edits"

    def describe(self) -> dict[str, str]:
        return super().describe() | {"note": self._note}

    def _refuse(self, *_: object) -> NoReturn:
        raise InputError(f"Choose another model: {self._note}.")

    generate = score = _refuse  # type: ignore[assignment]

    def read(self, readings: Iterable[Reading]) -> Iterator[Readout]:
        return super().read(self._refuse() if r.edits or r.positions else r for r in readings)

    def matches_a_plain_pass(self) -> bool:
        with suppress(Exception), quietly(), torch.inference_mode():  # it has failed once already
            (readout,) = self.read([Reading(TRIAL_PROMPT, candidates="all")])
            output = self.model(input_ids=self._tensor([TRIAL_PROMPT]), use_cache=False)
            plain = output.logits[0, -1].float().cpu()
            error = torch.from_numpy(readout.logprobs) + readout.log_total - plain
            return bool(error.norm() <= LARGEST_ERROR * plain.norm())
        return False
