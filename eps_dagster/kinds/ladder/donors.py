"""Choose whose state each pair of a ladder receives. It depends on the anchors' scores, since only
carriers that separate are run, and only donors that show no persona may serve."""

from collections.abc import Container, Iterator, Mapping, Sequence

from eps_dagster.extend import Row, digest
from eps_dagster.kinds.ladder.design import CROSS_TYPE, DONORS, LADDER, SAME_VALUE, LadderDesign
from eps_dagster.kinds.patching.arms import SLOTS, STEERED
from eps_dagster.kinds.patching.bank.contexts import Cell, Context, Pair
from eps_dagster.kinds.patching.bank.donors import Donor
from eps_dagster.kinds.patching.bank.rendered import NO_PREFIX, donor_columns

RUNG_FAILED = "its rung failed the separation gate"
CARRIER_FAILED = "its carrier failed the separation gate"
NO_DONOR = {
    SAME_VALUE: "no other carrier passed the separation gate",
    CROSS_TYPE: "every cross-type donor shows the persona",
}


def donor_rows(
    design: LadderDesign,
    cell: Cell,
    gate: Mapping[str, Row],
    screened_in: Container[str],
    with_prefix: Container[str],
) -> Iterator[Row]:
    """`gate` has the rung's rows by carrier. The two containers hold context ids."""
    seed, pairs = design.ladder.donor_seed, [p for p in cell.pairs if p.carrier in gate]
    ring = sorted(
        (pair for pair in pairs if gate[pair.carrier]["passed"]),
        key=lambda pair: digest(seed, pair.carrier),
    )
    foreign = [each for each in design.cells[DONORS].contexts if each.id in screened_in]

    def choose(pair: Pair, slot: str, arm: str) -> Row:
        if not gate[pair.carrier]["rung_survived"]:
            return {"excluded_reason": RUNG_FAILED}
        if not gate[pair.carrier]["passed"]:
            return {"excluded_reason": CARRIER_FAILED}
        if SLOTS[slot].is_in_prefix and not (pair.a.id in with_prefix and pair.b.id in with_prefix):
            return {"excluded_reason": NO_PREFIX}
        for donor in _candidates(pair, arm, ring, foreign, seed):
            if not SLOTS[slot].is_in_prefix or donor.context.id in with_prefix:
                return donor_columns(donor)
        return {"excluded_reason": NO_DONOR[arm]}

    for slot in SLOTS:
        for arm in design.arms:
            for pair in pairs:
                place = {"cell": cell.name, "pair_id": pair.id, "slot": slot, "arm": arm}
                yield place | choose(pair, slot, arm)


def _candidates(
    pair: Pair, arm: str, ring: Sequence[Pair], foreign: Sequence[Context], seed: int
) -> list[Donor]:
    if arm == STEERED:
        return [Donor(pair.b, "target", LADDER)]
    if arm == SAME_VALUE:
        following = ring[(ring.index(pair) + 1) % len(ring)]
        return [Donor(following.a, "own_value", LADDER)] if following is not pair else []
    matched = (each for each in foreign if each.carrier == pair.carrier)
    ranked = sorted(matched, key=lambda each: digest(seed, pair.id, each.value))
    return [Donor(each, "other_cell", DONORS) for each in ranked]
