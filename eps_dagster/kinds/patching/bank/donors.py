"""Choose whose state a pair receives in each null arm.

Candidates are ranked by keyed hash, not by a shuffle, so a new cell or carrier moves few donors
and leaves the other rollouts reusable. The first candidate serves at context-end. The first that
has a prefix serves at prefix-end. A donor that the bank names is the only candidate.
"""

import hashlib
import json
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from json.encoder import encode_basestring_ascii
from operator import itemgetter
from typing import Literal, NamedTuple, TypeVar

from eps_dagster.extend import digest, escape
from eps_dagster.kinds.patching.bank.built_in_donors import USUAL, built_in_donors
from eps_dagster.kinds.patching.bank.contexts import Cell, Context, Pair
from eps_dagster.kinds.patching.settings import DonorSettings

T = TypeVar("T")


class Donor(NamedTuple):
    context: Context
    kind: Literal["target", "third_value", "own_value", "other_cell", "built_in"]
    owner: str  # the partition that holds its state


class _Candidates(NamedTuple):
    of_value: dict[str, list[Context]]
    of_value_pair: dict[tuple[str, str], dict[str, Context]]  # each pair's B, by carrier


def null_donor(pair: Pair, context: Context) -> Donor:
    """Make a donor of a given context, with the kind that it has for this pair."""
    owner = escape(context.cell)
    if context.cell != pair.a.cell:
        return Donor(context, "other_cell", owner)
    return Donor(context, "own_value" if context.value == pair.a.value else "third_value", owner)


class DonorPool:
    """A pool holds the contexts that may serve at one slot. What a cell's pairs have in common is
    worked out once, so that a pair's donors cost about the same however many carriers there are."""

    def __init__(
        self,
        cells: Iterable[Cell],
        seeds: DonorSettings,
        may_serve: Callable[[Context], bool] = lambda context: True,
    ) -> None:
        self._cells, self._seeds, self._may_serve = tuple(cells), seeds, may_serve
        self._ring, self._on_ring = cache(self._rank_carriers), cache(self._place_on_ring)
        self._candidates, self._unrelated = (
            cache(self._index_candidates),
            cache(self._rank_unrelated),
        )
        self.built_in = cache(self._choose_built_in)

    def shuffled(self, pair: Pair, cell: Cell) -> Donor | None:
        """Choose from the same cell at another carrier, never with the value that steering aims at.
        The recipient's own value serves only where there is no third."""
        if named := cell.donors.get(("shuffled", pair.id)):
            return null_donor(pair, named) if self._may_serve(named) else None
        own = self._ring(cell, pair.values)[pair.carrier]
        following = _starting_after(cell.value_pairs, cell.value_pairs.index(pair.values))
        values = dict.fromkeys([*(b for _, b in following), *self._candidates(cell).of_value])
        for value in (*(value for value in values if value not in pair.values), pair.a.value):
            if placed := self._on_ring(cell, pair.values, value):
                place, context = placed[bisect_right(placed, own, key=itemgetter(0)) % len(placed)]
                if place != own:
                    return null_donor(pair, context)
        return None

    def crosstype(self, pair: Pair, cell: Cell) -> Donor | None:
        """Choose from an unrelated cell: its matching value-pair and carrier if it has them, and
        never a value named like the one that steering aims at."""
        if named := cell.donors.get(("crosstype", pair.id)):
            return null_donor(pair, named) if self._may_serve(named) else None
        index = cell.value_pairs.index(pair.values)
        for other in self._unrelated(cell):
            for values in _starting_after(other.value_pairs, index - 1):
                by_carrier = self._candidates(other).of_value_pair.get(values)
                if by_carrier and values[1].casefold() != pair.b.value.casefold():
                    carrier = pair.carrier
                    if carrier not in by_carrier:
                        carrier = _first_ranked(
                            tuple(by_carrier), self._seeds.crosstype_seed, pair.id
                        )
                    return Donor(by_carrier[carrier], "other_cell", other.owner)
        if (built_in := self.built_in(cell)) and self._may_serve(built_in[index % len(built_in)]):
            return Donor(built_in[index % len(built_in)], "built_in", cell.owner)
        return None

    def _choose_built_in(self, cell: Cell) -> Sequence[Context]:
        """Choose from the text alone, since the fingerprint needs it. Only a context with a history
        is sure to have a prefix."""
        if not self._lacks_donors(cell, lambda context: bool(context.conversation.history)):
            return USUAL
        return built_in_donors(cell, at_context_end=self._lacks_donors(cell, lambda context: True))

    def _lacks_donors(self, cell: Cell, may_serve: Callable[[Context], bool]) -> bool:
        targets = {
            p.b.value.casefold() for p in cell.pairs if ("crosstype", p.id) not in cell.donors
        }
        unrelated = (other for other in self._cells if _is_unrelated(cell, other))
        for candidate in filter(may_serve, (pair.b for other in unrelated for pair in other.pairs)):
            if not (targets := targets & {candidate.value.casefold()}):
                break
        return bool(targets)

    def _rank_unrelated(self, cell: Cell) -> Sequence[Cell]:
        unrelated = (other for other in self._cells if _is_unrelated(cell, other))
        seed = self._seeds.crosstype_seed
        return sorted(unrelated, key=lambda other: digest(seed, cell.name, other.name))

    def _rank_carriers(self, cell: Cell, values: tuple[str, str]) -> dict[str, int]:
        key = (self._seeds.shuffled_seed, cell.name, values)
        ranked = sorted(cell.carriers, key=lambda carrier: digest(*key, carrier))
        return {carrier: place for place, carrier in enumerate(ranked)}

    def _place_on_ring(
        self, cell: Cell, values: tuple[str, str], value: str
    ) -> list[tuple[int, Context]]:
        ring, candidates = self._ring(cell, values), self._candidates(cell).of_value[value]
        placed = ((ring[each.carrier], each) for each in candidates if each.carrier in ring)
        return sorted(placed, key=itemgetter(0))

    def _index_candidates(self, cell: Cell) -> _Candidates:
        candidates = _Candidates({context.value: [] for context in cell.contexts}, {})
        for context in filter(self._may_serve, cell.contexts):
            candidates.of_value[context.value].append(context)
        for pair in cell.pairs:
            if self._may_serve(pair.b):
                candidates.of_value_pair.setdefault(pair.values, {})[pair.carrier] = pair.b
        return candidates


def _is_unrelated(cell: Cell, other: Cell) -> bool:
    return not (
        other.settings.control
        or other.owner == cell.owner
        or (other.route is not None and other.route == cell.route)
        or (other.settings.base or other.name) == (cell.settings.base or cell.name)
    )


@lru_cache(maxsize=4096)  # a pair asks again for each slot
def _first_ranked(names: tuple[str, ...], *key: object) -> str:
    """Return the name with the least `digest(*key, name)`. A pair whose carrier the other cell
    lacks must hash all that it has, so the text that they share is hashed once."""
    shared = hashlib.sha256(json.dumps(key, separators=(",", ":"))[:-1].encode())

    def rank(name: str) -> bytes:
        whole = shared.copy()
        whole.update(f",{encode_basestring_ascii(name)}]".encode())
        return whole.digest()

    return min(names, key=rank)


def _starting_after(items: Sequence[T], index: int) -> list[T]:
    start = (index + 1) % len(items)
    return [*items[start:], *items[:start]]
