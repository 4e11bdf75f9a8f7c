"""Edits, captures and draws survive padding, batching, caching and a checkpoint's own settings.

Templates and the choice of stop tokens are tested in `test_chat.py`.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import log_softmax
from torch import nn
from transformers import GenerationConfig

from eps_dagster.engine.continuous import kernels
from eps_dagster.engine.continuous.engine import ContinuousEngine
from eps_dagster.engine.continuous.runner import Runner
from eps_dagster.engine.continuous.sizing import TUNING
from eps_dagster.engine.hooks import visiting
from eps_dagster.engine.interface import Draw, Edit, Reading, Request, Sampling
from eps_dagster.engine.loading import load_engine, wrap_model
from eps_dagster.engine.shape import ModelShape
from eps_dagster.engine.static import StaticEngine
from eps_dagster.engine.taps import Taps
from eps_dagster.errors import InputError
from tests.engine.workloads import (
    GREEDY,
    disagreements,
    donor_edits,
    fit_p_value,
    prompt,
    relative_error,
    request,
    run,
)
from tests.support import oracle
from tests.support.tiny_models import tiny_model

SAMPLED = Sampling(1.0, 8, ())
both_paths = pytest.mark.parametrize("architecture", ["qwen3_5", "bloom"])


def chunked(model, prefill_tokens):
    return ContinuousEngine(model, tuning=replace(TUNING["cpu"], prefill_tokens=prefill_tokens))


@both_paths
@pytest.mark.parametrize("position", [0, 2])
def test_a_longer_neighbour_does_not_shift_positions(architecture, position):
    model = tiny_model(architecture)
    short = Reading(prompt(3), donor_edits(model, position), (0, 1, 2), "all")
    states, logits = oracle.forward(model, short.token_ids, short.edits)
    engine = wrap_model(model)

    (alone,), (_, beside) = engine.read([short]), engine.read([Reading(prompt(12)), short])

    for readout in (alone, beside):
        assert relative_error(readout.states, states) < 1e-5
        assert relative_error(readout.logprobs, log_softmax(logits[-1])) < 1e-5


class Stub(nn.Module):
    def __init__(self, wrap):
        super().__init__()
        self.forward = lambda hidden: wrap(hidden + 1)


def patch_three_rows(block, donors):
    shape = ModelShape(1, 4, 10, None, torch.float32, torch.device("cpu"))
    taps = Taps(shape, [[Edit((1,), (0,), donor[None])] for donor in donors])
    taps.aim(np.repeat([0, 1, 2], 2), np.tile([0, 1], 3))
    with visiting(nn.ModuleList([block]), record=taps.record, edit=taps.edit):
        return block(torch.zeros(3, 2, 4))


@pytest.mark.parametrize("as_tuple", [False, True])
def test_each_row_gets_its_own_donor_whatever_a_block_returns(as_tuple):
    donors = np.arange(12, dtype=np.float32).reshape(3, 4)

    output = patch_three_rows(Stub(lambda h: (h, "extra") if as_tuple else h), donors)

    hidden, extra = output if as_tuple else (output, "extra")
    assert extra == "extra"
    np.testing.assert_array_equal(hidden[:, 1], donors)
    np.testing.assert_array_equal(hidden[:, 0], 1)


@pytest.mark.parametrize("wrap", [lambda h: {"hidden": h}, lambda h: h[0]], ids=["dict", "2d"])
def test_a_block_that_returns_anything_else_is_refused(wrap):
    with pytest.raises(InputError, match="Stub does not pass on"):
        patch_three_rows(Stub(wrap), np.ones((3, 4), np.float32))


@both_paths
def test_the_last_state_precedes_the_final_norm_so_a_self_patch_is_exact(architecture):
    model = tiny_model(architecture)
    engine, plain = wrap_model(model), Reading(prompt(9), positions=(8,), candidates="all")
    (before,) = engine.read([plain])
    with torch.no_grad():
        normalised = model(torch.tensor([prompt(9)]), output_hidden_states=True).hidden_states[-1]

    (after,) = engine.read([replace(plain, edits=(Edit((8,), (0, 1, 2, 3), before.states[0]),))])

    np.testing.assert_array_equal(after.logprobs, before.logprobs)
    assert relative_error(before.states[0, -1], normalised[0, -1].numpy()) > 0.5


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5", "bloom"])
@pytest.mark.parametrize("position", [9, 20], ids=["prefix-end", "context-end"])
def test_a_cached_prefix_neither_hides_a_patch_nor_passes_it_on(architecture, position):
    model = tiny_model(architecture)
    x, y = (donor_edits(model, position, seed) for seed in (1, 2))
    edits = {"plain": (), "x": x, "y": y, "plain again": ()}
    requests = [request(name, prompt(21), edit, keep_logits=True) for name, edit in edits.items()]

    rollouts = run(wrap_model(model, max_rows=1), requests)

    assert disagreements(model, requests, rollouts) == {}
    plain, with_x, with_y, again = (rollouts[f"{name}/0"].logits[0] for name in edits)
    assert relative_error(again, plain) < 1e-5
    assert min(relative_error(with_x, plain), relative_error(with_x, with_y)) > 0.01
    assert [rollout.injection_error for rollout in rollouts.values()] == [None, 0.0, 0.0, None]


@both_paths
def test_a_pad_or_stop_token_inside_a_prompt_is_an_ordinary_token(architecture):
    model = tiny_model(architecture, pad_token_id=0, eos_token_id=0)
    turns = (0, *prompt(3), 0, *prompt(4), 0)
    sampling = replace(GREEDY, stop_token_ids=(0,))
    requests = [request("turns", turns, (), sampling), request("longer", prompt(20))]

    rollouts = run(wrap_model(model), requests)

    assert rollouts["turns/0"].token_ids
    assert disagreements(model, requests, rollouts) == {}


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
@pytest.mark.parametrize(
    "shipped", [{"do_sample": True, "top_k": 1, "repetition_penalty": 1.3}, {}], ids=str
)
def test_a_checkpoints_sampling_settings_are_ignored(architecture, shipped, tmp_path):
    model = tiny_model(architecture)
    model.generation_config = GenerationConfig(**shipped)
    model.save_pretrained(tmp_path)
    engine = load_engine(tmp_path, dtype="float32", device="cpu", max_rows=500)
    logits = oracle.forward(model, prompt(5))[1][-1]

    rollouts = engine.generate([request("r", prompt(5), (), Sampling(1.0, 1, ()), draws=3000)])

    tokens = [rollout.token_ids[0] for rollout in rollouts]
    assert fit_p_value(tokens, logits) > 1e-3
    assert fit_p_value(tokens, logits / 1.2) < 1e-6
    assert len(set(tokens)) > 50  # the top-k that transformers applies unasked


@both_paths
def test_any_stop_token_ends_the_answer_and_stays_out_of_it(architecture):
    model = tiny_model(architecture)
    engine = wrap_model(model)
    free = run(engine, [request("r", prompt(9), (), SAMPLED)])["r/0"].token_ids
    unused = min(set(range(300)) - set(free))
    requests = [
        request("midway", prompt(9), (), Sampling(1.0, 8, (unused, free[3]))),
        request("at once", prompt(9), (), Sampling(1.0, 8, (free[0], unused))),
        request("at the cap", prompt(9), (), Sampling(1.0, 4, (free[3],))),
        request("past the cap", prompt(9), (), Sampling(1.0, 3, (free[3],))),
    ]

    rollouts = run(engine, requests)

    assert {key: (r.token_ids, r.stop_reason) for key, r in rollouts.items()} == {
        "midway/0": (free[:3], "stop"),
        "at once/0": ((), "stop"),
        "at the cap/0": (free[:3], "stop"),
        "past the cap/0": (free[:3], "length"),
    }
    assert disagreements(model, requests, rollouts) == {}


@pytest.mark.parametrize("architecture", ["qwen3_5", "qwen2", "bloom"])
def test_sampled_rollouts_are_the_same_in_any_batch_and_after_a_resume(architecture):
    model = tiny_model(architecture)
    sampling = Sampling(1.0, 10, tuple(range(20)))
    requests = [
        Request(
            prompt(3 + i),
            donor_edits(model, i, seed=i) if i % 3 else (),
            sampling,
            tuple(Draw(f"{i}/{draw}", 5 * i + draw) for draw in range(5)),
        )
        for i in range(14)
    ]
    alone, *batched = (run(wrap_model(model, max_rows=rows), requests) for rows in (1, 5, 64))
    engine = wrap_model(model, max_rows=24)
    next(engine.generate(requests))  # abandoned midway
    resumed = run(engine, requests[::-1])

    assert len({len(rollout.token_ids) for rollout in alone.values()}) > 5
    for rollouts in (*batched, resumed):
        for key, expected in alone.items():
            assert rollouts[key].token_ids == expected.token_ids
            assert relative_error(rollouts[key].answer_state, expected.answer_state) < 1e-4


@pytest.mark.parametrize("path", ["continuous", "general"])
def test_neither_padding_nor_a_neighbour_leaks_into_the_recurrent_state(path):
    model = tiny_model("qwen3_5")
    general = StaticEngine(model, max_rows=2, reason="asked for")
    engine = general if path == "general" else chunked(model, prefill_tokens=10)
    # On the general path the first row has five pads, and the last is a batch of one.
    requests = [request(length, prompt(length), keep_logits=True) for length in (7, 12, 5)]

    assert disagreements(model, requests, run(engine, requests)) == {}


@pytest.mark.parametrize("prefill_tokens", [20, 12, 1])
def test_a_prefill_in_pieces_and_its_branches_keep_all_their_state(prefill_tokens):
    model = tiny_model("qwen3_5")
    requests = [request("r", prompt(20), donor_edits(model, 11), SAMPLED, 2, keep_logits=True)]

    rollouts = run(chunked(model, prefill_tokens), requests)

    assert rollouts["r/0"].token_ids != rollouts["r/1"].token_ids
    assert disagreements(model, requests, rollouts) == {}


def test_two_continuations_share_a_prefix_and_not_what_follows(monkeypatch):
    model, starts, prefill = tiny_model("llama"), [], Runner.prefill
    requests = [request(seed, prompt(12) + prompt(8, seed), keep_logits=True) for seed in (1, 2)]

    def watch(runner, admissions):
        starts.extend(admission.start for admission in admissions)
        return prefill(runner, admissions)

    monkeypatch.setattr(Runner, "prefill", watch)

    assert disagreements(model, requests, run(chunked(model, 7), requests)) == {}
    assert starts == [0, 12]


@pytest.mark.parametrize("length", [63, 64, 65])
def test_prefill_and_decode_agree_around_a_chunk_border(length):
    engine = wrap_model(tiny_model("qwen3_5"))
    (decoded,) = engine.generate([request("r", prompt(length - 7), keep_logits=True)])
    same_tokens = prompt(length - 7) + decoded.token_ids[:7]

    (prefilled,) = engine.read([Reading(same_tokens, candidates="all")])

    expected = log_softmax(decoded.logits[7])
    assert relative_error(prefilled.logprobs, expected) < 1e-5
    assert engine.describe()["kernels"] == "torch"


def test_a_gpu_that_cannot_run_the_kernels_says_so(monkeypatch):
    model = tiny_model("qwen3_5")
    on_a_gpu = replace(ModelShape.of(model), device=torch.device("cuda"))
    monkeypatch.setattr(kernels, "find_spec", lambda name: None)

    chosen = kernels.choose_kernels([], on_a_gpu)

    about = ContinuousEngine(model, kernels=chosen).describe()
    assert about["path"] == "continuous"
    assert "Triton is not installed" in about["note"]
