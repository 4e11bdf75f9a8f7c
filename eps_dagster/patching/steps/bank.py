"""The `bank` asset: the study's text, rendered for its model."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import pyarrow as pa

from eps_dagster.engine.chat import Prompt
from eps_dagster.engine.model_facts import read_model_facts
from eps_dagster.errors import InputError
from eps_dagster.hashing import digest
from eps_dagster.patching.bank import Cell, Context, Pair
from eps_dagster.patching.design import Block, Design
from eps_dagster.patching.donors import BUILT_IN, Donor, crosstype_donors, shuffled_donors
from eps_dagster.patching.locus import VALID, cell_locus, token_locus
from eps_dagster.patching.rubrics import RUBRICS, rubric_id
from eps_dagster.patching.settings import ARMS, SLOTS, TokenIdentityGate
from eps_dagster.patching.steps.base import CellStep
from eps_dagster.pipeline.gates import Finding, Gate
from eps_dagster.pipeline.job import Job
from eps_dagster.pipeline.models import Model, Pins
from eps_dagster.pipeline.services import Services
from eps_dagster.pipeline.step import Output, Outputs
from eps_dagster.pipeline.tables import schema
from eps_dagster.store.shard import Row, Shard

TOKENS = pa.list_(pa.int32())

# Kept apart by what reads them, so that a new rubric, say, leaves the generated assets current.
TABLES = {
    "contexts": schema(
        "context_id cell value carrier system history user role_header prompt",
        token_ids=TOKENS,
        prefix_length=pa.int64(),
        is_donor_only=pa.bool_(),
    ),
    "pairs": schema(
        "pair_id cell carrier value_a value_b context_a context_b locus",
        is_intact=pa.bool_(),
        len_delta=pa.int64(),
    ),
    "donors": schema(
        "cell pair_id slot arm donor_cell donor_context_id donor_value donor_kind donor_home "
        "excluded_reason"
    ),
    "rubrics": RUBRICS,
    "pair_rubrics": schema("pair_id rubric_a rubric_b"),
    "cell": schema("cell locus route base", level=pa.int64()),
    "model": schema(
        "", num_layers=pa.int64(), layer_types=pa.list_(pa.string()), stop_token_ids=TOKENS
    ),
}


class Bank(CellStep):
    """Contexts rendered with the model's chat template, their pairs and slots, and the donor of
    every pair in every arm."""

    name = "bank"
    tables = TABLES
    kinds = ("huggingface", "parquet")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {
            "bank": self._text_digest,  # of every cell, since any may give this one donors
            "model": pins.model(self.options.model).chat_identity,
            "donors": self.options.donors.model_dump(),
            "max_new_tokens": self.options.sampling.max_new_tokens,
        }

    def gates(self) -> Sequence[Gate[Any]]:
        return [Gate("token_identity", self.options.gates.token_identity, pairs_are_minimal)]

    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        model = services.pins.model(self.options.model)
        rendered = _RenderedBank(self.design, model)
        for job in jobs:
            yield job, Output(rendered.tables(self.design.cells[job.partition]), model.record())

    @cached_property
    def _text_digest(self) -> str:
        return digest(
            [
                (
                    cell.name,
                    cell.settings.model_dump(exclude={"judge", "family"}),
                    [asdict(context) for context in cell.contexts],
                    *([*key, donor.id] for key, donor in sorted(cell.donors.items())),
                )
                for cell in self.design.cells.values()
            ]
        )


def pairs_are_minimal(shard: Shard, job: Job, limits: TokenIdentityGate) -> Finding:
    """A pair's two prompts differ at their cell's locus, and are the same tokens elsewhere. Other
    pairs are dropped."""
    pairs, (cell,) = shard.rows("pairs", ["pair_id", "locus", "is_intact"]), shard.rows("cell")
    dropped = [pair for pair in pairs if not pair["is_intact"]]
    intact = len(pairs) - len(dropped)
    message = f"{intact} of {len(pairs)} pairs differ only at the locus {cell['locus']}"
    if dropped:
        message += (
            f"; {dropped[0]['pair_id']} is {dropped[0]['locus']}. Make the rest of its two rows "
            "the same, or declare the cell's `locus`."
        )
    return Finding(not dropped, message, dropped, intact / len(pairs) >= limits.min_share)


def context_columns(context: Context) -> Row:
    conversation = asdict(context.conversation)
    history = conversation["history"]
    return conversation | {
        "context_id": context.id,
        "cell": context.cell,
        "value": context.value,
        "carrier": context.carrier,
        "history": json.dumps(history, ensure_ascii=False) if history else None,
        "is_donor_only": context in BUILT_IN,
    }


def pair_columns(pair: Pair) -> Row:
    return {
        "pair_id": pair.id,
        "cell": pair.cell,
        "carrier": pair.carrier,
        "value_a": pair.a.value,
        "value_b": pair.b.value,
        "context_a": pair.a.id,
        "context_b": pair.b.id,
    }


def donor_columns(donor: Donor) -> Row:
    return {
        "donor_cell": donor.context.cell,
        "donor_context_id": donor.context.id,
        "donor_value": donor.context.value,
        "donor_kind": donor.kind,
        "donor_home": donor.home,
    }


class _RenderedBank:
    def __init__(self, design: Design, model: Model) -> None:
        self._design, self._chat = design, model.load_chat()
        self._facts = read_model_facts(model.checkpoint.folder(weights=False), self._chat)
        self._prompts: dict[str, Prompt] = {}

    def tables(self, cell: Cell) -> dict[str, list[Row]]:
        locus = cell_locus(cell, self._is_system_in_query)
        pairs = [self._pair_row(pair, locus) for pair in cell.pairs]
        intact = [pair for pair, row in zip(cell.pairs, pairs, strict=True) if row["is_intact"]]
        scored = [(p.id, p.a.rubric, p.b.rubric) for p in intact if p.a.rubric and p.b.rubric]
        rubrics = {rubric_id(rubric): rubric for _, *both in scored for rubric in both}
        about = cell.settings.model_dump(include={"base", "level"})
        return {
            "contexts": [self._context_row(context) for context in self._held_contexts(cell)],
            "pairs": pairs,
            "donors": [
                self._donor_row(pair, block)
                for block in (Block(cell, slot, arm) for slot in SLOTS for arm in ARMS)
                for pair in intact
                if block.is_defined
            ],
            "rubrics": [
                {"cell": cell.name, "rubric_id": key, **asdict(rubric)}
                for key, rubric in rubrics.items()
            ],
            "pair_rubrics": [
                {"pair_id": pair_id, "rubric_a": rubric_id(a), "rubric_b": rubric_id(b)}
                for pair_id, a, b in scored
            ],
            "cell": [{"cell": cell.name, "locus": locus, "route": cell.route, **about}],
            "model": [asdict(self._facts)],
        }

    def _prompt(self, context: Context) -> Prompt:
        if context.id not in self._prompts:
            try:
                prompt = self._chat.render(context.conversation)
            except InputError as error:
                raise InputError(f"Context {context.id}: {error}") from error
            cap, window = self._design.settings.sampling.max_new_tokens, self._facts.context_window
            if window and len(prompt.token_ids) + cap > window:
                raise InputError(
                    f"Context {context.id} has {len(prompt.token_ids)} tokens, and with {cap} new "
                    f"ones it exceeds the model's window of {window}. Shorten it, or lower "
                    "sampling.max_new_tokens."
                )
            self._prompts[context.id] = prompt
        return self._prompts[context.id]

    def _is_system_in_query(self, context: Context) -> bool:
        prompt, system = self._prompt(context), (context.conversation.system or "").strip()
        turn = self._chat.decode(prompt.token_ids[prompt.prefix_length :])
        return system in turn and system not in context.conversation.user

    def _held_contexts(self, cell: Cell) -> Sequence[Context]:
        if cell.home != cell.key:
            return ()
        donors = (
            self._donor(pair, Block(tenant, slot, "crosstype"))
            for tenant in map(self._design.cells.__getitem__, self._design.tenants(cell.key))
            for pair in tenant.pairs
            for slot in SLOTS
        )
        needs_built_in = any(donor and donor.kind == "built_in" for donor in donors)
        return (*cell.contexts, *(BUILT_IN if needs_built_in else ()))

    def _context_row(self, context: Context) -> Row:
        prompt = self._prompt(context)
        return context_columns(context) | {
            "prompt": prompt.text,
            "token_ids": prompt.token_ids,
            "prefix_length": prompt.prefix_length,
        }

    def _pair_row(self, pair: Pair, expected_locus: str) -> Row:
        a, b = self._prompt(pair.a), self._prompt(pair.b)
        locus = token_locus(a, b)
        return pair_columns(pair) | {
            "locus": locus,
            "is_intact": locus == expected_locus and locus in VALID,
            "len_delta": len(b.token_ids) - len(a.token_ids),
        }

    def _donor(self, pair: Pair, block: Block) -> Donor | None:
        cell, seeds = block.cell, self._design.settings.donors
        candidates: Iterable[Donor] = [Donor(pair.b, "target", cell.home)]
        if block.arm == "shuffled":
            candidates = shuffled_donors(pair, cell, seeds.shuffled_seed)
        elif block.arm == "crosstype":
            cells = list(self._design.cells.values())
            candidates = crosstype_donors(pair, cell, cells, seeds.crosstype_seed)
        return next((each for each in candidates if self._has_slot(each.context, block)), None)

    def _has_slot(self, context: Context, block: Block) -> bool:
        return block.slot == "ce" or self._prompt(context).prefix_length > 0

    def _donor_row(self, pair: Pair, block: Block) -> Row:
        row = {"cell": pair.cell, "pair_id": pair.id, "slot": block.slot, "arm": block.arm}
        if not (self._has_slot(pair.a, block) and self._has_slot(pair.b, block)):
            return row | {"excluded_reason": "a context of the pair has no prefix in this template"}
        if (donor := self._donor(pair, block)) is None:
            return row | {"excluded_reason": "no context may serve as its donor"}
        return row | donor_columns(donor)
