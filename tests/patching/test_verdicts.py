"""Test the calibrated verdicts, from planted scores through the SQL to the unit table."""

import json

import numpy as np
import pyarrow as pa
import pytest

from eps_dagster.core.registry import registry
from eps_dagster.core.warehouse import Warehouse
from eps_dagster.kinds.imported.effects import f_cells_from_scores
from eps_dagster.kinds.patching.settings.analysis import Analysis
from eps_dagster.kinds.patching.units import UnitSpec, summarise_units
from eps_dagster.kinds.patching.verdicts import exceeds_p
from tests.support.effects import f_cells_table, pair_rows, planted_rows, probes_table

CALIBRATED, PUBLISHED = Analysis(), Analysis(estimators="published", bootstrap_draws=500)
TONE = UnitSpec("tone", "ce", "main")
# An answer, as its scores for A and for B.
A, B, NEITHER, LOST = (100, 0), (0, 100), (0, 0), (0, None)


def from_scores(pairs):
    """Return `f_cells` for pairs given as their answers by arm. Three pairs share a carrier."""
    tables = {(asset, "scores"): [] for asset in ("anchor_scores", "judge_scores")}
    tables |= {("bank", "pairs"): [], ("bank", "pair_rubrics"): [], ("f_act", "f_act"): []}
    for index, given in enumerate(pairs):
        pair = {"cell": "tone", "pair_id": f"p{index:02}", "carrier": f"c{index // 3}"}
        contexts = {"context_a": f"floor{index}", "context_b": f"ceiling{index}"}
        tables["bank", "pairs"].append(pair | contexts | {"is_intact": True})
        tables["bank", "pair_rubrics"].append(pair | {"rubric_a": "a", "rubric_b": "b"})
        for arm, answers in ({"floor": [A], "ceiling": [B]} | given).items():
            asset = "anchor_scores" if arm in ("floor", "ceiling") else "judge_scores"
            names = pair | {"slot": "ce", "arm": arm, "context_id": f"{arm}{index}"}
            tables[asset, "scores"] += [
                names | {"draw": draw, "rubric_id": rubric, "rubric_kind": rubric, "score": score}
                for draw, answer in enumerate(answers)
                for rubric, score in zip(("a", "b", "coherence"), (*answer, 100), strict=True)
            ]

    def table(asset, name):
        return pa.Table.from_pylist(
            tables[asset, name], registry().kinds["patching"].tables[asset][name]
        )

    return f_cells_from_scores(table, Warehouse(threads=1), {"coherence_above": 60})


def judged(f_cells, settings=CALIBRATED, units=(TONE,), auc=1.0):
    probes = probes_table({(unit.cell, unit.slot): auc for unit in units if auc})
    f_cells = f_cells_table(f_cells) if isinstance(f_cells, list) else f_cells
    return summarise_units(units, f_cells, probes, settings).to_pylist()


def pick(unit, *columns):
    return tuple(unit[column] for column in columns)


def test_both_halves_of_a_worked_example_and_of_what_is_missing():
    anchors = {"floor": [(90, 10), (70, 30), LOST], "ceiling": [(30, 100)]}
    rows = from_scores(
        [
            anchors | {"steered": [(40, 30), (40, 50), LOST]},
            {"ceiling": [NEITHER], "steered": [B]},
            {"steered": [LOST]},
        ]
    ).to_pylist()
    assert [pick(row, "f_gain", "f_loss", "separation_b", "separation_a") for row in rows] == [
        (0.25, 0.8, 0.8, 0.5),
        (None, 1, 0, 1),
        (None, None, 1, 1),
    ]
    assert [row["f_beh"] for row in rows] == [pytest.approx(0.6 / 1.3), 2, None]


def test_a_transfer_is_found_although_the_nulls_wipe_out_a():
    """Of 21 capitals, the model knows two in three. For the others, any wrong answer has F = 1."""
    known = {"steered": [B], "shuffled": [NEITHER], "crosstype": [NEITHER]}
    unknown = {"ceiling": [NEITHER], "steered": [A], "shuffled": [NEITHER], "crosstype": [NEITHER]}
    f_cells = from_scores([known, known, unknown] * 7)
    (published,), (unit,) = judged(f_cells, PUBLISHED), judged(f_cells)

    assert published["quadrant"] == "stored-but-unusable" and published["crosstype_mean"] > 0.5
    assert pick(unit, "n_post_exclusion", "steered_mean", "crosstype_mean") == (14, 1, 0)
    assert pick(unit, "measure", "quadrant") == ("f_gain", "stored-and-used")


def test_a_persona_in_13_of_36_answers_and_in_none_of_72_is_found():
    shown = [2, 1, 0, 2, 0, 0, 1, 1, 0, 2, 0, 1, 1, 0, 0, 2, 0, 0]
    nulls = {"shuffled": [NEITHER] * 2, "crosstype": [NEITHER] * 2}
    f_cells = from_scores([{"steered": [B] * n + [A] * (2 - n)} | nulls for n in shown])
    (published,), (unit,) = judged(f_cells, PUBLISHED), judged(f_cells)

    assert published["quadrant"] == "stored-but-unusable"
    assert unit["steered_mean"] == pytest.approx(13 / 36)
    assert unit["causal_verdict"] == "positive" and 6 * unit["p_iut"] < 0.05


@pytest.mark.parametrize(
    ("null", "published", "verdict"), [(A, "positive", "erases-only"), (NEITHER, "null", "null")]
)
def test_an_erasure_is_named_if_the_nulls_do_not_share_it(null, published, verdict):
    f_cells = from_scores([{"steered": [NEITHER], "shuffled": [A], "crosstype": [null]}] * 18)
    (unit,) = judged(f_cells)
    assert judged(f_cells, PUBLISHED)[0]["causal_verdict"] == published
    assert pick(unit, "causal_verdict", "steered_mean", "loss_steered_mean") == (verdict, 0, 1)
    assert (unit["quadrant"] == "erases-only") == (verdict == "erases-only")


def test_a_transfer_that_a_null_shares_is_no_erasure():
    rows = pair_rows(steered=[1.0] * 18, shuffled=[1.0] * 18, crosstype=[0.0] * 18)
    rows = [row | {"f_loss": float(row["arm"] == "steered")} for row in rows]
    assert pick(judged(rows)[0], "causal_verdict", "quadrant") == ("null", "inconclusive")


def test_a_pair_is_kept_if_its_ceiling_shows_b():
    arms = dict.fromkeys(("steered", "shuffled", "crosstype"), (0.0,) * 4)
    rows = pair_rows(separation=[0.5, 0.49, -2.0, None], **arms)
    assert pick(judged(rows)[0], "n_pre_exclusion", "n_post_exclusion") == (4, 1)


@pytest.mark.parametrize(
    ("n", "auc", "quadrant"),
    [
        (18, 1.0, "stored-but-unusable"),
        (18, 0.5, "absent"),
        (18, None, "not-probed"),
        (6, 1.0, "inconclusive"),
        (6, 0.5, "inconclusive"),
    ],
)
def test_no_effect_is_claimed_only_where_enough_carriers_bound_it(n, auc, quadrant):
    arms = dict.fromkeys(("steered", "shuffled", "crosstype"), (0.0,) * 3 * n)
    (unit,) = judged(pair_rows(pairs_per_carrier=3, **arms), auc=auc)
    assert pick(unit, "causal_verdict", "quadrant") == ("null", quadrant)


@pytest.mark.parametrize(
    ("family", "n", "arms", "pairs_per_carrier", "reason"),
    [
        (None, 18, 3, 1, "no Holm family"),
        ("main", 18, 2, 1, "both null arms"),
        ("main", 3, 3, 1, "an n of 4"),
        ("main", 4, 3, 1, "too small for any p"),
        ("main", 18, 3, 9, "too small for any p"),
        ("main", 18, 3, 18, "two carriers"),
    ],
)
def test_what_could_never_be_positive_is_untestable(family, n, arms, pairs_per_carrier, reason):
    effects = {"steered": [1.0] * n, "shuffled": [0.0] * n, "crosstype": [0.0] * n}
    rows = pair_rows(pairs_per_carrier=pairs_per_carrier, **dict(list(effects.items())[:arms]))
    (unit,) = judged(rows, Analysis(min_pairs=4), [UnitSpec("tone", "ce", family)])
    assert pick(unit, "causal_verdict", "quadrant") == ("untestable-causal",) * 2
    assert reason in unit["untestable_reason"]


@pytest.mark.parametrize(("other", "verdict"), [(2.0, "positive"), (0.0, "untestable-causal")])
def test_whether_a_small_unit_can_pass_depends_on_its_family(other, verdict):
    rng = np.random.default_rng(0)
    rows = planted_rows(rng, 2.0, n=5) + planted_rows(rng, other, "other")
    unit, _ = judged(rows, Analysis(min_pairs=5), [TONE, UnitSpec("other", "ce", "main")])
    assert unit["causal_verdict"] == verdict


@pytest.mark.parametrize("carrier_spread", [0, 2])
def test_the_p_keeps_its_level_whether_or_not_a_carriers_pairs_err_together(carrier_spread):
    rng, carriers = np.random.default_rng(0), np.repeat(list("abcdef"), 3)
    noise = rng.normal(size=(1000, 18)) + rng.normal(0, carrier_spread, (1000, 6)).repeat(3, 1)
    rate = np.mean([exceeds_p(each, carriers) < 0.05 for each in noise])
    assert 0.02 < rate < 0.05 + 2 * (0.05 * 0.95 / 1000) ** 0.5


def test_a_few_carriers_that_agree_exactly_are_no_proof():
    assert exceeds_p(np.ones(12), np.repeat(list("abcd"), 3)) == pytest.approx(4**-4)


def test_switching_the_estimators_only_analyses_again_and_the_outputs_say_so(lab):
    def summary():
        return json.loads((lab.store.results_folder("tone") / "stats.json").read_text())

    lab.write()
    lab.build(until="stats_json")
    assert summary()["estimators"] == "calibrated"
    assert "steered F_gain" in lab.study().report(lab.store).header

    lab.write(estimators="published")
    counts = lab.build(until="stats_json")
    computed = {key[0] for key in counts if key[1:] == ("computed",)}
    assert computed - {"probe"} == {"stats", "stats_json"}
    assert summary()["estimators"] == "published"
    assert "Estimators: published" in lab.study().report(lab.store).notes[0]
    assert "The estimators differ" in lab.eps("compare", "tone@1", "tone@2", "--stale").err
