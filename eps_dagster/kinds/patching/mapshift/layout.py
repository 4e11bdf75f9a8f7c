"""Place contexts and pairs in the arrays, and draw the nulls' pairings."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from eps_dagster.store import Row

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

MIN_NESTED_FOLDS = 3  # to predict, to choose the penalty on, and to fit
ALL_CELLS = "(all)"  # in a `cell` column, for a row that pools them
NO_PARTNER = -1
# Each carrier is predicted from the others, so the likeness of two carriers counts once at each.
# That can double the variance which independent carriers would give their mean.
SHARED_TRAINING = math.sqrt(2)


@dataclass(frozen=True, eq=False)
class CellPairs:
    """Each array has one entry per pair."""

    name: str
    pair_ids: Sequence[str]
    a: Indices  # among the contexts
    b: Indices
    carriers: Indices  # numbered from 0 within the cell, as are the value-pairs
    value_pairs: Indices
    values: Indices  # [pairs, 2]: of A and B, numbered likewise

    @property
    def first_context(self) -> int:
        """It is the same for cells that pair the same contexts."""
        return int(min(self.a.min(), self.b.min()))

    def partners(self, draws: int, rng: np.random.Generator) -> Indices:
        """Draw [draws, pairs]: the same value-pair at a deranged carrier, or else `NO_PARTNER`."""
        num_carriers = self.carriers.max() + 1
        if num_carriers < 2:
            return np.full((draws, len(self.a)), NO_PARTNER)
        pair_at = np.full((self.value_pairs.max() + 1, num_carriers), NO_PARTNER)
        pair_at[self.value_pairs, self.carriers] = np.arange(len(self.a))
        return pair_at[self.value_pairs, derangements(num_carriers, draws, rng)[:, self.carriers]]


@dataclass(frozen=True, eq=False)
class Layout:
    context_ids: Sequence[str]
    owners: np.ndarray  # [contexts]: the name of the cell that holds each
    folds: Indices  # [contexts]
    cells: Sequence[CellPairs]

    @property
    def pair_ids(self) -> list[str]:
        """List the pairs of one cell after another, as every array over all pairs does."""
        return [pair_id for cell in self.cells for pair_id in cell.pair_ids]

    @cached_property
    def spans(self) -> list[slice]:
        """Return where each cell's pairs lie among all."""
        ends = accumulate((len(cell.a) for cell in self.cells), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]


def lay_out(contexts: Sequence[Row], pairs: Sequence[Row], answered: Collection[str]) -> Layout:
    """Lay out the bank's rows. A context without an answer has no target, so it goes, with its
    pairs. A fold is a carrier's place among its cell's, sorted as text."""
    carriers = defaultdict(set)
    for context in contexts:
        carriers[context["cell"]].add(context["carrier"])
    kept = [context for context in contexts if context["context_id"] in answered]
    folds = [sorted(carriers[context["cell"]]).index(context["carrier"]) for context in kept]
    index = {context["context_id"]: place for place, context in enumerate(kept)}

    by_cell = defaultdict(list)
    for pair in pairs:
        if pair["is_intact"] and pair["context_a"] in index and pair["context_b"] in index:
            by_cell[pair["cell"]].append(pair)
    cells = [
        CellPairs(
            name,
            [pair["pair_id"] for pair in own],
            np.array([index[pair["context_a"]] for pair in own]),
            np.array([index[pair["context_b"]] for pair in own]),
            numbered([pair["carrier"] for pair in own]),
            numbered([(pair["value_a"], pair["value_b"]) for pair in own]),
            numbered([pair[f"value_{side}"] for pair in own for side in "ab"]).reshape(-1, 2),
        )
        for name, own in by_cell.items()
    ]
    owners = np.array([context["cell"] for context in kept])
    return Layout(list(index), owners, np.array(folds, np.intp), cells)


def derangements(size: int, draws: int, rng: np.random.Generator) -> Indices:
    """Draw [draws, size] permutations that fix nothing, uniformly. `size` is at least 2."""
    identity = np.arange(size)
    orders = np.tile(identity, (draws, 1))
    while (has_fixed_point := (orders == identity).any(axis=1)).any():
        orders[has_fixed_point] = rng.permuted(orders[has_fixed_point], axis=1)
    return orders


def numbered(names: Sequence[object]) -> Indices:
    """Equal names get equal numbers, from 0 in order of appearance."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return np.array([numbers[name] for name in names])
