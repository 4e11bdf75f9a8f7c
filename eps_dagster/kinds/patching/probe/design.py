"""Choose the states that a calibrated probe may use, and the relabellings that make its null."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product

import numpy as np
from numpy.typing import NDArray

from eps_dagster.kinds.patching.settings.analysis import ProbeSettings

Values = tuple[str, str]
# By value-pair and carrier, the keys of states A and B. Equal keys mean equal tokens to the slot.
PairKeys = Mapping[Values, Mapping[str, tuple[str, str]]]


@dataclass(frozen=True, eq=False)
class ProbeDesign:
    """No state of these pairs occurs at two carriers, so a held-out state is never trained on. A
    state is named by its place in `keys`."""

    keys: list[str]
    pairs: dict[Values, dict[str, tuple[int, int]]]  # each with two carriers or more

    @property
    def num_carriers(self) -> int:
        return len({carrier for by_carrier in self.pairs.values() for carrier in by_carrier})

    @cached_property
    def exchangeable(self) -> list[tuple[int, ...]]:
        """Return the sets of states that pairs link. Value-pairs share states, so relabelling each
        by itself would treat their AUCs as independent, and narrow the null."""
        from scipy.cluster.hierarchy import DisjointSet  # slow to load

        linked = DisjointSet(range(len(self.keys)))
        for by_carrier in self.pairs.values():
            for a, b in by_carrier.values():
                linked.merge(a, b)
        return sorted(tuple(sorted(states)) for states in linked.subsets())

    @property
    def smallest_p(self) -> float:
        """Relabelling all carriers alike leaves the AUC as it is, so one does not count."""
        firsts = {next(iter(by_carrier.values()))[0] for by_carrier in self.pairs.values()}
        free = (states for states in self.exchangeable if firsts.isdisjoint(states))
        return math.prod(1 / math.factorial(len(states)) for states in free)

    def relabellings(self, settings: ProbeSettings) -> NDArray[np.intp]:
        """Return the state that stands in for each, as [labellings, states], the true one first.
        All are listed if there are few, and never fewer than the test's level needs."""
        draws = max(settings.permutations, math.ceil(1 / settings.alpha) if settings.alpha else 0)
        groups = self.exchangeable
        if math.prod(math.factorial(len(states)) for states in groups) <= draws + 1:
            listed = np.array([sum(each, ()) for each in product(*map(permutations, groups))])
            return listed[:, np.argsort(listed[0])]
        rng = np.random.default_rng(settings.seed)
        orders = np.tile(np.arange(len(self.keys)), (draws + 1, 1))
        for states in groups:
            orders[1:, states] = rng.permuted(orders[1:, states], axis=1)
        return orders

    def chains(self, min_carriers: int) -> Iterator[NDArray[np.intp]]:
        """Yield the states of a, b and c as [carriers, 3], for all value-pairs a -> b, b -> c."""
        for ((a, b), first), ((start, c), second) in permutations(self.pairs.items(), 2):
            chain = [(*both, second[at][1]) for at, both in first.items() if at in second]
            chain = [states for states in chain if len(set(states)) == 3]
            if start == b and c != a and len(chain) >= min_carriers:
                yield np.array(chain)


def distinct_pairs(keys: PairKeys) -> ProbeDesign:
    """A state belongs to the first carrier that has it, and other carriers' pairs with it are left
    out. So is a pair whose sides are one state."""
    owners: dict[str, str] = {}
    kept: dict[Values, dict[str, tuple[str, str]]] = defaultdict(dict)
    for carrier, values in sorted((at, pair) for pair in keys for at in keys[pair]):
        a, b = keys[values][carrier]
        if a != b and owners.get(a, carrier) == owners.get(b, carrier) == carrier:
            owners[a] = owners[b] = carrier
            kept[values][carrier] = a, b
    usable = {values: own for values, own in sorted(kept.items()) if len(own) > 1}
    used = dict.fromkeys(key for own in usable.values() for both in own.values() for key in both)
    place = {key: number for number, key in enumerate(used)}
    pairs = {
        values: {carrier: (place[a], place[b]) for carrier, (a, b) in own.items()}
        for values, own in usable.items()
    }
    return ProbeDesign(list(used), pairs)
