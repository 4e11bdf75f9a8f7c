from itertools import permutations, product

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

from eps_dagster.core.warehouse import Warehouse
from eps_dagster.dbt_like_sql.project import Source
from eps_dagster.inference.scoring import SCORES
from eps_dagster.kinds.ladder.decay.analysis import Decay
from eps_dagster.kinds.ladder.decay.fragments import quartiles
from eps_dagster.kinds.ladder.design import Direction
from eps_dagster.kinds.ladder.settings import DecaySettings, LadderStatsSettings, RungSeparationGate
from eps_dagster.kinds.ladder.steps.anchor_gate import gate_rows
from eps_dagster.kinds.ladder.tables import SQL
from eps_dagster.kinds.ladder.trends import trend, trend_rows
from eps_dagster.kinds.ladder.verdicts import unit_rows

STATS = LadderStatsSettings(bootstrap_draws=500, permutations=500)
CARRIERS = "abcdef"


def scores(draws, **place):
    """Each draw is its scores for coherence, the plain rubric and the persona's."""
    return [
        place | {"draw": draw, "rubric_id": rubric, "rubric_kind": rubric, "score": score}
        for draw, three in enumerate(draws)
        for rubric, score in zip(("coherence", "plain", "persona"), three, strict=True)
    ]


def test_f_target_of_a_worked_example_in_both_directions():
    sides = {"install": ("plain", "persona"), "erase": ("persona", "plain")}
    pairs = [
        {"pair_id": kind, "cell": kind, "carrier": "c", "is_intact": True, "len_delta": 0}
        | {
            f"{name}_{side}": v
            for name in ("value", "context", "rubric")
            for side, v in zip("ab", values, strict=True)
        }
        for kind, values in sides.items()
    ]
    anchors = scores([(100, 90, 10), (100, 100, None), (0, 0, 40)], context_id="plain")
    anchors += scores([(100, 20, 90)], context_id="persona")
    places = [{"pair_id": kind, "slot": "ce", "arm": "steered"} for kind in sides]
    patched = [row for at in places for row in scores([(100, 60, 30), (60, 0, 100)], **at)]
    tables = {
        Source("bank", "pairs"): pa.Table.from_pylist(pairs),
        Source("bank", "pair_rubrics"): pa.Table.from_pylist(pairs),
        Source("bank", "direction"): pa.table(
            {"direction": list(sides), "kind": list(sides), "rung": ["r", "r"]}
        ),
        Source("anchor_scores", "scores"): pa.Table.from_pylist(anchors, SCORES),
        Source("judge_scores", "scores"): pa.Table.from_pylist(patched, SCORES),
        Source("f_act", "f_act"): pa.Table.from_pylist([at | {"f_act": 0.5} for at in places]),
        Source("grid", "rollouts"): pa.Table.from_pylist([at | {"cap_hit": True} for at in places]),
    }
    for name in ("pair_anchors", "f_cells", "ladder_anchors", "ladder_cells"):
        tables[Source(name, name)] = Warehouse().run_model(
            SQL, name, None, {"coherence_above": 60}, tables
        )

    (gate,) = tables[Source("ladder_anchors", "ladder_anchors")].to_pylist()
    assert gate["target_separation"] == pytest.approx(0.9 - 0.25)  # the incoherent draw counts here
    assert gate["netted_separation"] == pytest.approx(0.7 - (-0.8 + 0.4) / 2)
    erase, install = tables[Source("ladder_cells", "ladder_cells")].to_pylist()
    assert (install["f_target"], erase["f_target"]) == pytest.approx((0.2 / 0.8, 0.6 / 0.8))
    assert (install["f_netted"], erase["f_netted"]) == pytest.approx((0.5 / 1.5, 1.0 / 1.5))


@pytest.mark.parametrize(
    ("separations", "survives"),
    [
        ([(0.25, 0.5)] * 4 + [(0, 0)] * 2, True),
        ([(1, 2)] * 3 + [(0.24, 2), (1, 0.49), (None, None)], False),
        ([(-1, -2)] * 6, False),
        ([(1, 2)] * 3, False),  # the other three pairs were dropped
    ],
)
def test_a_rung_needs_four_carriers_in_six_over_both_bars(separations, survives):
    rows = [{"rung": "r", "target_separation": a, "netted_separation": b} for a, b in separations]
    assert {row["rung_survived"] for row in gate_rows(rows, 6, RungSeparationGate())} == {survives}


def judged(kind, steered, null, n=6, *, netted=1, rungs=1, estimators="calibrated"):
    """Return the first rung's unit. `netted` is the netted F as a share of F_target."""
    directions = [Direction(kind, str(rung), 1) for rung in range(rungs)]
    cells = [
        {"direction": direction.name, "slot": "ce", "arm": arm, "carrier": carrier}
        | {"f_target": f, "f_netted": netted * f}
        for direction in directions
        for arm, level in {"steered": steered, "null_sameval": 0, "null_xtype": null}.items()
        for carrier, f in zip(CARRIERS, level + 0.01 * np.arange(n), strict=False)
    ]
    run = [direction.rung for direction in directions]
    return unit_rows(directions, ["ce"], cells, run, STATS, estimators)[0]


@pytest.mark.parametrize(
    ("kind", "steered", "null", "n", "published", "calibrated", "is_withheld"),
    [
        ("install", 0.6, 0.0, 6, "transfers", "transfers", False),
        ("install", 0.6, 0.2, 6, "no-clean-transfer", "untestable", True),
        ("erase", 0.6, 0.2, 6, "transfers", "transfers", False),
        ("install", 0.0, 0.0, 6, "no-clean-transfer", "no-clean-transfer", False),
        ("install", -0.6, 0.0, 6, "no-clean-transfer", "no-clean-transfer", False),
        ("install", 0.6, 0.0, 3, "untestable", "untestable", False),
    ],
)
def test_the_verdict_follows_from_the_steered_arm_and_the_nulls(
    kind, steered, null, n, published, calibrated, is_withheld
):
    for estimators, verdict in {"published": published, "calibrated": calibrated}.items():
        unit = judged(kind, steered, null, n, estimators=estimators)
        assert (unit["verdict"], unit["is_withheld"]) == (verdict, is_withheld)


def test_an_erase_that_leaves_no_plain_answer_is_no_transfer():
    assert judged("erase", 1, 0, netted=0.5)["verdict"] == "erases-only"
    assert judged("erase", 1, 0, netted=0.5, estimators="published")["verdict"] == "transfers"


def test_what_could_never_pass_holms_adjustment_is_untestable():
    assert judged("install", 1, 0, 4, rungs=12)["p_holm"] == pytest.approx(12 / 4**4)
    assert judged("install", 1, 0, 4, rungs=13)["verdict"] == "untestable"
    assert judged("install", 1, 0, 5, rungs=13)["verdict"] == "transfers"


def test_three_rungs_can_show_a_trend():
    ladder = [(rank, dict.fromkeys(CARRIERS, rank / 3)) for rank in (1, 2, 3)]
    published, calibrated = (
        trend(ladder, 500, np.random.default_rng(0), name)["p_one_sided"]
        for name in ("published", "calibrated")
    )
    assert calibrated < 0.01 and published > 0.1


def test_the_trend_test_agrees_with_every_permutation_counted():
    ranks = [3, 2, 1, 1]
    table = {"a": [0.5, 0.1, 0.3, 0.0], "b": [0.45, None, 0.12, 0.2]}
    ladder = [
        (r, {c: f[i] for c, f in table.items() if f[i] is not None}) for i, r in enumerate(ranks)
    ]
    found = trend(ladder, 20_000, np.random.default_rng(0), "published")

    null = [
        spearmanr(ranks, np.nanmean([a, [b[0], np.nan, *b[1:]]], axis=0)).statistic
        for a, b in product(permutations(table["a"]), permutations([0.45, 0.12, 0.2]))
    ]
    assert found["rho"] == pytest.approx(null[0])
    assert found["p_one_sided"] == pytest.approx(
        np.mean(np.array(null) >= null[0] - 1e-9), abs=0.01
    )
    assert found["p_two_sided"] == pytest.approx(np.mean(np.abs(null) >= null[0] - 1e-9), abs=0.01)


def random_ladder(rng, slope):
    return [
        (rank, {c: slope * rank + rng.normal() for c in CARRIERS}) for rank in (5, 4, 3, 2, 1, 1)
    ]


def test_a_planted_trend_is_found_and_untestable_families_still_count_for_holm():
    ladder = random_ladder(np.random.default_rng(2), 2)
    directions = [Direction("install", str(i), rank) for i, (rank, _) in enumerate(ladder)]
    effects = {(d.name, "ce", "steered"): f for d, (_, f) in zip(directions, ladder, strict=True)}
    (found, *others), folds = trend_rows(directions, ["ce", "pe"], effects, STATS, "published")
    assert found["p_holm"] == 4 * found["p_one_sided"] < 0.05
    assert [each["p_holm"] for each in others] == [None] * 3
    assert [(fold["left_out"], fold["n_carriers"]) for fold in folds] == [(c, 5) for c in CARRIERS]
    assert len({fold["p_one_sided"] for fold in folds}) > 1  # the same rho, on streams of their own


@settings(derandomize=True, database=None)
@given(st.integers(0, 500))
def test_quartiles_are_contiguous_and_the_first_take_the_remainder(n):
    runs = quartiles(range(n))
    assert [token for run in runs for token in run] == list(range(n))
    assert [len(run) for run in runs] == [n // 4 + (index < n % 4) for index in range(4)]


def answers(arm, first, last, coherence=100, carriers=CARRIERS, name="0"):
    """Make an answer for each carrier, whose score falls in a line from `first` to `last`."""
    rng = np.random.default_rng([len(arm), int(name)])
    return [
        {"model": "m", "rung": "r", "carrier": carrier, "arm": arm, "segment": segment}
        | {"slot": "ce" if arm == "steered" else None, "rollout_id": f"{arm}{carrier}{name}"}
        | {"score": score + rng.normal(0, 0.01), "whole_score": first, "coherence": coherence}
        | {"cap_hit": False}
        for carrier in carriers
        for segment, score in enumerate(np.linspace(first, last, 4), 1)
    ]


def analysed(*groups, estimators="published", by_rules=()):
    segments = [row for group in (answers("floor", 0, 0), *groups) for row in group]
    decay = Decay(segments, ["r"], DecaySettings(bootstrap_draws=500), 60, estimators, by_rules)
    return decay.tables(["m"], [])


@pytest.mark.parametrize(
    ("steered", "prompted", "label"),
    [
        ((0.8, 0.2), (0.9, 0.8), "patch-decays-faster"),
        ((0.5, 0.5), (0.9, 0.6), "patch-more-persistent"),
        ((0.8, 0.6), (0.9, 0.7), "inconclusive"),
        ((0.2, 0.05), (0.9, 0.5), "inconclusive"),  # it loses less only for starting lower
        ((0.2, 0.2), (0.9, 0.05), "inconclusive"),  # there is no F in the last quartile
    ],
)
def test_planted_decay_gives_its_label(steered, prompted, label):
    units = analysed(answers("steered", *steered), answers("ceiling", *prompted))["units"]
    assert [(u["label"], u["model_verdict"]) for u in units[:2]] == [(label, label)] * 2


def test_a_calibrated_label_needs_a_judge_of_strength_and_both_estimands():
    def verdict(coherence=100, **options):
        arms = answers("steered", 0.9, 0.1, coherence), answers("ceiling", 0.9, 0.9)
        return analysed(*arms, **{"estimators": "calibrated"} | options)["units"][0][
            "model_verdict"
        ]

    assert verdict() == verdict(by_rules=["m"], estimators="published") == "patch-decays-faster"
    assert verdict(by_rules=["m"]) == verdict(coherence=0) == "untestable"


def test_estimands_that_disagree_are_unresolved():
    tables = analysed(
        answers("steered", 0.8, 0.4),
        answers("steered", 0.4, 0.8, coherence=60, name="1"),
        answers("ceiling", 0.9, 0.9),
    )
    assert [(u["estimand"], u["label"], u["model_verdict"]) for u in tables["units"][:2]] == [
        ("all", "inconclusive", "unresolved"),
        ("coh", "patch-decays-faster", "unresolved"),
    ]
    (steered,) = (row for row in tables["retention"] if row["arm"] == "steered")
    assert (steered["n_long_enough"], steered["n_coherent"]) == (12, 6)


def test_a_carrier_needs_every_quartile_in_all_three_arms():
    prompted = answers("ceiling", 0.9, 0.9, carriers="abcd")
    prompted[2]["score"] = None
    tables = analysed(answers("steered", 0.8, 0.2), prompted)
    assert {row["carrier"] for row in tables["carriers"]} == set("bcd")
    assert tables["units"][0]["label"] == "untestable"
    counts = {row["reading"]: row["n_carriers"] for row in tables["sensitivity"]}
    assert counts == {"three_answers": 0, "without_cap_hits": 3}
