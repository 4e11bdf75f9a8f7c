"""A bank's text consists of contexts, the pairs that they form, and the cells that group them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from eps_dagster.extend import Conversation, JudgeSettings, Rubric, escape
from eps_dagster.kinds.patching.settings import CellSettings


@dataclass(frozen=True)
class Context:
    cell: str
    value: str
    carrier: str
    conversation: Conversation
    rubric: Rubric | None = None  # what marks an answer as showing this value; none in a control

    @cached_property
    def id(self) -> str:
        return "::".join(map(escape, (self.cell, self.value, self.carrier)))


@dataclass(frozen=True)
class Pair:
    """A is the recipient and sets the floor. B is the donor and sets the ceiling."""

    cell: str
    a: Context
    b: Context

    @property
    def carrier(self) -> str:
        return self.a.carrier

    @property
    def values(self) -> tuple[str, str]:
        return self.a.value, self.b.value

    @cached_property
    def id(self) -> str:
        return f"{escape(self.cell)}::{value_pair_name(*self.values)}::{escape(self.carrier)}"


def value_pair_name(value_a: str, value_b: str) -> str:
    return "-".join(escape(value).replace("-", "~2D") for value in (value_a, value_b))


@dataclass(frozen=True, eq=False)
class Cell:
    name: str
    settings: CellSettings
    route: str | None  # its own, or its base's
    judge: JudgeSettings
    contexts: tuple[Context, ...]  # another cell's, with `contexts_from`
    pairs: tuple[Pair, ...]
    # By arm and pair id, where the bank names them itself.
    donors: Mapping[tuple[str, str], Context] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """Return the key of its partition."""
        return escape(self.name)

    @property
    def owner(self) -> str:
        """Return the partition that holds its contexts, with their states and anchors."""
        return escape(self.settings.contexts_from or self.name)

    @cached_property
    def value_pairs(self) -> tuple[tuple[str, str], ...]:
        return tuple(dict.fromkeys(pair.values for pair in self.pairs))

    @cached_property
    def carriers(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.carrier for each in self.pairs or self.contexts))

    @property
    def counts_carriers(self) -> bool:
        """Two directions between the same values share their anchors, so they are not two
        independent pairs, and the carrier is the unit of analysis."""
        return any((b, a) in self.value_pairs for a, b in self.value_pairs)
