"""Carry out the scheduler's decisions on the device. Work is queued, not waited for."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from eps_dagster.engine.answer_edits import AnswerEdits
from eps_dagster.engine.base import logprobs_of, make_rollout, require_landed
from eps_dagster.engine.continuous.batch import Batch, Prompt, pack
from eps_dagster.engine.continuous.cache import Cache
from eps_dagster.engine.continuous.decoder import Decoder
from eps_dagster.engine.continuous.graphs import GraphedStep
from eps_dagster.engine.continuous.prefixes import branches
from eps_dagster.engine.continuous.scheduler import Admission, Capacity, Row
from eps_dagster.engine.continuous.slots import Slots
from eps_dagster.engine.interface import Floats, Reading, Rollout, with_answer
from eps_dagster.engine.shape import ModelShape
from eps_dagster.engine.taps import Taps
from eps_dagster.engine.transfer import Download, upload

SCORED_AT_ONCE = 128  # tokens, each with a float32 row of the vocabulary's width


class Runner:
    def __init__(
        self, decoder: Decoder, shape: ModelShape, capacity: Capacity, prefill_tokens: int
    ) -> None:
        self.capacity = capacity
        self.cache = Cache(decoder.layers, shape, capacity)
        self._decoder, self._shape, self._prefill_tokens = decoder, shape, prefill_tokens
        self._slots = Slots(shape, capacity.rows + 1)
        self._step_logits = self._empty(capacity.rows, shape.vocabulary)
        self._num_mapped = [0] * capacity.rows  # how many of each slot's pages the device knows
        self._evicted: dict[Row, tuple[Tensor, Tensor]] = {}
        self._kept_logits: dict[Row, list[Tensor]] = {}
        kernels, apply = decoder.kernels, decoder.kernels.apply_edits
        self._answer_edits = AnswerEdits(shape, capacity.rows + 1, capacity.answer_depth, apply)
        self._graphs: dict[bool, GraphedStep] = {}  # by whether the step edits
        for edits in sorted({False, capacity.answer_depth > 0}) if kernels.use_graphs else ():
            step, idle = partial(self._step, edits), self.cache.scratch_slot
            self._graphs[edits] = GraphedStep(step, capacity.rows, idle, shape.device)

    def forget_rows(self) -> None:
        """Drop what a call that was abandoned left behind."""
        self._evicted.clear()
        self._kept_logits.clear()

    def prefill_together(self, prompts: Sequence[tuple[int, ...]]) -> Tensor:
        """Return the last states of sorted, unedited prompts, which all fit in the cache."""
        cache, shape = self.cache, self._shape
        last = self._empty(len(prompts), shape.hidden)
        for round_ in branches(prompts, cache.page_size):
            cache.map_pages(
                [(b.prompt.slot, *entry) for b in round_ for entry in enumerate(b.pages)]
            )
            for branch in round_:
                if branch.origin:
                    (slot, page), own = branch.origin, branch.prompt
                    cache.fork((slot, own.slot), (page, branch.pages[own.start // cache.page_size]))
            runs = [branch.prompt for branch in round_]
            slots, ends = np.array([(run.slot, len(run.tokens) - 1) for run in runs]).T
            for batch, owners, positions in pack(runs, self._prefill_tokens, shape.device):
                hidden = self._decoder.prefill(batch, cache, record=lambda layer, hidden: None)
                ended = np.flatnonzero(positions == ends[owners])
                last[self._upload(slots[owners[ended]])] = hidden[self._upload(ended)]
        return last

    def score(self, admissions: Sequence[Admission], answers: Sequence[Sequence[int]]) -> Tensor:
        """Return the log-probabilities of all answers' tokens, end to end. Each admission holds a
        prompt and its answer but for the last token."""
        starts = [len(a.tokens) - len(each) for a, each in zip(admissions, answers, strict=True)]
        taps, states = self.prefill(admissions, kept_from=starts)
        require_landed(taps.injection_errors().max().item())
        tokens = self._upload(np.concatenate(answers))
        parts = zip(tokens.split(SCORED_AT_ONCE), states.split(SCORED_AT_ONCE), strict=True)
        logits = self._decoder.float32_logits
        return torch.cat([logprobs_of(part, logits(own)) for part, own in parts])

    def prefill(
        self,
        admissions: Sequence[Admission],
        readings: Sequence[Reading] = (),
        kept_from: Sequence[int] = (),
    ) -> tuple[Taps, Tensor]:
        """Bring each admission's first row into the cache. Return the taps, and the last block's
        outputs from each prompt's position in `kept_from` on, by default its last."""
        kept_from = kept_from or [len(admission.tokens) - 1 for admission in admissions]
        firsts = [admission.rows[0] for admission in admissions]
        self._map_pages(firsts, are_new=True)
        prompts = [Prompt(a.rows[0].slot, a.tokens, a.start) for a in admissions]
        edits = [with_answer(row.request, row.answer)[1] for row in firsts]
        taps = Taps(self._shape, edits, readings)
        kept = []
        for batch, owners, positions in pack(prompts, self._prefill_tokens, self._shape.device):
            taps.aim(owners, positions)
            hidden = self._decoder.prefill(batch, self.cache, record=taps.record, edit=taps.edit)
            wanted = np.flatnonzero(positions >= np.array(kept_from)[owners])
            kept.append(hidden[self._upload(wanted)])
        return taps, torch.cat(kept)

    def start(self, admissions: Sequence[Admission]) -> None:
        """Prefill, fork the draws, and draw each row's first token."""
        if not admissions:
            return
        taps, last = self.prefill(admissions)
        logits = self._decoder.logits(last)
        for first, *forks in (admission.rows for admission in admissions):
            for fork in forks:
                self.cache.fork((first.slot, fork.slot), (first.pages[-1], fork.pages[-1]))
        self._map_pages([fork for a in admissions for fork in a.rows[1:]], are_new=True)

        rows = [row for admission in admissions for row in admission.rows]
        owners = self._upload([i for i, a in enumerate(admissions) for _ in a.rows])
        slots, logits = self._upload([row.slot for row in rows]), logits[owners]
        self._slots.start(slots, rows)
        self._answer_edits.start(slots, rows)
        self._slots.injection_error[slots] = taps.injection_errors()[owners]
        self._slots.draw(slots, logits, self._decoder.kernels.block_scores)
        for index, row in enumerate(rows):
            if row in self._evicted:
                state_sum, error = self._evicted.pop(row)
                self._slots.state_sum[row.slot] = state_sum
                self._slots.injection_error[row.slot].clamp_(min=error)
            if row.draw.keep_logits:
                kept = self._kept_logits.setdefault(row, [])
                kept[len(row.answer) :] = [logits[index].clone()]

    def save_evicted(self, rows: Sequence[Row]) -> None:
        """Save the results of evicted rows that recomputing them does not bring back."""
        for row in rows:
            sums, errors = self._results([row])
            self._evicted[row] = sums[0], errors[0]

    def decode(self, rows: Sequence[Row], steps: int) -> Download:
        """Return [rows, steps + 1]: the token that went into each step, and then the next one."""
        self._map_pages(rows, are_new=False)
        slots = self._upload([row.slot for row in rows])
        edits = any(row.request.answer_depth for row in rows)
        step: Callable[[], None] = partial(self._step, edits, slots)
        if self._graphs:
            step = self._graphs[edits].bind(slots)
        keeping = [(i, self._kept_logits[r]) for i, r in enumerate(rows) if r.draw.keep_logits]
        drawn = [self._slots.token[slots]]
        for _ in range(steps):
            step()
            drawn.append(self._slots.token[slots])
            for index, kept in keeping:
                kept.append(self._step_logits[index].clone())
        return Download(torch.stack(drawn, dim=1))

    def collect(self, rows: Sequence[Row]) -> Iterator[Rollout]:
        """Start copying ended rows' results before their slots are reused. Iterating waits."""
        sums, errors = map(Download, self._results(rows))
        logits = [self._take_logits(row) for row in rows]

        def rollouts() -> Iterator[Rollout]:
            for results in zip(rows, sums.wait(), errors.wait(), logits, strict=True):
                yield make_rollout(*results)

        return rollouts()

    def _results(self, rows: Sequence[Row]) -> tuple[Tensor, Tensor]:
        """Return copies of the rows' state sums and injection errors."""
        slots = self._upload([row.slot for row in rows])
        errors = self._answer_edits.checked(slots, rows, self._slots.injection_error[slots])
        return self._slots.state_sum[slots], errors

    def _step(self, edits: bool, slots: Tensor) -> None:
        """Take in each row's last token and draw its next. Rows that have ended idle in the scratch
        slot, so the host need not look at a token before it queues the next step."""
        table, shape = self._slots, self._shape
        is_live = table.is_live(slots)
        slots = slots.where(is_live, self.cache.scratch_slot)
        positions = (table.prompt_length[slots] + table.count[slots]) * is_live
        batch = Batch(
            tokens=table.token[slots] * is_live,
            positions=positions,
            slots=slots,
            bounds=torch.arange(len(slots) + 1, device=shape.device),
            ages=positions - table.prefilled[slots],
        )
        states: list[Tensor] = []

        def record(layer: int, hidden: Tensor) -> None:
            states.append(hidden)

        edit = partial(self._answer_edits.edit, slots) if edits else None
        logits = self._decoder.decode(batch, self.cache, record=record, edit=edit)
        self._decoder.kernels.add_states(slots, torch.stack(states, dim=1), table.state_sum)
        table.count[slots] += 1
        self._step_logits[: len(slots)] = logits
        table.draw(slots, logits, self._decoder.kernels.block_scores)

    def _map_pages(self, rows: Sequence[Row], *, are_new: bool) -> None:
        entries = []
        for row in rows:
            known = 0 if are_new else self._num_mapped[row.slot]
            entries += [(row.slot, i, row.pages[i]) for i in range(known, len(row.pages))]
            self._num_mapped[row.slot] = len(row.pages)
        self.cache.map_pages(entries)

    def _take_logits(self, row: Row) -> Floats | None:
        if not row.draw.keep_logits:
            return None
        kept = torch.stack([logits.cpu() for logits in self._kept_logits.pop(row)])
        return kept[: len(row.answer)].float().numpy()

    def _upload(self, integers: Sequence[int] | np.ndarray) -> Tensor:
        return upload(integers, self._shape.device)

    def _empty(self, *size: int) -> Tensor:
        return torch.empty(size, dtype=self._shape.dtype, device=self._shape.device)
