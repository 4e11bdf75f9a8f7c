"""List a run's pairs: those of its `bank.json`, or else those that its rows name, without text."""

from collections.abc import Sequence

from eps_dagster.extend import Conversation, InputError
from eps_dagster.kinds.imported.records import PairLine, PatchedLine
from eps_dagster.kinds.patching.bank.contexts import Context, Pair
from eps_dagster.kinds.patching.bank.published import (
    PublishedBank,
    cell_settings,
    published_design,
)

NO_TEXT = Conversation(user="")


def textless_pair(cell: str, owner: str, value_a: str, value_b: str, carrier: str) -> Pair:
    return Pair(cell, *(Context(owner, value, carrier, NO_TEXT) for value in (value_a, value_b)))


class Catalogue:
    def __init__(self, bank: PublishedBank | None, rows: Sequence[PairLine]) -> None:
        self.bank, self.pairs = bank, bank.pairs if bank else _named_pairs(rows)
        for row in rows:
            pair = self.pairs.get(row.pair_id)
            if pair is None:
                raise InputError(
                    f"{row.source_place}: bank.json has no pair {row.pair_id}. Are both of one run?"
                )
            named = (pair.cell, *pair.values, pair.carrier)
            if named != (row.cell, row.value_a, row.value_b, row.carrier):
                raise InputError(
                    f"{row.source_place}: elsewhere, the cell, values and carrier of {row.pair_id} "
                    f"are {', '.join(named)}."
                )
        self.cells = cell_settings(self.pairs.values(), bank)
        self.contexts = {c.id: c for pair in self.pairs.values() for c in (pair.a, pair.b)}
        self._assigned = bank.donors() if bank else {}

    def donor(self, row: PatchedLine) -> Context | None:
        """The row says what ran, and so comes before the bank."""
        pair, named = self.pairs[row.pair_id], self.pairs.get(row.donor_pair_id or "")
        if row.arm == "steered":
            return pair.b
        if row.donor_pair_id:
            return named.b if named else None
        return self._assigned.get((row.arm, pair.id))


def _named_pairs(rows: Sequence[PairLine]) -> dict[str, Pair]:
    cells = {row.cell for row in rows}
    owners = {
        name: options.contexts_from
        for name, options in published_design().cells.items()
        if options.contexts_from and options.contexts_from in cells
    }
    pairs: dict[str, Pair] = {}
    published_ids: dict[str, str] = {}
    for row in (row for row in rows if row.pair_id not in pairs):
        owner = owners.get(row.cell, row.cell)
        pair = textless_pair(row.cell, owner, row.value_a, row.value_b, row.carrier)
        if (first := published_ids.setdefault(pair.id, row.pair_id)) != row.pair_id:
            raise InputError(f"{row.source_place}: {row.pair_id} is the same pair as {first}.")
        pairs[row.pair_id] = pair
    return pairs
