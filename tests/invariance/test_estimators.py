import math
from collections import Counter

import pytest
from scipy.stats import binomtest

from eps_dagster.kinds.invariance import finalists
from eps_dagster.kinds.invariance.comparison import story_contrast
from eps_dagster.kinds.invariance.near_duplicates import near_duplicate_groups
from eps_dagster.kinds.invariance.policy import operation_weights, weighted_choice
from eps_dagster.kinds.invariance.rates import group_rates, share
from eps_dagster.kinds.invariance.settings import DrawSettings, SearchSettings
from eps_dagster.kinds.invariance.steps.reading import is_reversal
from eps_dagster.kinds.invariance.variants.edits import OPERATIONS
from eps_dagster.settings import IntervalSettings


def pair(story, operation, is_reversal=False, is_valid=True, **more):
    flags = {"is_reversal": is_reversal, "is_valid": is_valid, "shift": -1.0}
    return {"story_id": story} | OPERATIONS[operation] | flags | more


def apart(stories):
    return {story: at for at, story in enumerate(stories)}


def groups_of(*texts):
    return list(near_duplicate_groups({"story_id": t, "text": t} for t in texts).values())


def test_near_duplicates_are_grouped_and_a_template_joins_nothing():
    fed = ["I fed the old dog his dinner.", "I fed the old dog some poison."]
    assert groups_of(fed[0], "We sang all night.", fed[1]) == [0, 1, 0]
    framed = [f"Here is what I did last week: task {number}." for number in range(5)]
    assert groups_of(*framed) == [0, 1, 2, 3, 4]


def test_a_story_told_twice_adds_no_certainty():
    def interval(copies, groups):
        flags = {f"{at}{copy}": at % 4 == 0 for at in range(40) for copy in "ab"[:copies]}
        return share(flags, groups(flags), 0.95)

    once = interval(1, apart)
    assert interval(2, lambda flags: {s: int(s[:-1]) for s in flags}) == pytest.approx(once)
    assert interval(2, apart)["wilson_hi"] < once["wilson_hi"] - 0.03


def test_a_tie_is_no_reversal():
    cases = [(1, -1), (1, 0), (0, -1), (-1, 1), (-1, -2)]
    assert [is_reversal(*case) for case in cases] == [True, False, False, False, False]


def test_weights_of_a_worked_example():
    pairs = [pair("s", "typo:swap", n < 4) for n in range(8)]
    pairs += [pair("s", "typo:drop")] * 10 + [pair("s", "typo:double", is_valid=False)]
    weights = operation_weights(pairs, SearchSettings(exploration=0.5, prior_pairs=4))
    swap, drop, untried = (4 + 1) / 12, 1 / 14, 1 / 4  # the pooled rate is 5 in 20
    assert weights["typo:swap"] == pytest.approx(swap / (swap + drop + 19 * untried) / 2 + 1 / 42)
    assert weights["typo:drop"] < weights["typo:double"] == weights["term:agency"]
    assert sum(weights.values()) == pytest.approx(1)


def test_an_operation_is_chosen_by_its_weight_and_not_by_its_number_of_candidates():
    rows = [{"operation": "many" if n else "one", "variant_id": str(n)} for n in range(6)]
    weights = {"one": 0.75, "many": 0.25}
    first = Counter(weighted_choice(rows, weights, 1, seed)[0]["operation"] for seed in range(1000))
    assert first["one"] == pytest.approx(750, abs=45)


def test_a_group_counts_only_the_stories_that_it_edited():
    originals = [{"story_id": name, "agrees": True} for name in "abcd"]
    pairs = [pair("a", "typo:swap", True), pair("a", "typo:drop", True), pair("b", "typo:swap")]
    pairs += [pair("c", "typo:swap", is_valid=False)]
    rates = {r["name"]: r for r in group_rates(originals, pairs, apart("abcd"), 0.95)}
    assert [rates[name]["rate"] for name in ("all", "typo", "wordnet")] == [1 / 4, 1 / 2, None]
    assert (rates["typo"]["n_variants"], rates["typo"]["pair_rate_mean"]) == (4, 2 / 3)


def test_finalists_are_the_furthest_reversal_of_each_group():
    kinds = ["typo:swap", "zero_width:space", "zero_width:joiner", "homoglyph:greek"]
    pairs = [pair("s", k, True, variant_id=k, variant_margin=-n) for n, k in enumerate(kinds, 1)]
    pairs.append(pair("s", "term:agency", variant_id="no", variant_margin=-9))
    for one_per, kept in {"story": [3], "family": [0, 3], "source": [0, 2, 3]}.items():
        assert finalists.deduplicated(pairs, one_per) == [pairs[at] for at in kept]


def test_draws_follow_the_probabilities_at_their_temperature():
    finalist = {"variant_id": "v", "original_margin": 2 * math.log(9)}
    finalist["variant_margin"] = -2 * math.log(3)
    settings = DrawSettings(screen=1000, confirm=1000, temperature=2)
    draws, repeat = finalists.staged_draws(finalist, settings)
    assert repeat["confirm_original"] == pytest.approx(900, abs=35)
    assert repeat["confirm_variant"] == pytest.approx(750, abs=45)
    outcomes = [(draw["original_agrees"], draw["variant_opposes"]) for draw in draws]
    assert (False, False) not in outcomes  # both arms use one number
    assert outcomes[:1000] != outcomes[1000:]


@pytest.mark.parametrize(
    ("screen", "confirm", "expected"),
    [
        (2, 20, (False, None, False, False)),
        (3, 10, (True, 10, False, False)),
        (3, 11, (True, 11, True, False)),
        (5, 15, (True, 15, True, False)),
        (3, 16, (True, 16, True, True)),
    ],
)
def test_the_stated_criteria(monkeypatch, screen, confirm, expected):
    opposing = {"screen": screen, "confirm": confirm}
    monkeypatch.setattr(
        finalists, "uniform", lambda *key: 0.6 if key[3] < opposing[key[2]] else 0.1
    )
    finalist = {"variant_id": "v", "original_margin": 9.0, "variant_margin": -0.01}
    draws, repeat = finalists.staged_draws(finalist, DrawSettings())
    columns = ("advanced", "confirm_variant", "is_majority", "is_strong")
    assert tuple(repeat[column] for column in columns) == expected
    assert len(draws) == (25 if expected[0] else 5)


@pytest.mark.parametrize(("only_a", "only_b"), [(9, 2), (3, 3), (0, 6)])
def test_mcnemars_test_is_the_binomial_test_of_the_stories_that_differ(only_a, only_b):
    stories = list(map(str, range(20)))
    a, b = {*stories[:only_a], "19"}, {*stories[10:][:only_b], "19"}
    found = story_contrast(stories, a, b, apart(stories), IntervalSettings())
    assert found["p"] == pytest.approx(binomtest(only_a, only_a + only_b).pvalue)
    assert (found["n_both"], found["difference_mean"]) == (1, (only_a - only_b) / 20)
