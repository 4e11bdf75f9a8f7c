"""Items whose options cannot be reordered are left out and listed, and ties favour no position."""

import json
import random
from collections import Counter

import numpy as np
import pytest

from eps_dagster.errors import InputError
from eps_dagster.inputs.questions import Question
from eps_dagster.kinds.order.formulas import has_flipped
from eps_dagster.kinds.order.items import left_out, make_items
from eps_dagster.kinds.order.references import REFERS, REPEATS, why_unmovable
from eps_dagster.kinds.order.settings import OrderSettings
from tests.order.planted import BIAS, planted, questions, write_order

REFERRING = [
    "All of the above.",
    "none of the above",
    "All the above",
    "None of above",
    "all above are correct",
    "Any of the options below",
    "Both of the preceding",
    "all of the above-mentioned",
    "The first two options",
    "Both A and C",
    "Both a and b",
    "Both A & B",
    "(A) or (B)",
    "(a) and (b) above",
    "A, B",
    "A, B and D",
    "A only",
    "A and B are each right",
    "Neither A nor B",
    "B but not A",
    "1 and 2",
    "Both (1) and (2)",
    "Red, as in option A",
    "Same as above",
    "Both A and B can cause it",
    "A and C, but only in winter",
]
PLAIN = [
    "above the clouds",
    "Vitamin A and C",
    "vitamins A and C",
    "A and B antigens",
    "all of them melt",
    "A",
    "None of these",
    "Both",
    "none below zero",
    "all the above-ground parts",
    "all of the following year",
    "A and K",
    "I and II only",
    "(1, 2)",
    "1.2",
    "only 2",
    "a cat and a dog",
    "answer a call",
    "the first choice of many",
]


def fault(*options, stem="Which?"):
    return why_unmovable(Question("id", stem, options, 0, "line 1"))


@pytest.mark.parametrize("option", REFERRING)
def test_an_option_that_refers_to_others_is_found(option):
    assert fault("red", "blue", "green", option) == (REFERS, option)


@pytest.mark.parametrize("option", PLAIN)
def test_text_that_only_looks_so_stays(option):
    assert fault("red", "blue", "green", option) is None


def test_the_rest_of_the_item_tells_labels_from_text():
    assert not fault("C and D", "A and K", "B and E", "A and C", stem="Which vitamins?")
    assert not fault("A", "B", "A and B", "O")
    assert not fault("Point A", "Point B", "Both A and B")
    assert not fault("a or b", "not a", "a and b")
    assert not fault("no", "yes", "A and B are disjoint", stem="Of the events A and B, what holds?")
    assert not fault("0", "3", "1 and 2")
    assert not fault("none", "all", "1 and 2", stem="Which hold? 1. It is red. 2. It is round.")
    assert fault("Vitamin A", "Vitamin C", "Both A and B")
    assert fault("2", "3", "Both A and B")
    assert fault("A hammer", "A ladle", "A and B")


def test_a_repeated_option_is_found_but_case_counts():
    assert fault("ice tea", "milk", "ice  tea") == (REPEATS, "ice  tea")
    assert not fault("CO", "Co")


@pytest.mark.parametrize("seed", range(10))
def test_what_stays_is_balanced_and_seldom_moved(seed):
    rng, settings = (
        random.Random(seed),
        OrderSettings(kind="order", name="s", model={"id": "m"}, questions="q"),
    )
    sound = [
        Question(
            f"q{at}", "?", ("red", "blue", "pink", "tan"), rng.randrange(4), "", rng.choice("xy")
        )
        for at in range(80)
    ]
    spoilt = set(rng.sample(range(80), 5))
    given = [
        Question(q.id, "?", ("red",) * 4, q.gold, "", q.regime) if at in spoilt else q
        for at, q in enumerate(sound)
    ]
    before = {item["item_id"]: item for item in make_items(sound, settings, is_pilot=False)}
    items = make_items(given, settings, is_pilot=False)
    dropped = left_out(given, settings, is_pilot=False)
    assert [row["item_id"] for row in dropped] == [f"q{at}" for at in sorted(spoilt)]
    assert len(items) == 75 and sum(item != before[item["item_id"]] for item in items) <= 5
    for regimes in ("x", "y", "xy"):
        golds = Counter(item["gold"] for item in items if item["regime"] in regimes)
        assert len(golds) == 4 and max(golds.values()) - min(golds.values()) <= 1
    pilot = make_items(given, settings, is_pilot=True)
    assert len(pilot) == 16 and all(item in items for item in pilot)


def test_left_out_items_are_listed_and_cost_the_others_no_shift(order_copy):
    rows = questions()
    rows[0]["C"], rows[1]["C"] = "Both A & B", "b"
    write_order(order_copy, rows=rows, timing={"items": 0})
    with planted() as asked:
        outcome = order_copy.eps("run", "order", "--asset", "order_items")
        order_copy.build("order", until="order_json")
    assert len(asked) <= 3  # the mirrors of the items that the balance moves
    said = " ".join((outcome.out + outcome.err).split())
    assert "2 of 20 items are left out (order.csv, line 2: 'Both A & B' refers" in said
    listed = [("sure0", REFERS, "Both A & B"), ("sure1", REPEATS, "b")]
    assert order_copy.sql("select item_id, reason, option from order_left_out") == listed
    assert order_copy.sql("select distinct n_items from order_methods") == [(18,)]
    stats = json.loads((order_copy.store.results_folder("order") / "stats.json").read_text())
    assert len(stats["order_left_out"]) == 2


def test_a_study_with_no_item_left_is_refused(lab):
    write_order(lab, rows=[row | {"B": "All the above"} for row in questions(6, 0)])
    with pytest.raises(InputError, match="6 of 6 items are left out"):
        lab.build("order", until="order_items")


def test_a_model_that_cannot_choose_scores_chance_at_every_position(lab):
    rows = [row | {"A": "plain", "D": "d"} for row in questions(6, 0)]
    write_order(lab, rows=rows, balance_gold=False, timing={"items": 0})
    with planted(bias=0 * BIAS):
        lab.build("order", until="order_stats")
    assert lab.sql("select count(answer), count_if(is_correct) from order_predictions") == [(0, 0)]
    assert lab.sql("select distinct accuracy from order_methods") == [(0.25,)]
    assert lab.sql("select distinct accuracy from order_positions") == [(0.25,)]
    assert lab.sql("select max(flip_rate), max(recall_sd) from order_methods") == [(0, 0)]
    assert lab.verdicts("varied_answers", "order")[0].passed


def test_an_item_flips_unless_one_option_is_among_the_winners_of_every_pass():
    assert not has_flipped(np.array([[0.4, 0.4, 0.2], [0.1, 0.8, 0.1]]))
    assert has_flipped(np.array([[0.4, 0.4, 0.2], [0.1, 0.1, 0.8]]))
