"""Build the `bank` asset of a ladder."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from eps_dagster.extend import Pins, Row, schema
from eps_dagster.kinds.ladder.design import DONORS, LADDER, LadderStep
from eps_dagster.kinds.ladder.settings import PLAIN
from eps_dagster.kinds.ladder.tables import SQL
from eps_dagster.kinds.patching.bank.contexts import Cell
from eps_dagster.kinds.patching.bank.rendered import TABLES, RenderedBank
from eps_dagster.kinds.patching.bank.rubrics import rubric_id
from eps_dagster.kinds.patching.steps import bank


class Bank(LadderStep, bank.Bank):
    """The bank holds the ladder's and the donors' contexts, rendered with the model's chat
    template, and the pairs of each direction. The anchor gate chooses their donors."""

    tables = {
        **TABLES,
        "direction": schema("direction kind rung"),
        "conjuncts": schema("conjunct rubric_id"),
        "plain_render": SQL.schema("ladder_plain_render"),
    }

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        direction = self.design.directions.get(partition)
        # The rest of a rung is in its contexts, but for its rank, which only the trends read.
        rung = direction and self.ladder.rungs[direction.rung].model_dump(include={"conjuncts"})
        kept = {k: v for k, v in super().settings(partition, pins).items() if k != "donors"}
        return {**kept, "rung": rung}

    def tables_of(self, cell: Cell, rendered: RenderedBank) -> dict[str, list[Row]]:
        tables = rendered.tables(cell, cell.contexts if cell.owner == cell.key else ())
        if cell.key == LADDER:
            return tables | {"plain_render": list(_plain_renders(cell, rendered))}
        if cell.key == DONORS:
            return tables | {"contexts": [r | {"is_donor_only": True} for r in tables["contexts"]]}
        direction = self.design.directions[cell.key]
        conjuncts = [
            {"cell": cell.name, "conjunct": name, "rubric_id": rubric_id(each.rubric)}
            | asdict(each.rubric)
            for name, each in self.ladder.rungs[direction.rung].conjuncts.items()
        ]
        return tables | {
            "direction": [{"direction": direction.name, **direction._asdict()}],
            "conjuncts": conjuncts,
            "rubrics": [*tables["rubrics"], *conjuncts],
        }


def _plain_renders(cell: Cell, rendered: RenderedBank) -> Iterator[Row]:
    """Check whether the plain context is what the model gets when it is given no system message."""
    for context in (each for each in cell.contexts if each.value == PLAIN):
        explicit = rendered.prompt(context).token_ids
        omitted = rendered.chat.render(replace(context.conversation, system=None)).token_ids
        lengths = {"n_tokens_explicit": len(explicit), "n_tokens_omitted": len(omitted)}
        yield {"carrier": context.carrier, **lengths, "is_equal": explicit == omitted}
