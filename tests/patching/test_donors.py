import random
from itertools import product

import pytest

from eps_dagster.patching.donors import crosstype_donors, shuffled_donors


def cells_of(lab, shape, **options):
    """`shape` gives each cell's numbers of values and of carriers."""
    rows = [
        {"cell": cell, "value": f"v{v}", "carrier": f"c{c}", "user": f"Question {c}?"}
        | {"system": f"{cell} {v}", "pattern": f"{cell}{v}"}
        for cell, (values, carriers) in shape.items()
        for c, v in product(range(carriers), range(values))
    ]
    lab.write(rows=rows, cells=options)
    return list(lab.study().design.cells.values())


def donors(cells):
    return {
        pair.id: (
            next(shuffled_donors(pair, cell, 1)),
            next(crosstype_donors(pair, cell, cells, 2)),
        )
        for cell in cells
        for pair in cell.pairs
    }


def test_values_pair_up_in_a_cycle(lab):
    (cell,) = cells_of(lab, {"a": (3, 2)})
    assert [pair.id for pair in cell.pairs[:3]] == ["a::v0-v1::c0", "a::v1-v2::c0", "a::v2-v0::c0"]


@pytest.mark.parametrize("seed", range(10))
def test_donors_obey_the_published_constraints(lab, seed):
    chance = random.Random(seed)
    shape = {name: (chance.randint(3, 5), chance.randint(2, 6)) for name in "abcde"}
    routes = {"a": {"route": "r"}, "b": {"route": "r"}, "e": {"control": True}}
    cells = cells_of(lab, shape, **routes)
    chosen = donors(cells)
    for cell in cells:
        for pair in cell.pairs:
            shuffled, crosstype = (donor.context for donor in chosen[pair.id])
            assert shuffled.cell == cell.name
            assert shuffled.carrier != pair.carrier
            assert shuffled.value not in pair.values
            assert crosstype.cell not in (cell.name, "e")
            assert {cell.name, crosstype.cell} != {"a", "b"}
            assert crosstype.value != pair.b.value
        for values in cell.value_pairs:  # a derangement gives each carrier away once
            given = [chosen[p.id][0].context.carrier for p in cell.pairs if p.values == values]
            assert sorted(given) == sorted(cell.carriers)


def test_a_new_carrier_moves_one_shuffled_donor_of_each_value_pair(lab):
    before, after = (donors(cells_of(lab, {"a": (3, count)})) for count in (12, 13))
    assert sum(before[pair][0].context != after[pair][0].context for pair in before) == 3


def test_a_new_cell_moves_only_the_donors_that_it_now_gives(lab):
    before, after = (donors(cells_of(lab, dict.fromkeys(n, (3, 2)))) for n in ("abcdef", "abcdefg"))
    moved = {after[pair][1].context.cell for pair in before if before[pair] != after[pair]}
    assert moved <= {"g"}


def test_a_lone_cell_of_two_values_has_labelled_donors_and_counts_carriers(lab):
    cells = cells_of(lab, {"a": (2, 3)})
    kinds = {(shuffled.kind, crosstype.kind) for shuffled, crosstype in donors(cells).values()}
    assert kinds == {("own_value", "built_in")}
    lab.build(until="stats")
    found = lab.sql("select sampling_unit, shuffled_donor from units")
    assert found == [("carrier", "own_value")]
