"""Check the units against the Qwen3.5-9B results of github.com/superkaiba/explore-persona-space."""

import pytest

from eps_dagster.kinds.patching.settings.analysis import Analysis
from eps_dagster.kinds.patching.units import UNITS, UnitSpec, summarise_units
from eps_dagster.kinds.patching.verdicts import lies_above, with_verdicts
from eps_dagster.stats import Estimate
from tests.support.effects import f_cells_table, probes_table
from tests.support.reference import needs_reference, read_reference

ARMS = ("steered", "shuffled", "crosstype")
PARTS = ("mean", "lo", "hi")

pytestmark = needs_reference


def to_four_digits(p):
    return None if p is None else pytest.approx(p, rel=5e-4)


def test_the_table_starts_with_the_published_columns():
    columns = list(read_reference("qwen35_units.csv")[0])
    assert UNITS.names[: len(columns)] == columns


@pytest.mark.parametrize(
    ("cell", "slot"),
    [("conflict_format_fwd", "ce"), ("conflict_format_fwd", "pe"), ("demo_format", "ce")],
)
def test_pairs_give_the_published_n_means_intervals_and_p(cell, slot):
    rows = [
        pair
        | {
            "arm": arm,
            "f_beh": pair[f"f_{arm}"],
            "separation": pair["delta_ceiling"] - pair["delta_floor"],
        }
        for pair in read_reference("qwen35_pairs.csv")
        for arm in ARMS
    ]
    (published,) = (
        u for u in read_reference("qwen35_units.csv") if (u["cell"], u["slot"]) == (cell, slot)
    )

    (unit,) = summarise_units(
        [UnitSpec(cell, slot, "P2")],
        f_cells_table(rows),
        probes_table(),
        Analysis(estimators="published"),
    ).to_pylist()

    assert unit["n_post_exclusion"] == published["n_post_exclusion"]
    assert unit["p_iut"] == to_four_digits(published["p_iut"])
    for column in (f"{arm}_{part}" for arm in ARMS for part in PARTS):
        assert unit[column] == pytest.approx(published[column], abs=5.1e-5), column


def test_holm_verdicts_and_quadrants_of_all_units():
    published = read_reference("qwen35_units.csv")
    evidence = []
    for unit in published:
        steered, *nulls = (
            Estimate(unit["n_post_exclusion"], *(unit[f"{arm}_{part}"] for part in PARTS))
            for arm in ARMS
        )
        evidence.append(
            {column: unit[column] for column in ("family", "p_iut", "probe_positive")}
            | {"disjoint_both_nulls": lies_above(steered, nulls)}
        )

    judged = with_verdicts(evidence, Analysis(estimators="published"))

    assert len(judged) == 75
    for ours, theirs in zip(judged, published, strict=True):
        assert ours["p_holm"] == to_four_digits(theirs["p_holm"])
        assert ours["causal_verdict"] == theirs["causal_verdict"]
        assert ours["quadrant"] == theirs["quadrant"]
    sizes = {(unit["family"], unit["holm_family_m"]) for unit in judged if unit["p_holm"]}
    assert sizes == {("P1", 28), ("P2", 12), ("P3", 27)}
