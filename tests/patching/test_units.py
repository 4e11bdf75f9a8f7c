"""Test the unit table under the published estimators. `test_verdicts` has the calibrated ones."""

import numpy as np
import pytest

from eps_dagster.kinds.patching.samples import kept_pairs
from eps_dagster.kinds.patching.settings.analysis import Analysis
from eps_dagster.kinds.patching.units import UNITS, UnitSpec, summarise_units
from tests.support.effects import f_cells_table, pair_rows, planted_rows, probes_table

SETTINGS = Analysis(estimators="published", bootstrap_draws=500)
TONE = UnitSpec("tone", "ce", "main")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def summarise(rows, units=(TONE,), auc=None, settings=SETTINGS):
    table = summarise_units(units, f_cells_table(rows), probes_table(auc), settings)
    assert table.schema == UNITS
    return table.to_pylist()


def pick(unit, *columns):
    return tuple(unit[column] for column in columns)


def test_a_pair_needs_separated_anchors_and_all_three_arms():
    rows = pair_rows(
        separation=[0.5, -0.9, 0.49, None, 1.0, 1.0, 1.0],
        steered=[1.0, 0.5, 9, 9, 9, float("nan"), 9],
        shuffled=[0.25, 0.25, 9, 9, None, 9, 9],
        crosstype=[0.0, -0.5, 9, 9, 9, 9],
        first_token=[None, 0.25, 9],
    )
    kept = kept_pairs(f_cells_table(rows), SETTINGS)
    (unit,) = summarise(rows)

    assert kept["pair_id"].to_pylist() == ["tone::000", "tone::001"] * 4
    assert pick(unit, "n_pre_exclusion", "n_post_exclusion", "sampling_unit") == (7, 2, "pair")
    assert pick(unit, "steered_mean", "shuffled_mean", "crosstype_mean") == (0.75, 0.25, -0.25)


def test_coherence_pools_the_tested_arms_and_f_act_follows_the_kept_pairs():
    arms = dict.fromkeys(["steered", "shuffled", "crosstype", "first_token"], (0.0, 0.0, 0.0))
    rows = pair_rows(separation=[1.0, 1.0, 0.1], **arms)
    rows[0] |= {"f_act": 0.3}
    rows[2] |= {"f_act": 9.0, "n_coherent": 1}
    rows[-1] |= {"n_coherent": 0}
    assert pick(summarise(rows)[0], "coherent_fraction", "f_act_steered_mean") == (33 / 36, 0.3)


@pytest.mark.parametrize(
    ("effect", "auc", "verdict", "quadrant"),
    [
        (0.8, 1.0, "positive", "stored-and-used"),
        (0.8, 0.5, "positive", "used-but-not-decoded"),
        (0.8, None, "positive", "not-probed"),
        (0.0, 1.0, "null", "stored-but-unusable"),
        (0.0, 0.5, "null", "absent"),
        (0.0, None, "null", "not-probed"),
        (-0.8, 1.0, "null", "stored-but-unusable"),
    ],
)
def test_planted_effects_land_in_their_quadrant(rng, effect, auc, verdict, quadrant):
    (unit,) = summarise(planted_rows(rng, effect), auc=auc and {("tone", "ce"): auc})
    assert pick(unit, "causal_verdict", "quadrant", "max_auc") == (verdict, quadrant, auc)


@pytest.mark.parametrize("null", ["shuffled", "crosstype"])
def test_an_effect_that_either_null_shares_is_not_positive(rng, null):
    (unit,) = summarise(planted_rows(rng, 0.8, **{null: 0.8}))
    assert pick(unit, "causal_verdict", "disjoint_both_nulls") == ("null", False)


def test_a_small_p_is_not_enough_where_the_intervals_overlap():
    spread = np.linspace(0, 1, 18)
    (unit,) = summarise(pair_rows(steered=spread + 0.01, shuffled=spread, crosstype=spread))
    assert unit["p_holm"] < 0.001
    assert unit["causal_verdict"] == "null"


def test_holm_counts_only_the_testable_members_of_the_family(rng):
    sizes = {"a": 12, "b": 13, "small": 11, "outsider": 12}
    rows = [row for cell, n in sizes.items() for row in planted_rows(rng, 2.0, cell, n=n)]
    units = [UnitSpec(cell, "ce", None if cell == "outsider" else "main") for cell in sizes]
    columns = ("p_iut", "p_holm", "holm_family_m", "causal_verdict")
    assert [pick(unit, *columns) for unit in summarise(rows, units)] == [
        (2 / 2**12, 2 / 2**12, 2, "positive"),
        (2 / 2**13, 4 / 2**13, 2, "positive"),
        (None, None, None, "untestable-causal"),
        (2 / 2**12, None, None, "null"),
    ]


def test_a_p_equal_to_alpha_does_not_pass(rng):
    settings = Analysis(estimators="published", alpha=2 / 2**12, bootstrap_draws=500)
    (unit,) = summarise(planted_rows(rng, 2.0, n=12), settings=settings)
    assert pick(unit, "p_holm", "causal_verdict") == (settings.alpha, "null")


def test_a_unit_without_rows_is_untestable_and_has_no_numbers():
    (unit,) = summarise([])
    assert {column: value for column, value in unit.items() if value is not None} == {
        "cell": "tone",
        "slot": "ce",
        "family": "main",
        "sampling_unit": "pair",
        "measure": "f_beh",
        "untestable_reason": "a test needs an n of 12, from pairs whose anchors separate, scored "
        "in every arm",
        "causal_verdict": "untestable-causal",
        "quadrant": "untestable-causal",
        **dict.fromkeys(["n_pre_exclusion", "n_post_exclusion", "first_token_n", "n_carriers"], 0),
    }


def test_a_study_without_one_null_arm_has_means_but_no_test():
    (unit,) = summarise(pair_rows(steered=[1.0] * 18, shuffled=[0.0] * 18))
    assert pick(unit, "n_post_exclusion", "steered_mean", "shuffled_mean") == (18, 1.0, 0.0)
    assert pick(unit, "crosstype_mean", "p_iut", "disjoint_both_nulls") == (None, None, None)
    assert unit["causal_verdict"] == "untestable-causal"


def test_a_null_arm_lost_at_one_slot_leaves_no_pair_there(rng):
    rows = planted_rows(rng, 0.8) + pair_rows(slot="pe", steered=[1.0] * 18, shuffled=[0.0] * 18)
    (unit,) = summarise(rows, [UnitSpec("tone", "pe", "main")])
    assert pick(unit, "n_pre_exclusion", "n_post_exclusion", "steered_mean") == (18, 0, None)


def test_first_token_is_paired_and_changes_nothing_else(rng):
    rows = planted_rows(rng, 0.8)
    steered = [row["f_beh"] for row in rows if row["arm"] == "steered"]
    control = pair_rows(first_token=[None, *(f_beh - 0.25 for f_beh in steered[1:10])])
    (without,), (unit,) = summarise(rows), summarise(rows + control)

    assert {column: value for column, value in unit.items() if value != without[column]} == {
        "first_token_n": 9,
        "first_token_mean": pytest.approx(np.mean(steered[1:10]) - 0.25),
        **{f"beyond_first_token_{part}": pytest.approx(0.25) for part in ("mean", "lo", "hi")},
    }


def test_a_two_value_cell_averages_each_carrier_first():
    rows = pair_rows(
        pairs_per_carrier=2,
        steered=[1.0, 0.0, 0.25, None],
        shuffled=[0.0] * 4,
        crosstype=[0.0] * 4,
        first_token=[0.5, None, 0.25, 9],
    )
    (unit,) = summarise(rows, [UnitSpec("tone", "ce", "main", by_carrier=True)])
    assert pick(unit, "sampling_unit", "n_pre_exclusion", "n_post_exclusion") == ("carrier", 2, 2)
    assert pick(unit, "steered_mean", "steered_lo", "steered_hi") == (0.375, 0.25, 0.5)
    assert pick(unit, "first_token_n", "beyond_first_token_mean") == (2, 0.25)


def test_row_order_and_other_units_change_nothing(rng):
    rows = planted_rows(rng, 0.3)
    crowd = rows + planted_rows(rng, 0.9, "other") + planted_rows(rng, 0.9, slot="pe")
    rng.shuffle(crowd)
    assert summarise(crowd) == summarise(rows)


def test_a_repeated_row_is_refused(rng):
    rows = planted_rows(rng, 0.3)
    with pytest.raises(ValueError, match="two steered rows"):
        summarise([*rows, rows[0]])


def test_family_wise_error_is_held_where_uncorrected_tests_would_not_hold_it(rng):
    """This is the hardest null for the test: one control is beaten, and the other equalled."""
    units = [UnitSpec(f"cell{index}", "ce", "main") for index in range(6)]
    settings = Analysis(estimators="published", bootstrap_draws=100)
    families = []
    for _ in range(200):
        rows = [row for u in units for row in planted_rows(rng, 0.0, u.cell, n=12, crosstype=-1.0)]
        families.append(summarise(rows, units, settings=settings))

    def error_rate(is_error):
        return np.mean([any(map(is_error, family)) for family in families])

    limit = 0.05 + 2 * (0.05 * 0.95 / 200) ** 0.5
    assert error_rate(lambda unit: unit["p_iut"] < 0.05) > 0.15
    assert error_rate(lambda unit: unit["p_holm"] < 0.05) < limit
    assert error_rate(lambda unit: unit["causal_verdict"] == "positive") < 0.05
