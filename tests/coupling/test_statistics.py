import math

import numpy as np
import pytest
from scipy import stats

from eps_dagster.kinds.coupling.hypotheses import ORDERING, Comparison, hypothesis_rows
from eps_dagster.kinds.coupling.intervals import spread
from eps_dagster.kinds.coupling.settings import StatsSettings
from eps_dagster.stats import SHARE, mean_interval

SIX = (*ORDERING, "no_coupling", "default_correct")


def stems(n):
    return [f"s{at}" for at in range(n)]


def test_the_margins_of_questions_and_of_seeds_add_in_quadrature():
    values = np.random.default_rng(0).integers(-1, 2, (3, 200)).astype(float)
    found = spread(values, stems(200), SHARE.of_difference, 0.9)
    questions = mean_interval(values.mean(axis=0), scale=SHARE.of_difference, confidence=0.9)
    seeds = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval(0.9)
    assert found.by_question == (questions.lo, questions.hi)
    assert found.by_seed == pytest.approx(tuple(seeds))
    above = math.hypot(questions.hi - found.mean, seeds.high - found.mean)
    assert found.by_both[1] == pytest.approx(found.mean + above)


def test_repeating_a_stem_adds_no_certainty():
    values = np.random.default_rng(0).integers(0, 2, (2, 50)).astype(float)
    once = spread(values, stems(50), SHARE, 0.95)
    twice = spread(np.tile(values, 2), stems(50) * 2, SHARE, 0.95)
    assert twice.by_question == pytest.approx(once.by_question)


def test_no_disagreement_is_not_certainty_and_one_seed_has_no_interval():
    found = spread(np.zeros((1, 10)), stems(10), SHARE, 0.95)
    assert found.by_question == pytest.approx((0, 1 - 0.025 ** (1 / 10)))
    assert (found.by_seed, found.columns()["lo"]) == (None, None)
    assert spread(np.zeros((2, 10)), stems(10), SHARE, 0.95).by_seed[1] > 0


def rows(accuracies, n=2000, seeds=3, wobble=0):
    """Each condition is right on the easiest share of the questions."""
    correct = {
        name: np.array(
            [np.arange(n) < round(n * (share + wobble * (seed - 1) * at)) for seed in range(seeds)],
            float,
        )
        for at, (name, share) in enumerate(zip(SIX, accuracies, strict=True))
        if share is not None
    }
    found = hypothesis_rows(Comparison(correct, stems(n), StatsSettings()))
    return {row["hypothesis"]: row for row in found}


def verdicts(*given, **options):
    return [row["verdict"][0].upper() for row in rows(*given, **options).values()]


ORDERED, FLAT = (0.9, 0.8, 0.7, 0.6, 0.5, 0.7), (0.8, 0.805, 0.8, 0.8, 0.8, 0.8)


def test_planted_results_get_their_verdicts():
    assert verdicts(ORDERED) == list("SSSR")
    assert verdicts(FLAT) == list("RRRS")
    assert verdicts((0.5, 0.8, 0.7, 0.6, 0.9, 0.7)) == list("RRSR")
    assert [row["estimate"] for row in rows(ORDERED).values()] == pytest.approx(
        [0.1, 0.2, 0.2, 0.3]
    )


def test_noisy_seeds_one_seed_or_few_questions_are_underpowered():
    assert verdicts(FLAT, wobble=0.02) == list("UUUU")
    assert verdicts(ORDERED, n=99) == verdicts(ORDERED, seeds=1) == list("UUUU")
    kill = rows(FLAT, seeds=1)["kill"]
    assert (kill["reason"], kill["lo"], kill["holds_by_point_estimate"]) == ("one seed", None, True)


def test_a_span_of_just_three_points_is_not_under_three():
    assert not rows((0.29, 0.26, 0.26, 0.26, 0.1, 0.26), n=100)["kill"]["holds_by_point_estimate"]
    assert rows((0.28, 0.26, 0.26, 0.26, 0.1, 0.26), n=100)["kill"]["holds_by_point_estimate"]


def test_a_hypothesis_without_its_conditions_is_not_tested():
    found = rows((0.9, 0.8, 0.7, 0.6, None, 0.7))
    assert found["H1"]["claim"] == "evil_correct > good_wrong > good_correct > evil_wrong"
    assert (found["H2"]["reason"], found["H2"].get("estimate")) == ("it needs no_coupling", None)
