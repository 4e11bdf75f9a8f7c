import random
from itertools import product

import pytest

from eps_dagster.hashing import digest
from eps_dagster.kinds.patching.bank.built_in_donors import USUAL
from eps_dagster.kinds.patching.bank.donors import DonorPool
from eps_dagster.kinds.patching.settings import DonorSettings

SEEDS = DonorSettings(shuffled_seed=1, crosstype_seed=2)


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
    pool = DonorPool(cells, SEEDS)
    return {p.id: (pool.shuffled(p, c), pool.crosstype(p, c)) for c in cells for p in c.pairs}


def after(items, index):
    return [items[(index + step) % len(items)] for step in range(1, len(items) + 1)]


def every_shuffled_candidate(pair, cell):
    ring = sorted(cell.carriers, key=lambda each: digest(1, cell.name, pair.values, each))
    following = after(cell.value_pairs, cell.value_pairs.index(pair.values))
    values = dict.fromkeys([b for _, b in following] + [each.value for each in cell.contexts])
    for value in [value for value in values if value not in pair.values] + [pair.a.value]:
        for carrier in after(ring, ring.index(pair.carrier))[:-1]:
            yield from (c for c in cell.contexts if (c.value, c.carrier) == (value, carrier))


def every_crosstype_candidate(pair, cell, cells):
    index = cell.value_pairs.index(pair.values)
    others = [other for other in cells if other is not cell and not other.settings.control]
    for other in sorted(others, key=lambda other: digest(2, cell.name, other.name)):
        carriers = sorted(other.carriers, key=lambda c: (c != pair.carrier, digest(2, pair.id, c)))
        for values, carrier in product(after(other.value_pairs, index - 1), carriers):
            if values[1].casefold() != pair.b.value.casefold():
                yield from (p.b for p in other.pairs if (p.values, p.carrier) == (values, carrier))
    yield USUAL[index % 3]


@pytest.mark.parametrize("seed", range(25))
def test_the_pool_gives_the_first_candidate_that_may_serve(lab, seed):
    """The banks are ragged: their cells share some carriers and values and not others."""
    chance = random.Random(seed)
    names = "abcd"[: chance.randint(1, 4)]
    rows = [
        {"cell": cell, "value": value, "carrier": carrier, "user": f"{carrier}?"}
        | {"system": f"{cell} {value}", "pattern": f"{cell}{value}"}
        for cell in names
        for carrier in chance.sample(
            ["c0", "c1", "c2", "c3", 'é"4', "日5", "c6"], chance.randint(2, 6)
        )
        for value in chance.sample(
            ["v0", "V1" if cell == "a" else "v1", "v2", "v3"], chance.randint(2, 4)
        )
    ]
    lab.write(rows=rows, cells={"d": {"control": True}} if "d" in names else {})
    cells = list(lab.study().design.cells.values())
    contexts = [*USUAL, *(context for cell in cells for context in cell.contexts)]
    for share in (1, 0.6, 0.15):
        may_serve = {context for context in contexts if chance.random() < share}.__contains__
        pool = DonorPool(cells, SEEDS, may_serve)
        for cell, pair in ((each, pair) for each in cells for pair in each.pairs):
            for found, candidates in (
                (pool.shuffled(pair, cell), every_shuffled_candidate(pair, cell)),
                (pool.crosstype(pair, cell), every_crosstype_candidate(pair, cell, cells)),
            ):
                assert (found and found.context) == next(filter(may_serve, candidates), None)


def asking_for(*answers, column="pattern", cell="capital"):
    return [
        {"cell": cell, "value": f"v{index}", "carrier": carrier, "user": f"{carrier} {index}?"}
        | {"system": "Be brief.", "pattern": str(index), column: answer}
        for carrier in ("Capital", "Seat")
        for index, answer in enumerate(answers)
    ]


@pytest.mark.parametrize(
    ("rows", "given"),
    [
        (asking_for(r"\bParis\b", "Lima", "Cairo"), "shelf/herbs bus/herbs paint/herbs"),
        (asking_for(r"\bParis\b", r"\btokyo\b", "Cairo"), "shelf/hello bus/hello paint/hello"),
        (asking_for("says Tokyo", "says Lima", column="descriptor"), "shelf/hello bus/hello"),
        (asking_for("a tone to use", "a topic", column="descriptor"), "shelf/herbs bus/herbs"),
        (asking_for("basil|herbs", "hello"), "shelf/goodbye bus/goodbye"),
        (asking_for("bus", "tram", "ferry"), "shelf/herbs paint/herbs"),
        (asking_for("herbs", "hello", "bye"), ""),
    ],
)
def test_a_built_in_donor_brings_none_of_the_banks_answers(lab, rows, given):
    lab.write(rows=rows)
    lab.build(until="bank")
    manifest = lab.store.current("tone", "bank", "capital")
    shard = lab.store.shard(manifest)
    found = {row["donor_context_id"] for row in shard.rows("donors") if row["arm"] == "crosstype"}
    held = {row["context_id"]: row for row in shard.rows("contexts") if row["is_donor_only"]}
    names = {f"{held[key]['value']}/{held[key]['carrier']}" for key in found if key}
    assert names == set(given.split())
    is_usual = given.count("herbs") == len(rows) // 2
    assert ("built_in" in manifest.recipe.settings["donors"]) != is_usual


def test_a_clash_changes_nothing_where_other_cells_give_the_donors(lab):
    lab.write(rows=[*asking_for("Tokyo", "Lima"), *asking_for("Yen", "Sol", cell="money")])
    study = lab.study()
    assert (
        "built_in" not in study.steps["bank"].settings("capital", study.pins(lab.store))["donors"]
    )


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
