"""The `bank` asset: the study's text, rendered for its model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import pyarrow as pa

from eps_dagster.hashing import digest
from eps_dagster.patching.bank import Cell, Context, Pair
from eps_dagster.patching.design import Block, Design
from eps_dagster.patching.donors import BUILT_IN, Donor, crosstype_donors, shuffled_donors
from eps_dagster.patching.rendered_bank import NO_PREFIX, TABLES, RenderedBank, donor_columns
from eps_dagster.patching.settings import ARMS, SLOTS, TokenIdentityGate
from eps_dagster.patching.steps.base import DesignStep
from eps_dagster.pipeline.gates import Finding, Gate
from eps_dagster.pipeline.job import Job
from eps_dagster.pipeline.models import Pins
from eps_dagster.pipeline.services import Services
from eps_dagster.pipeline.step import Output, Outputs
from eps_dagster.store.shard import Row, Shard


class Bank(DesignStep):
    """Contexts rendered with the model's chat template, their pairs and slots, and the donor of
    every pair in every arm."""

    name = "bank"
    tables: Mapping[str, pa.Schema] = TABLES
    kinds = ("huggingface", "parquet")

    def partitions(self) -> Sequence[str]:
        return list(self.design.cells)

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
        rendered = RenderedBank(model, self.options.sampling.max_new_tokens)
        for job in jobs:
            tables = self.tables_of(self.design.cells[job.partition], rendered)
            yield job, Output(tables, model.record())

    def tables_of(self, cell: Cell, rendered: RenderedBank) -> dict[str, list[Row]]:
        donors = _Donors(self.design, rendered)
        tables = rendered.tables(cell, donors.held_contexts(cell))
        return tables | {"donors": donors.rows(cell, tables["pairs"])}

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
    if not pairs:
        return Finding(True, "it holds only contexts")
    dropped = [pair for pair in pairs if not pair["is_intact"]]
    intact = len(pairs) - len(dropped)
    message = f"{intact} of {len(pairs)} pairs differ only at the locus {cell['locus']}"
    if dropped:
        message += (
            f"; {dropped[0]['pair_id']} is {dropped[0]['locus']}. Make the rest of its two rows "
            "the same, or declare the cell's `locus`."
        )
    return Finding(not dropped, message, dropped, intact / len(pairs) >= limits.min_share)


class _Donors:
    def __init__(self, design: Design, rendered: RenderedBank) -> None:
        self._design, self._prompt = design, rendered.prompt

    def rows(self, cell: Cell, pairs: Sequence[Row]) -> list[Row]:
        intact = [pair for pair, row in zip(cell.pairs, pairs, strict=True) if row["is_intact"]]
        blocks = (Block(cell, slot, arm) for slot in SLOTS for arm in ARMS)
        return [self._row(pair, block) for block in blocks if block.is_defined for pair in intact]

    def held_contexts(self, cell: Cell) -> Sequence[Context]:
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

    def _row(self, pair: Pair, block: Block) -> Row:
        row = {"cell": pair.cell, "pair_id": pair.id, "slot": block.slot, "arm": block.arm}
        if not (self._has_slot(pair.a, block) and self._has_slot(pair.b, block)):
            return row | {"excluded_reason": NO_PREFIX}
        if (donor := self._donor(pair, block)) is None:
            return row | {"excluded_reason": "no context may serve as its donor"}
        return row | donor_columns(donor)
