"""A patching study's settings and cells, and the partitions that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from eps_dagster.hashing import digest
from eps_dagster.judge.settings import JudgeSettings
from eps_dagster.kinds.patching.bank import Cell, Context, Pair
from eps_dagster.kinds.patching.settings import Draws, PatchingSettings, Slot


class Block(NamedTuple):
    """One shard of the grid."""

    cell: Cell
    slot: Slot
    arm: str

    @property
    def key(self) -> str:
        return f"{self.cell.key}__{self.slot}__{self.arm}"

    @property
    def is_defined(self) -> bool:
        """Only the last prompt token decides the first token of the answer."""
        return self.slot == "ce" or self.arm != "first_token"


@dataclass(frozen=True, eq=False)
class Design:
    settings: PatchingSettings
    cells: dict[str, Cell]  # by partition key
    is_pilot: bool = False  # it keeps the whole bank, so that its donors are the full study's

    @property
    def draws(self) -> Draws:
        draws = self.settings.draws
        return Draws(anchors=min(draws.anchors, 2), grid=1) if self.is_pilot else draws

    @property
    def arms(self) -> Sequence[str]:
        return self.settings.arms

    @property
    def relaxed_gates(self) -> list[str]:
        return self.settings.gates.relaxed

    @property
    def owners(self) -> list[str]:
        """The partitions of the assets that are about contexts."""
        return list(self.cells)

    @property
    def paired(self) -> list[str]:
        """The partitions of the assets that are about pairs."""
        return [key for key, cell in self.cells.items() if cell.pairs]

    def carriers(self, cell: Cell) -> Sequence[str]:
        """Those for which answers are generated."""
        return self.gate_carriers(cell) if self.is_pilot else self.cells[cell.owner].carriers

    def pairs(self, cell: Cell) -> list[Pair]:
        carriers = set(self.carriers(cell))
        return [pair for pair in cell.pairs if pair.carrier in carriers]

    def own_contexts(self, cell: Cell) -> list[Context]:
        carriers = set(self.carriers(cell) if cell.owner == cell.key else ())
        return [context for context in cell.contexts if context.carrier in carriers]

    @cached_property
    def blocks(self) -> dict[str, Block]:
        blocks = (
            Block(self.cells[key], slot, arm)
            for key in self.paired
            for slot in self.settings.slots
            for arm in self.arms
        )
        return {block.key: block for block in blocks}

    @property
    def judges(self) -> list[JudgeSettings]:
        return list(dict.fromkeys(cell.judge for cell in self.cells.values()))

    def blocks_of(self, cell_key: str) -> list[str]:
        return self._blocks_by_cell.get(cell_key, [])

    @cached_property
    def _blocks_by_cell(self) -> dict[str, list[str]]:
        by_cell: dict[str, list[str]] = {}
        for key, block in self.blocks.items():
            by_cell.setdefault(block.cell.key, []).append(key)
        return by_cell

    def partitions_behind(self, asset: str, cell_key: str) -> Sequence[str]:
        """Those of `asset` that a SQL model reads for one cell."""
        if asset in ("grid", "judge_scores"):
            return self.blocks_of(cell_key)
        return [self.cells[cell_key].owner if asset == "anchor_scores" else cell_key]

    def with_borrowers(self, cell_key: str) -> list[str]:
        """A cell, and the cells that pair its contexts anew."""
        return [key for key, cell in self.cells.items() if cell_key in (key, cell.owner)]

    def gate_carriers(self, cell: Cell) -> list[str]:
        """The carriers on which the anchor gate judges a cell."""
        carriers = self.cells[cell.owner].carriers
        ranked = sorted(carriers, key=lambda carrier: digest("gate", cell.owner, carrier))
        return ranked[: self.settings.samples.gate_carriers]
