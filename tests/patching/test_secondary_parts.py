"""Test the secondary estimators one by one, on worked values."""

import numpy as np
import pyarrow as pa
import pytest
import torch

from eps_dagster.core.warehouse import Warehouse
from eps_dagster.core.workspace import load_study, presets
from eps_dagster.dbt_like_sql.project import Source
from eps_dagster.judge.audits import AuditSettings
from eps_dagster.kinds.patching.probe.value_transfer import transfer_curves
from eps_dagster.kinds.patching.secondary.contrasts import level_slopes
from eps_dagster.kinds.patching.secondary.groups import Series, groups_of
from eps_dagster.kinds.patching.secondary.observed import Estimator
from eps_dagster.kinds.patching.secondary.recounts import escalation, length_matched
from eps_dagster.kinds.patching.settings.analysis import Analysis, ProbeSettings
from eps_dagster.kinds.patching.steps.secondary_draws import audited
from eps_dagster.kinds.patching.tables import SQL
from eps_dagster.kinds.patching.units import UnitSpec, summarise_units
from tests.support.effects import f_cells_table, pair_rows, planted_rows, probes_table

STATS = Analysis(estimators="published", bootstrap_draws=500)
PROBE = ProbeSettings(epochs=60)


def unit_of(rows):
    spec = [UnitSpec("tone", "ce", "main")]
    return summarise_units(spec, f_cells_table(rows), probes_table(), STATS).to_pylist()[0]


def test_the_published_bank_has_three_routes_seven_series_and_four_conflicts():
    routes, series, conflicts = groups_of(load_study(presets()["qwen35-9b"]).design)
    assert {route.reference: len(route.variants) for route in routes} == {
        "instr_format": 3,
        "instr_language": 1,
        "persona_prompted": 4,
    }
    assert [list(each.levels.values()) for each in series] == [[1, 3, 5]] * 7
    assert [cell.startswith("conflict") for cell in conflicts] == [True] * 4


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        (" \n", "empty"),
        ("Ответ in part", "script"),
        ("a b c d " * 9, "repetition"),
        ("<think>hm</think> Yes.", "think_tag"),
        ("A sound answer.", None),
    ],
)
def test_each_audit_has_its_own_column(text, flag):
    names = dict.fromkeys(["rollout_id", "stage", "cell", "slot", "arm", "pair_id", "context_id"])
    row = audited(names | {"text": text, "n_tokens": 8, "cap_hit": False}, 8, AuditSettings())
    raised = [name for name in row if name.startswith("flag_") and row[name]]
    assert (raised, row["is_flagged"]) == ([f"flag_{flag}"] if flag else [], flag is not None)
    assert (row["hit_base_cap"], row["hit_raised_cap"]) == (True, False)


@pytest.mark.parametrize(
    ("before", "after", "fired", "escalates"),
    [
        ((0.5, 0.4, 0.6), {"steered_mean": 0.55}, [], False),
        ((0.5, 0.4, 0.6), {"steered_mean": 0.61}, ["leaves_interval"], True),
        ((0.5, 0.4, 0.6), {"steered_mean": -0.1}, ["sign_flips", "leaves_interval"], True),
        ((0.01, -0.1, 0.1), {"steered_mean": -0.01}, ["sign_flips"], False),
        ((0.5, 0.4, 0.6), {"causal_verdict": "positive"}, ["verdict_changes"], True),
        ((0.5, 0.4, 0.6), {"quadrant": "not-probed"}, ["quadrant_changes"], True),
        ((0.1 + 0.2, 0.3, 0.3), {}, [], False),
        ((None, None, None), {}, [], False),
    ],
)
def test_escalation_triggers(before, after, fired, escalates):
    full = dict(zip(("steered_mean", "steered_lo", "steered_hi"), before, strict=True))
    full |= {"causal_verdict": "null", "quadrant": "absent"}
    row = escalation(full, full | after)
    assert row.pop("escalates") is escalates
    assert [name for name in row if row[name]] == fired


def test_an_effect_that_comes_from_length_is_gone_in_the_recount():
    rng, deltas = np.random.default_rng(0), np.tile([0, 9, 9], 12)
    arms = {"steered": deltas / 9, "shuffled": 0, "crosstype": 0}
    rows = pair_rows(**{arm: f + rng.normal(0, 0.1, 36) for arm, f in arms.items()})
    kept = f_cells_table(rows).append_column("len_delta", [np.tile(deltas, 3)])
    (row,) = length_matched([unit_of(rows)], kept, 2, STATS)
    assert (row["full_verdict"], row["causal_verdict"], row["n"]) == ("positive", "null", 12)
    assert row["len_delta_rho"] > 0.8


def test_a_slope_needs_two_levels_and_is_fitted_to_those_that_the_pair_has():
    kept = [
        {"cell": cell, "slot": "ce", "arm": "steered", "pair_id": f"{cell}::a-b::{carrier}"}
        | {"value_a": "a", "value_b": "b", "carrier": carrier, "f_beh": f_beh}
        for carrier, path in {"x": (1, 1, 0), "y": (1, None, 3), "z": (None, 9, None)}.items()
        for cell, f_beh in zip(("near", "mid", "far"), path, strict=True)
        if f_beh is not None
    ]
    series = Series("depth", {"near": 1, "mid": 3, "far": 5})
    at_ce, at_pe = level_slopes([series], ["ce", "pe"], kept, Estimator(STATS))
    assert (at_ce["n"], at_ce["slope_mean"]) == (2, pytest.approx((-0.25 + 0.5) / 2))
    assert (at_pe["n"], at_pe["slope_mean"]) == (0, None)


def test_a_two_value_cell_is_resampled_by_carrier():
    rows = pair_rows(steered=[0, 1, 0, 1, 0.5, None], pairs_per_carrier=2)
    assert Estimator(STATS)(rows, "f_beh").n == 5
    found = Estimator(STATS, ["tone"])(rows, "f_beh")
    assert (found.n, found.lo, found.hi) == (3, 0.5, 0.5)


def test_an_empty_answer_is_incoherent_and_one_that_the_judge_lost_is_not_counted():
    fates = [(90.0, None), (60.0, None), (None, "empty"), (None, "transport"), (90.0, None)]
    scores = pa.Table.from_pylist(
        [
            {"rollout_id": str(i), "rubric_kind": "coherence", "score": s, "missing_reason": why}
            for i, (s, why) in enumerate(fates)
        ]
    )
    audits = [
        {"rollout_id": str(i), "stage": "grid" if i < 4 else "anchors", "context_id": "a"}
        | {"pair_id": "p", "slot": "ce", "arm": "steered", "n_tokens": i, "is_flagged": i == 2}
        for i in range(5)
    ]
    pair = {"pair_id": "p", "cell": "c", "carrier": "x", "context_a": "a", "context_b": "b"}
    sources = {
        Source("judge_scores", "scores"): scores[:4],
        Source("anchor_scores", "scores"): scores[4:],
        Source("draw_reads", "audits"): pa.Table.from_pylist(audits),
        Source("bank", "pairs"): pa.Table.from_pylist([pair]),
    }
    table = Warehouse().run_model(
        SQL, "stg_pair_disruption", None, {"coherence_above": 60}, sources
    )
    excess = [table[f"excess_{name}"][0].as_py() for name in ("incoherence", "flagged", "tokens")]
    assert excess == pytest.approx([2 / 3, 1 / 4, -2.5])


def test_a_shared_carrier_effect_widens_only_the_clustered_interval():
    def widening(steered):
        unit = unit_of(pair_rows(steered=steered, pairs_per_carrier=4))
        assert unit["n_carriers"] == 30
        clustered = unit["steered_clustered_hi"] - unit["steered_clustered_lo"]
        return clustered / (unit["steered_hi"] - unit["steered_lo"])

    noise = np.random.default_rng(0).normal(size=120)
    assert widening(np.repeat(noise[:30], 4)) == pytest.approx(2, abs=0.25)
    assert widening(noise) == pytest.approx(1, abs=0.25)


def test_the_mde_is_the_published_rule_and_beside_it_follows_the_spread():
    unit = unit_of(planted_rows(np.random.default_rng(0), 0.3, n=400))
    assert unit["mde"] == pytest.approx(0.051)
    assert unit["mde_empirical"] == pytest.approx(2.8 * 0.15 * 2**0.5 / 20, rel=0.1)


def test_transfer_is_found_at_the_layer_where_b_has_a_direction_of_its_own():
    states = np.random.default_rng(0).normal(size=(12, 3, 2, 64))
    states[:, 1, 1] += 1.5
    curves = transfer_curves(torch.tensor(states), PROBE)
    assert curves.shared[1] == curves.held_out[1] == 1
    assert curves.held_out[0] < 0.8


def test_on_noise_only_the_held_out_transfer_stays_at_chance():
    states = np.random.default_rng(0).normal(size=(12, 3, 20, 256))
    curves = transfer_curves(torch.tensor(states), PROBE)
    assert curves.held_out.mean() == pytest.approx(0.5, abs=0.06)
    assert curves.shared.mean() > 0.95
