import math
from collections import Counter

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import mannwhitneyu

from eps_dagster.inputs.questions import Question
from eps_dagster.kinds.order import formulas
from eps_dagster.kinds.order.escalation import sweeps
from eps_dagster.kinds.order.estimates import Estimator
from eps_dagster.kinds.order.items import make_items, pride_items
from eps_dagster.kinds.order.methods import decisions
from eps_dagster.kinds.order.settings import EscalationSettings, OrderSettings, OrderStatsSettings
from eps_dagster.kinds.order.summaries import method_rows

ESTIMATOR = Estimator(OrderStatsSettings(bootstrap_draws=200))


def settings(**given):
    return OrderSettings(kind="order", name="n", model={"id": "m"}, questions="q", **given)


def test_a_worked_example():
    passes = np.array([[1.0, 0.0], [0.0, 1.0]])
    assert formulas.jsd(passes) == pytest.approx(math.log(2))
    assert (formulas.max_tvd(passes), formulas.has_flipped(passes)) == (1, True)
    assert formulas.brier(np.array([0.5, 0.3, 0.2]), 1) == pytest.approx(0.25 + 0.49 + 0.04)
    assert formulas.smoothed(passes[0], 0.15) == pytest.approx([0.925, 0.075])


@pytest.mark.parametrize("count", range(2, 7))
def test_pride_recovers_an_additive_bias_exactly(count):
    rng = np.random.default_rng(count)
    bias, merits = rng.normal(size=count), rng.normal(size=(2, count))
    items = [
        softmax([[merit[o] + bias[(o - r) % count] for o in range(count)] for r in range(count)], 1)
        for merit in merits
    ]
    prior = formulas.position_prior(items[0])
    assert prior == pytest.approx(softmax(bias))
    assert formulas.debiased(items[1], prior, 1) == pytest.approx(
        np.tile(softmax(merits[1]), (count, 1))
    )


@pytest.mark.parametrize("seed", range(3))
def test_auroc_is_the_rank_tests_statistic(seed):
    rng = np.random.default_rng(seed)
    signal, is_target = rng.integers(0, 6, 40).astype(float), rng.random(40) < 0.4
    hits, others = signal[is_target], signal[~is_target]
    auroc, lo, hi = ESTIMATOR.auroc("a", signal, is_target).values()
    assert auroc == pytest.approx(mannwhitneyu(hits, others).statistic / len(hits) / len(others))
    assert lo < auroc < hi


def test_equal_values_leave_doubt_and_no_bias_can_be_found():
    assert ESTIMATOR.auroc("a", [0, 0, 1, 1], [False, False, True, True])["a_lo"] < 0.5
    assert ESTIMATOR.mean("a", [0.0] * 12)["a_hi"] > 0.2
    unbiased = ESTIMATOR.spread("a", np.random.default_rng(0).random((100, 4)) < 0.5)
    assert unbiased["a_lo"] == 0 < unbiased["a"] < unbiased["a_hi"]
    assert ESTIMATOR.spread("a", [[1, 0, 0, 0]] * 100)["a_lo"] > 0.4


def test_missing_stays_missing():
    found = [
        ESTIMATOR.share("a", [None]),
        ESTIMATOR.mean("a", [None, None]),
        ESTIMATOR.mean("a", []),
        ESTIMATOR.spread("a", []),
        ESTIMATOR.auroc("a", [0.1, 0.2], [True, True]),
    ]
    assert found == [{"a": None, "a_lo": None, "a_hi": None}] * 5


def test_a_curve_escalates_ties_together():
    rows = [
        dict.fromkeys(("entropy", "cyclic_jsd", "mirror_tvd", "mirror_normalised_jsd"), signal)
        | {"method": method, "is_correct": is_correct, "flipped": False}
        for method in ("canonical", "mirror_canvas")
        for signal, is_correct in ((0.9, False), (0.5, False), (0.5, True), (0.1, True))
    ]
    _, curves = sweeps(rows, ESTIMATOR)
    points = [(p["escalated"], p["caught"]) for p in curves if p["signal"] == "entropy"]
    assert points == [(0.25, 0.5), (0.75, 1), (1, 1), (0.25, None), (0.75, None), (1, None)]


@pytest.mark.parametrize(
    ("change", "rules"),
    [
        ({}, []),
        ({"forward_entropy": 0.16}, ["forward_entropy"]),
        ({"entropy": 0.16}, ["mirror_jsd", "mirror_tvd"]),
        ({"mirror_disagreed": True}, ["mirror_jsd", "mirror_tvd"]),
        ({"mirror_normalised_jsd": 0.06}, ["mirror_jsd"]),
        ({"mirror_tvd": 0.25}, ["mirror_tvd"]),
    ],
)
def test_each_clause_of_a_mirror_rule(change, rules):
    calm = dict.fromkeys(
        ("entropy", "forward_entropy", "mirror_tvd", "mirror_normalised_jsd"), 0.05
    )
    calm |= dict.fromkeys(("item_id", "regime", "method", "is_correct", "flipped"), "")
    mirror = calm | {"mirror_disagreed": False} | change
    found = decisions({"canonical": calm, "mirror_canvas": mirror}, EscalationSettings())
    assert [row["rule"] for row in found if row["escalated"]] == rules


def test_prides_latency_counts_its_share_of_ensembles():
    measures = "credit flipped brier soft_tvd entropy cyclic_jsd mirror_tvd mirror_jsd"
    blank = dict.fromkeys(measures.split(), 0) | {"n_options": 4, "credit_by_position": None}
    rows = [blank | {"method": "canonical", "passes": 1}] * 20
    rows += [blank | {"method": "pride", "passes": passes} for passes in [4] + [1] * 19]
    timings = [
        {"item_id": "a", "method": method, "seconds": seconds}
        for method, seconds in (("canonical", 0.1), ("cyclic", 0.3))
    ]
    _, pride = method_rows(rows, timings, ESTIMATOR)
    assert (pride["passes"], pride["latency_ms"]) == pytest.approx((1.15, 110))


@pytest.mark.parametrize("seed", range(5))
def test_balancing_evens_every_size_and_regime_and_keeps_the_answers(seed):
    rng, questions = np.random.default_rng(seed), []
    for at in range(90):
        soft = tuple(rng.dirichlet(np.ones(rng.integers(2, 6))))
        gold, regime = int(rng.integers(2)), str(rng.integers(3))
        questions.append(Question(str(at), "?", tuple(map(str, soft)), gold, "", regime, soft))
    items = make_items(questions, settings(seed=seed), is_pilot=False)
    for question, item in zip(questions, items, strict=True):
        assert item["options"][item["gold"]] == question.options[question.gold]
        assert list(map(str, item["soft_labels"])) == item["options"]
    for count in range(2, 6):
        for regimes in ("012", "0", "1", "2"):
            alike = (i for i in items if i["n_options"] == count and i["regime"] in regimes)
            golds = Counter(dict.fromkeys(range(count), 0))
            golds.update(item["gold"] for item in alike)
            assert max(golds.values()) - min(golds.values()) <= 1
    pilot = make_items(questions, settings(seed=seed), is_pilot=True)
    assert len(pilot) == 16 and all(item in items for item in pilot)
    assert len(make_items(questions, settings(max_questions=30), is_pilot=False)) == 30


def test_pride_takes_its_share_of_each_size_and_at_least_one():
    items = [
        {"item_id": f"{k}-{at}", "n_options": k} for k, n in ((4, 60), (5, 2)) for at in range(n)
    ]
    assert Counter(name[0] for name in pride_items(items, 0.05, 0)) == {"4": 3, "5": 1}
