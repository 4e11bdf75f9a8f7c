import math

import pytest

from eps_dagster.judge import spending
from eps_dagster.judge.provider.parity import Parity, parity_of
from eps_dagster.judge.reasons import loss_of
from tests.judge.asking import make_items, reasons, scores, settle
from tests.support.anthropic_server import REFUSAL, Failure

ITEMS = make_items(22)
TOUCHY = {item.text for item in ITEMS[:2]}
SAMPLE = {"sample": 12}


def refusing_in_batches(sync_reply):
    def respond(ask):
        if ask.transport == "sync":
            return sync_reply(ask)
        return REFUSAL if ask.response in TOUCHY else 50

    return respond


def test_refused_items_are_asked_again_when_the_routes_agree(server, judge, folder):
    server.respond = refusing_in_batches(lambda ask: 52)
    for _ in range(2):
        judgements = settle(judge(parity=SAMPLE), ITEMS)
    assert scores(judgements) == [52] * 2 + [50] * 20  # the sample's second scores replace nothing
    assert [each.transport for each in judgements] == ["sync"] * 2 + ["batch"] * 20
    assert parity_of(folder, judge().settings) == Parity(12, 2, 2, passed=True)
    assert server.asked == {"batch": 22, "sync": 12 + 2}
    billed = server.tokens["sync", "input"] + server.tokens["batch", "input"]
    assert spending(folder, "tone").input_tokens == billed


@pytest.mark.parametrize(
    ("sync_replies", "parity"),
    [
        ([44] * 12, Parity(12, -6, 6, passed=False)),
        ([30, 70] * 6, Parity(12, 0, 20, passed=False)),
        ([50] * 9 + [REFUSAL] * 3, Parity(9, 0, 0, passed=False)),
    ],
    ids=["shifted", "scattered", "too few"],
)
def test_they_stay_missing_when_parity_fails(server, judge, folder, sync_replies, parity):
    replies = iter(sync_replies)
    server.respond = refusing_in_batches(lambda ask: next(replies))
    for _ in range(2):  # and a second run does not draw again in the hope of passing
        judgements = settle(judge(parity=SAMPLE), ITEMS)
    assert reasons(judgements) == ["refused_in_batch"] * 2 + [None] * 20
    assert parity_of(folder, judge().settings) == parity
    assert server.asked["sync"] == 12


@pytest.mark.parametrize(
    ("reply", "reason", "loss", "later"),
    [(REFUSAL, "refused", "api_refusal", None), (Failure(500), "errored", "transport", 50)],
)
def test_a_second_refusal_is_final_and_a_loss_is_not(server, judge, reply, reason, loss, later):
    server.respond = refusing_in_batches(lambda ask: reply if ask.response in TOUCHY else 50)
    assert reasons(settle(judge(parity=SAMPLE), ITEMS))[:2] == [reason] * 2
    assert loss_of(reason) == loss
    server.respond = lambda ask: 50
    assert scores(settle(judge(parity=SAMPLE), ITEMS))[:2] == [later] * 2


def test_a_refusal_is_undecided_while_other_batches_are_out(server, judge):
    server.respond = refusing_in_batches(lambda ask: 50)
    judge().score(ITEMS[:3])
    server.batch_s = math.inf
    assert [each is None for each in judge().score(ITEMS)[:3]] == [True, True, False]
    server.end_batches()
    assert scores(judge().score(ITEMS)) == [50] * 22


def test_without_refusals_parity_costs_nothing(server, judge, folder):
    settle(judge(), ITEMS)
    assert parity_of(folder, judge().settings) is None and not server.asked["sync"]
