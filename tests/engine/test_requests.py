"""Test what the engine accepts, how it draws, and how it takes and gives up work."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from eps_dagster.engine.interface import Draw, Edit, Reading, Sampling
from eps_dagster.engine.loading import wrap_model
from eps_dagster.engine.sampling import sample, splitmix64
from eps_dagster.engine.static import StaticEngine
from eps_dagster.errors import EpsError, InputError
from tests.engine.workloads import fit_p_value, prompt, request, run
from tests.support.tiny_models import tiny_model

VECTOR = np.ones((1, 64), np.float32)


@pytest.fixture(scope="module", params=["llama", "gpt2"])
def engine(request):
    model = tiny_model(request.param)
    if request.param == "gpt2":
        return StaticEngine(model, max_rows=4, reason="asked for")
    return wrap_model(model, max_rows=4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"token_ids": ()}, "no tokens"),
        ({"token_ids": (1, 300)}, "token id 300"),
        ({"edits": [Edit((5,), (0,), VECTOR)]}, "edit position 5"),
        ({"edits": [Edit((-1,), (0,), VECTOR)]}, "edit position -1"),
        ({"edits": [Edit((0,), (4,), VECTOR)]}, "edit layer 4"),
        ({"edits": [Edit((0,), (1, 1), VECTOR)]}, "once each"),
        ({"edits": [Edit((0,), (1,), VECTOR[:, :9])]}, "this model needs"),
        ({"edits": [Edit((0,), (1,), VECTOR * np.nan)]}, "not all finite"),
        ({"sampling": Sampling(-1.0, 4, ())}, "temperature"),
        ({"sampling": Sampling(1.0, 0, ())}, "at least 1"),
        ({"sampling": Sampling(1.0, 9000, ())}, "exceed the model's"),
        ({"sampling": Sampling(1.0, 4, tuple(range(33)))}, "at most 32"),
        ({"draws": (Draw("d", 2**63),)}, "63 bits"),
    ],
)
def test_a_bad_request_is_refused(engine, change, message):
    with pytest.raises(InputError, match=message):
        run(engine, [replace(request("r", prompt(5)), **change)])


@pytest.mark.parametrize("change", [{"positions": (5,)}, {"candidates": (300,)}], ids=str)
def test_a_bad_reading_is_refused(engine, change):
    with pytest.raises(InputError, match="outside the range"):
        list(engine.read([Reading(prompt(5), **change)]))


def test_states_that_overflow_are_an_error_and_do_not_reach_the_next_call():
    engine = wrap_model(tiny_model("qwen3_5").half(), max_rows=1)
    before = run(engine, [request("r", prompt(5))])["r/0"]

    with pytest.raises(EpsError, match="overflowed"):
        run(engine, [request("r", prompt(9), [Edit((2,), (0,), 1e6 * VECTOR)])])

    assert run(engine, [request("r", prompt(5))])["r/0"].token_ids == before.token_ids


def test_requests_are_taken_only_as_room_frees_up(engine):
    counter = itertools.count()
    endless = (request(i, prompt(5)) for i in counter)

    assert len(list(itertools.islice(engine.generate(endless), 8))) == 8
    assert next(counter) <= 8 + 2 * 4


def test_a_call_cannot_go_on_after_a_later_one_took_the_cache():
    engine = wrap_model(tiny_model("llama"), max_rows=1)
    earlier = engine.generate([request("r", prompt(5), draws=3)])
    next(earlier)
    run(engine, [request("later", prompt(6))])

    with pytest.raises(RuntimeError, match="one call at a time"):
        list(earlier)


def test_raising_the_cap_only_lengthens_an_answer(engine):
    requests = [request(cap, prompt(5), (), Sampling(1.0, cap, ())) for cap in (4, 9)]

    rollouts = run(engine, requests)

    assert rollouts["9/0"].token_ids[:4] == rollouts["4/0"].token_ids


def test_the_generator_is_splitmix64():
    def reference(state, number):
        bits = (state + (number + 1) * 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return bits ^ bits >> 31

    for seed in (0, 1234567, 2**63 - 1):
        outputs = splitmix64(torch.tensor(seed), torch.arange(5)).tolist()
        assert [output % 2**64 for output in outputs] == [reference(seed, i) for i in range(5)]


def draws(logits, streams, steps, temperature):
    streams, steps = torch.broadcast_tensors(torch.as_tensor(streams), torch.as_tensor(steps))
    temperatures = torch.full((len(streams),), temperature)
    return sample(logits.expand(len(streams), -1), streams, steps, temperatures).numpy()


@pytest.mark.parametrize("temperature", [0.6, 1.0])
def test_draws_follow_the_softmax_across_streams_and_along_one(temperature):
    logits = torch.randn(700, generator=torch.Generator().manual_seed(0))
    many = torch.arange(20_000)

    for tokens in (draws(logits, many, 0, temperature), draws(logits, 7, many, temperature)):
        assert fit_p_value(tokens, logits / temperature) > 1e-3
        assert fit_p_value(tokens, logits / (1.1 * temperature)) < 1e-6


def test_neighbouring_streams_and_steps_are_independent():
    logits, streams = torch.zeros(4), torch.arange(5000)
    first = draws(logits, streams, 1, 1.0)

    for stream, step in ((streams + 1, 1), (streams, 2), (streams + 1, 0)):
        table = stats.contingency.crosstab(first, draws(logits, stream, step, 1.0)).count
        assert stats.chi2_contingency(table).pvalue > 1e-3
