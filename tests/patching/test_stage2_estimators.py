import numpy as np
import pyarrow as pa
import pytest

from eps_dagster.kinds.patching.layers import layers_at
from eps_dagster.kinds.patching.settings.analysis import Analysis
from eps_dagster.kinds.patching.settings.stage2 import Stage2Settings
from eps_dagster.kinds.patching.stage2.profile import (
    attention_contrast,
    kept_by_edit,
    layer_profile,
)
from eps_dagster.kinds.patching.stage2.selection import POOLED, select_units
from eps_dagster.kinds.patching.units import UnitSpec
from tests.support.effects import f_cells_table, pair_rows, planted_rows

SETTINGS = Analysis(estimators="published", bootstrap_draws=200)
HYBRID = (["linear_attention"] * 3 + ["full_attention"]) * 8
PUBLISHED_LAYERS = [9, 15, 16, 19, 23, 25, 30]
UNIT = UnitSpec("tone", "ce", None)


def select(rows, max_units=12, by_carrier=False):
    """The planted F becomes F_act, and the pairs have no separation."""
    rows = [row | {"f_act": row["f_beh"], "f_beh": None, "separation": None} for row in rows]
    cells = dict.fromkeys(row["cell"] for row in rows)
    units = [UnitSpec(cell, "ce", POOLED, by_carrier) for cell in cells]
    found = select_units(units, f_cells_table(rows), SETTINGS, max_units)
    return {row["cell"]: row for row in found}


def selected(candidates):
    return [cell for cell, row in candidates.items() if row["is_selected"]]


def kept(effect, *, n=36, seed=0, pairs_per_carrier=1, change=lambda row: row):
    """`effect(layer, dose)` is planted over a shuffled arm at 0.2."""
    rng = np.random.default_rng(seed)
    rows = [
        change(row | {"layer": layer, "dose": dose})
        for layer in PUBLISHED_LAYERS
        for dose in (1.0, 4.0)
        for row in pair_rows(
            pairs_per_carrier=pairs_per_carrier,
            steered=rng.normal(0.2 + effect(layer, dose), 0.1, n),
            shuffled=rng.normal(0.2, 0.1, n),
        )
    ]
    return kept_by_edit(pa.Table.from_pylist(rows), "tone", "ce", SETTINGS)


def test_the_default_depths_are_the_published_layers_and_merge_in_a_shallow_model():
    assert layers_at(Stage2Settings().depths, 32) == PUBLISHED_LAYERS
    assert layers_at(Stage2Settings().depths, 4) == [1, 2, 3]


def test_the_strongest_units_that_beat_both_nulls_are_selected():
    rng = np.random.default_rng(0)
    effects = {"weak": 0.4, "none": 0.0, "strong": 0.9, "backwards": -0.9, "middling": 0.6}
    rows = [row for cell, effect in effects.items() for row in planted_rows(rng, effect, cell)]
    rows += planted_rows(rng, 1.0, "any_edit", crosstype=1.0)
    rows += planted_rows(rng, 1.0, "few", n=11)
    assert selected(select(rows)) == ["weak", "strong", "middling"]
    assert selected(select(rows, max_units=2)) == ["strong", "middling"]
    assert select(rows)["few"]["causal_verdict"] == "untestable-causal"


def test_without_an_effect_nothing_is_selected_and_all_units_share_one_family():
    rng = np.random.default_rng(1)
    candidates = select([row for i in range(40) for row in planted_rows(rng, 0.0, f"c{i}")])
    assert selected(candidates) == []
    assert {row["holm_family_m"] for row in candidates.values()} == {40}


def test_each_null_needs_its_own_twelve_pairs():
    steered, null = np.linspace(0.9, 1.1, 14), [0.0] * 12
    apart = pair_rows(steered=steered, shuffled=[*null, None, None], crosstype=[None, None, *null])
    assert selected(select(apart)) == ["tone"]  # only ten pairs have both
    short = pair_rows(steered=steered, shuffled=null, crosstype=null[1:])
    assert select(short)["tone"]["p_iut"] is None


def test_a_two_value_cell_counts_carriers():
    arms = {"steered": np.linspace(0.9, 1.1, 22), "shuffled": [0] * 22, "crosstype": [0] * 22}
    candidate = select(pair_rows(pairs_per_carrier=2, **arms), by_carrier=True)["tone"]
    assert (candidate["n"], candidate["is_selected"]) == (11, False)
    unit, edits = UnitSpec("tone", "ce", None, True), kept(lambda *_: 0, pairs_per_carrier=2)
    for summarise in (layer_profile, attention_contrast):
        assert {row["n"] for row in summarise(unit, edits, HYBRID, SETTINGS)} == {18}


def test_the_profile_finds_the_planted_layer_and_dose():
    rows = layer_profile(UNIT, kept(lambda *edit: 0.6 * (edit == (19, 4))), HYBRID, SETTINGS)
    (best,) = [row for row in rows if row["is_best"]]
    assert (best["layer"], best["depth"], best["dose"]) == (19, 19 / 32, 4)
    assert best["effect_lo"] < 0.6 < best["effect_hi"] < best["steered_lo"]
    assert max(abs(row["effect_mean"]) for row in rows if row is not best) < 0.08


def test_an_edit_that_keeps_few_pairs_is_not_the_best_and_one_that_keeps_none_has_no_mean():
    def wreck(row):
        survives = row["dose"] == 1 or (row["layer"] == 9 and row["pair_id"] < "tone::003")
        return row if survives or row["arm"] == "steered" else row | {"f_beh": None}

    rows = layer_profile(UNIT, kept(lambda _, dose: dose, change=wreck), HYBRID, SETTINGS)
    strong = {row["layer"]: row for row in rows if row["dose"] == 4}
    assert [row["dose"] for row in rows if row["is_best"]] == [1]
    assert (strong[9]["n"], strong[9]["is_testable"]) == (3, False)
    assert (strong[15]["n"], strong[15]["steered_mean"]) == (0, None)


def test_pairs_whose_anchors_do_not_separate_are_left_out():
    def weaken(row):
        return row | {"separation": 0.4, "f_beh": 50.0} if row["pair_id"] < "tone::006" else row

    rows = layer_profile(UNIT, kept(lambda *_: 0, change=weaken), HYBRID, SETTINGS)
    assert {row["n"] for row in rows} == {30}


@pytest.mark.parametrize("planted", [0.0, 0.4])
def test_the_contrast_recovers_what_full_attention_adds(planted):
    edits = kept(lambda layer, _: 0.3 + planted * (HYBRID[layer] == "full_attention"))
    for row in attention_contrast(UNIT, edits, HYBRID, SETTINGS):
        assert (row["full_layers"], row["linear_layers"]) == ([15, 19, 23], [16, 16, 25])
        assert row["contrast_lo"] < planted < row["contrast_hi"] < row["contrast_lo"] + 0.15
        assert row["full_mean"] - row["linear_mean"] == pytest.approx(row["contrast_mean"])


def test_a_model_with_one_kind_of_attention_has_no_contrast():
    assert attention_contrast(UNIT, kept(lambda *_: 0), ["full_attention"] * 32, SETTINGS) == []
