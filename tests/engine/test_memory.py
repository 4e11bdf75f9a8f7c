"""When memory is short, rows wait or are recomputed, and no result changes."""

import random
from dataclasses import replace

import pytest
import torch

from benchmarks.engine_models import random_model
from eps_dagster.engine.continuous.cache import Cache
from eps_dagster.engine.continuous.engine import ContinuousEngine
from eps_dagster.engine.continuous.layers import Attention
from eps_dagster.engine.continuous.linear_attention import LinearAttention
from eps_dagster.engine.continuous.runner import Runner
from eps_dagster.engine.continuous.scheduler import Capacity, Scheduler
from eps_dagster.engine.continuous.sizing import GIB, TUNING, fit
from eps_dagster.engine.interface import Reading, Sampling
from eps_dagster.engine.loading import wrap_model
from eps_dagster.engine.shape import ModelShape
from eps_dagster.engine.static import StaticEngine
from eps_dagster.errors import EpsError, InputError
from tests.engine.workloads import disagreements, donor_edits, prompt, relative_error, request, run
from tests.support import oracle
from tests.support.tiny_models import tiny_model


def cramped(model, monkeypatch, capacity, burst=1):
    monkeypatch.setattr("eps_dagster.engine.continuous.engine.fit", lambda *_: capacity)
    return ContinuousEngine(model, tuning=replace(TUNING["cpu"], burst=burst))


@pytest.mark.parametrize("seed", range(20))
def test_the_scheduler_ends_every_row_and_never_lends_a_page_twice(seed):
    """A stand-in for the device writes each token where the scheduler says, and reads it back."""
    chance, steps = random.Random(seed), 1 + seed % 4
    capacity = Capacity(rows=chance.randint(1, 9), pages=chance.randint(16, 40), page_size=4)
    scheduler, memory = Scheduler(capacity, reuse_prefixes=True), {}
    requests = [
        request(i, (*prompt(20)[: chance.randint(0, 20)], i), (), Sampling(1.0, 40, (0,)), 3)
        for i in range(15)
    ]

    def places(row, start, end):
        return [(row.pages[position // 4], position % 4) for position in range(start, end)]

    source, ended = iter(requests), []
    for _ in range(5000):
        scheduler.fill(source)
        for admission in scheduler.admit():
            length = len(admission.tokens)
            for index, row in enumerate(admission.rows):
                start = length - length % 4 if index else admission.start
                memory.update(
                    zip(places(row, start, length), admission.tokens[start:], strict=True)
                )
        scheduler.reserve(steps)
        rows, drawn = list(scheduler.running), []
        assert len({row.slot for row in rows}) == len(rows) <= capacity.rows
        for row in rows:
            held = [memory[place] for place in places(row, 0, row.length)]
            assert held == [*row.request.token_ids, *row.answer]
            drawn.append([chance.randrange(40) for _ in range(steps + 1)])
            room = places(row, row.length, row.length + min(steps, row.remaining))
            memory.update(zip(room, drawn[-1], strict=False))
        ended += scheduler.advance(rows, drawn)
        if len(ended) == 45:
            break

    assert sorted(row.draw.key for row in ended) == sorted(d.key for r in requests for d in r.draws)
    assert scheduler.is_idle
    assert scheduler.pool.available == capacity.pages


@pytest.mark.parametrize("burst", [1, 8])
@pytest.mark.parametrize("architecture", ["llama", "qwen3_5"])
def test_evicted_rows_are_recomputed_with_their_patch_and_sums(architecture, burst, monkeypatch):
    model, sampling = tiny_model(architecture), Sampling(1.0, 36, ())
    requests = [
        request(i, prompt(9 + i), donor_edits(model, 5 + i), sampling, draws=2, keep_logits=True)
        for i in range(3)
    ]
    roomy = run(wrap_model(model), requests)
    under_way, save_evicted = [], Runner.save_evicted

    def watch(runner, rows):
        under_way.extend(row for row in rows if row.answer)
        save_evicted(runner, rows)

    monkeypatch.setattr(Runner, "save_evicted", watch)

    rollouts = run(cramped(model, monkeypatch, Capacity(6, 30, 4), burst), requests)

    assert len(under_way) >= 2
    assert all(rollouts[key].token_ids == roomy[key].token_ids for key in roomy)
    assert {rollout.injection_error for rollout in rollouts.values()} == {0.0}
    assert disagreements(model, requests, rollouts) == {}


def test_readings_that_do_not_fit_together_come_back_in_order(monkeypatch):
    model = tiny_model("qwen3_5")
    readings = [Reading(prompt(length), positions=(2,)) for length in (30, 5, 28, 9, 31)]

    readouts = cramped(model, monkeypatch, Capacity(3, 12, 4)).read(readings)

    for reading, readout in zip(readings, readouts, strict=True):
        expected = oracle.forward(model, reading.token_ids)[0][2]
        assert relative_error(readout.states[0], expected) < 1e-5


def test_a_row_that_could_never_fit_is_refused(monkeypatch):
    engine = cramped(tiny_model("llama"), monkeypatch, Capacity(4, 10, 4))

    assert len(run(engine, [request("r", prompt(9), (), Sampling(1.0, 31, ()), draws=2)])) == 2
    with pytest.raises(InputError, match="Lower max_new_tokens"):
        run(engine, [request("r", prompt(9), (), Sampling(1.0, 32, ()))])


@pytest.mark.parametrize("gib", [4, 20, 56, 110])
def test_the_9b_cache_fills_its_budget_and_holds_a_row_of_full_length(gib):
    model = random_model("qwen3.5-9b", "meta")
    shape, attention = ModelShape.of(model), Attention(4, 256, 1.0, None, None, None)
    layers = [*[LinearAttention(model.model.layers[0].linear_attn).net] * 3, attention] * 8

    capacity = fit(layers, shape, TUNING["cuda"], gib * GIB, answer_depth=0)

    cache = Cache(layers, shape, capacity)
    taken = (capacity.rows + 1) * cache.bytes_per_slot + (capacity.pages + 1) * cache.bytes_per_page
    assert 0.9 * gib * GIB < taken < gib * GIB
    assert capacity.tokens > 600 + 4096


def test_short_rows_can_fill_the_cache_of_a_model_without_recurrent_layers():
    shape = ModelShape(48, 2048, 151936, None, torch.bfloat16, torch.device("meta"))
    layers = [Attention(4, 128, 1.0, None, None, None)] * 48

    capacity = fit(layers, shape, TUNING["cuda"], 13 * GIB, answer_depth=0)

    assert capacity.rows >= 300
    assert 0.9 * 13 * GIB < capacity.tokens * 48 * 2 * 4 * 128 * 2 < 13 * GIB


def test_no_room_at_all_is_an_input_error():
    with pytest.raises(InputError, match="leaves no room"):
        wrap_model(tiny_model("llama"), cache_bytes=1000).batch_rows()


def test_the_general_path_halves_its_batch_when_memory_runs_out(monkeypatch):
    model, forward, most_rows = tiny_model("bloom"), StaticEngine._forward, 3
    requests = [request(i, prompt(5 + i), (), Sampling(1.0, 4, ()), draws=3) for i in range(3)]
    roomy = run(wrap_model(model), requests)

    def limited(engine, tokens, *arguments, **options):
        if len(tokens) > most_rows:
            raise torch.OutOfMemoryError
        return forward(engine, tokens, *arguments, **options)

    monkeypatch.setattr(StaticEngine, "_forward", limited)

    rollouts = run(wrap_model(model), requests)

    assert all(rollouts[key].token_ids == roomy[key].token_ids for key in roomy)
    most_rows = 0
    with pytest.raises(EpsError, match="One row does not fit"):
        run(wrap_model(model), requests)
