"""Whose state a pair receives in each null arm.

Candidates are ranked by keyed hash, not by a shuffle, so a new cell or carrier moves few donors
and leaves the other rollouts reusable. The first candidate serves at context-end. The first that
has a prefix serves at prefix-end. A donor that the bank names is the only candidate.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, TypeVar

from eps_dagster.engine.chat import Conversation, Message
from eps_dagster.hashing import digest
from eps_dagster.names import escape
from eps_dagster.patching.bank import Cell, Context, Pair

T = TypeVar("T")


class Donor(NamedTuple):
    context: Context
    kind: Literal["target", "third_value", "own_value", "other_cell", "built_in"]
    home: str  # the partition that holds its state


def _remark(value: str, remark: str) -> Context:
    # The remark is an exchange, not a system message, so that it is a prefix in every template.
    history = (Message("user", remark), Message("assistant", "Noted, thank you."))
    conversation = Conversation(user="How should I store fresh herbs?", history=history)
    return Context("(built-in)", value, "herbs", conversation)


# For a bank in which no other cell may serve. The remarks bear on nothing that a study would vary.
BUILT_IN = (
    _remark("shelf", "The second shelf in the hallway is slightly longer than the first."),
    _remark("bus", "The bus that passes the library now stops on the other side of the road."),
    _remark("paint", "The garden gate was repainted some time during the spring."),
)


def null_donor(pair: Pair, context: Context) -> Donor:
    """A given context, as what it is to the pair."""
    home = escape(context.cell)
    if context.cell != pair.a.cell:
        return Donor(context, "other_cell", home)
    return Donor(context, "own_value" if context.value == pair.a.value else "third_value", home)


def shuffled_donors(pair: Pair, cell: Cell, seed: int) -> Iterator[Donor]:
    """From the same cell at another carrier, never with the value that steering aims at. The
    recipient's own value serves only where there is no third."""
    if named := cell.donors.get(("shuffled", pair.id)):
        yield null_donor(pair, named)
        return
    ring = _ranked(cell.carriers, seed, cell.name, pair.values)
    carriers = _starting_after(ring, ring.index(pair.carrier))[:-1]
    following = _starting_after(cell.value_pairs, cell.value_pairs.index(pair.values))
    values = dict.fromkeys([*(b for _, b in following), *(each.value for each in cell.contexts)])
    contexts = {(context.value, context.carrier): context for context in cell.contexts}
    for value in (*(value for value in values if value not in pair.values), pair.a.value):
        for carrier in carriers:
            if context := contexts.get((value, carrier)):
                yield null_donor(pair, context)


def crosstype_donors(pair: Pair, cell: Cell, cells: Sequence[Cell], seed: int) -> Iterator[Donor]:
    """From an unrelated cell: its matching value-pair and carrier if it has them, and never a
    value named like the one that steering aims at."""
    if named := cell.donors.get(("crosstype", pair.id)):
        yield null_donor(pair, named)
        return
    unrelated = {other.name: other for other in cells if _is_unrelated(cell, other)}
    index = cell.value_pairs.index(pair.values)
    for other in map(unrelated.__getitem__, _ranked(list(unrelated), seed, cell.name)):
        ranked = _ranked(other.carriers, seed, pair.id)
        carriers = sorted(ranked, key=lambda carrier: carrier != pair.carrier)
        donors = {(each.values, each.carrier): each.b for each in other.pairs}
        for values in _starting_after(other.value_pairs, index - 1):
            if values[1].casefold() != pair.b.value.casefold():
                for carrier in carriers:
                    if context := donors.get((values, carrier)):
                        yield Donor(context, "other_cell", other.home)
    yield Donor(BUILT_IN[index % len(BUILT_IN)], "built_in", cell.home)


def _is_unrelated(cell: Cell, other: Cell) -> bool:
    return not (
        other.settings.control
        or other.home == cell.home
        or (other.route is not None and other.route == cell.route)
        or (other.settings.base or other.name) == (cell.settings.base or cell.name)
    )


def _ranked(names: Sequence[str], *key: object) -> Sequence[str]:
    return _in_keyed_order(tuple(names), key)


@lru_cache(maxsize=64)  # each of a cell's pairs ranks all other cells alike
def _in_keyed_order(names: tuple[str, ...], key: tuple[object, ...]) -> Sequence[str]:
    return sorted(names, key=lambda name: digest(*key, name))


def _starting_after(items: Sequence[T], index: int) -> list[T]:
    start = (index + 1) % len(items)
    return [*items[start:], *items[:start]]
