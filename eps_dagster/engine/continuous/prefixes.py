"""Prefill prompts as a tree, so that a shared prefix is computed once. This needs no tensors.

A recurrent state exists only for a row's last token. So a row stops where others branch off, they
copy its memory, and all go on in the next round.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice, pairwise

from eps_dagster.engine.continuous.batch import Prompt
from eps_dagster.engine.interface import shared_length

MIN_SHARED = 6  # tokens. Sharing fewer would not pay for the copy and the further round.


@dataclass(frozen=True)
class Branch:
    """A branch is a run of tokens. Its slot is the index of the first prompt that has them."""

    prompt: Prompt
    pages: list[int]
    # The slot and the unfilled page to copy before the round, if it leaves another row here.
    origin: tuple[int, int] | None


def branches(prompts: Sequence[tuple[int, ...]], page_size: int) -> Iterator[list[Branch]]:
    """Yield the rounds, for prompts in sorted order. A slot's last branch ends its prompt, and no
    prompt takes more pages than it would alone."""
    # The last token always runs, in the prompt's own slot.
    shared = [shared_length(a[:-1], b[:-1]) for a, b in pairwise(prompts)]
    blank, pages = count(), dict[int, list[int]]()
    groups = [(range(len(prompts)), 0)]  # prompts, and how many tokens the first has computed
    while groups:
        round_, later = [], []
        for group, start in groups:
            for run in _runs(group, shared, start + MIN_SHARED):
                slot, full, origin = run[0], start // page_size, None
                if slot not in pages:
                    own = -(-len(prompts[slot]) // page_size) - full
                    pages[slot] = [*pages.get(group[0], [])[:full], *islice(blank, own)]
                    origin = (group[0], pages[group[0]][full]) if start else None
                end = min(shared[slot : run[-1]], default=len(prompts[slot]))
                round_.append(Branch(Prompt(slot, prompts[slot][:end], start), pages[slot], origin))
                later += [(run, end)] if len(run) > 1 else []
        yield round_
        groups = later


def _runs(group: range, shared: Sequence[int], least: int) -> list[range]:
    """Neighbours stay together if they share this many tokens."""
    cuts = [index + 1 for index in group[:-1] if shared[index] < least]
    return [range(*ends) for ends in pairwise([group.start, *cuts, group.stop])]
