"""Hold random lists of edits, at every kind of position and site, to plain hooks."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import log_softmax

from eps_dagster.engine.answer_edits import AnswerEdits
from eps_dagster.engine.continuous import engine as continuous
from eps_dagster.engine.continuous.runner import Runner
from eps_dagster.engine.continuous.scheduler import Capacity
from eps_dagster.engine.interface import Continuation, Edit, Reading, Sampling
from eps_dagster.engine.loading import wrap_model
from eps_dagster.engine.static import StaticEngine
from eps_dagster.errors import EpsError, InputError
from tests.engine.workloads import disagreements, prompt, relative_error, request, run
from tests.support import oracle
from tests.support.tiny_models import LONGROPE_LIMIT, tiny_model

FAMILIES = ["llama", "qwen3_5", "gemma3", "gpt2"]
SITES = ["block", "attention", "mlp", "head"]
SAMPLED = Sampling(1.0, 5, tuple(range(30)))
VECTOR = np.random.default_rng(0).normal(size=(1, 64)).astype(np.float32)


def general(model):
    return StaticEngine(model, max_rows=5, reason="asked for")


def some(random, values, most):
    count = random.integers(1, min(most, len(values)) + 1)
    return tuple(random.choice(values, count, replace=False).tolist())


def random_edit(random, model, length, site):
    blocks = enumerate(oracle.blocks_of(model))
    layers = some(random, [i for i, block in blocks if oracle.part_of(block, site)], 3)
    positions = some(random, range(length), random.choice([1, 3, length]))
    heads = some(random, range(4), 3) if site == "head" else ()
    on_answer = site == "block" and random.random() < 0.6
    lead = () if on_answer or random.random() < 0.5 else (len(positions),)
    vectors = random.normal(size=(*lead, len(layers), 16 * len(heads) or 64)).astype(np.float32)
    operation = random.choice(["replace", "add", "project_out"]).item()
    return Edit(positions, layers, vectors, operation, on_answer, site, heads)


def random_requests(model, sites, seed, count=8, sampling=SAMPLED):
    """The prompts begin alike, and every fourth has no edit, so that a leak would show."""
    random, requests = np.random.default_rng(seed), []
    for index in range(count):
        tokens = prompt(9) + prompt(random.integers(1, 6), index)
        own = [
            random_edit(random, model, len(tokens), random.choice(sites).item())
            for _ in range(index % 4)
        ]
        requests.append(request(index, tokens, own, sampling, draws=2, keep_logits=True))
    return requests


def errors_of(rollouts):
    return {rollout.injection_error for rollout in rollouts.values()}


@pytest.mark.parametrize("architecture", FAMILIES)
@pytest.mark.parametrize("sites", [["block"], SITES], ids=["blocks", "every site"])
def test_rollouts_and_scores_equal_plain_hooks(architecture, sites):
    model = tiny_model(architecture)
    engine = wrap_model(model, max_rows=5) if sites == ["block"] else general(model)
    requests = random_requests(model, sites, seed=len(architecture))

    rollouts = run(engine, requests)
    given = [Continuation(each.token_ids, each.edits, prompt(4)) for each in requests]

    assert disagreements(model, requests, rollouts) == {}
    assert errors_of(rollouts) == {None, 0.0}
    for each, found in zip(given, engine.score(given), strict=True):
        logits = oracle.teacher_forced(model, each, each.answer)[1]
        expected = log_softmax(logits, axis=1)[range(4), each.answer]
        np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("architecture", FAMILIES)
@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("operation", ["replace", "add", "project_out"])
def test_the_comparison_fails_if_an_edit_is_dropped_or_shifted(architecture, site, operation):
    model = tiny_model(architecture)
    heads, width = ((2,), 16) if site == "head" else ((), 64)
    edit = Edit((7,), (1,), VECTOR[:, :width], operation, site=site, heads=heads)
    asked = request("r", prompt(9), [edit], Sampling(1.0, 2, ()), keep_logits=True)

    rollouts = run(wrap_model(model) if site == "block" else general(model), [asked])

    assert disagreements(model, [asked], rollouts) == {}
    for wrong in ([], [replace(edit, positions=(6,))], [replace(edit, layers=(3,))]):
        assert disagreements(model, [replace(asked, edits=wrong)], rollouts)


@pytest.mark.parametrize("architecture", FAMILIES)
def test_states_are_read_at_every_site_after_the_edits(architecture):
    model = tiny_model(architecture)
    asked = zip(random_requests(model, SITES, seed=1), [*SITES[1:], *SITES, "block"], strict=True)
    readings = [Reading(r.token_ids, r.edits, (8, 0, 3), site=site) for r, site in asked]
    means = [replace(reading, averaged=True) for reading in readings]

    found = list(general(model).read([*readings, *means]))

    for reading, each, mean in zip(readings, found, found[len(readings) :], strict=False):
        states = oracle.forward(model, reading.token_ids, reading.edits, read=reading.site)[0]
        layers = [1, 3] if (architecture, reading.site) == ("qwen3_5", "head") else slice(None)
        assert relative_error(each.states[:, layers], states[[8, 0, 3]]) < 1e-4
        assert relative_error(mean.states, each.states.mean(0, keepdims=True)) < 1e-4


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5"])
def test_an_evicted_row_gets_its_answers_edits_again(architecture, monkeypatch):
    model, evicted, save = tiny_model(architecture), [], Runner.save_evicted
    requests = random_requests(model, ["block"], seed=2, count=4, sampling=Sampling(1.0, 30, ()))
    monkeypatch.setattr(continuous, "fit", lambda *given: Capacity(6, 30, 4, given[-1]))
    monkeypatch.setattr(
        Runner, "save_evicted", lambda r, rows: (evicted.extend(rows), save(r, rows))
    )

    rollouts = run(wrap_model(model), requests[::-1])

    assert any(row.request.answer_depth for row in evicted)
    assert disagreements(model, requests, rollouts) == {}
    assert errors_of(rollouts) == {None, 0.0}


def test_a_row_that_outgrows_longrope_keeps_its_answers_edits():
    model, edit = tiny_model("phi3"), Edit((3,), (1,), VECTOR, "add", on_answer=True)
    asked = request("r", prompt(LONGROPE_LIMIT - 2), [edit], Sampling(1.0, 6, ()), keep_logits=True)

    (rollout,) = wrap_model(model).generate([asked])

    assert (
        relative_error(
            rollout.logits[-1], oracle.teacher_forced(model, asked, rollout.token_ids)[1][-1]
        )
        < 2e-4
    )
    assert rollout.injection_error == 0


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
@pytest.mark.parametrize("fault", ["skips a layer", "keeps the slot's last edits"])
def test_a_fault_while_decoding_shows_in_the_proof(architecture, fault, monkeypatch):
    edits = [Edit((4,), (1, 2), np.tile(dose * VECTOR, (2, 1)), "add", True) for dose in (1, 2)]
    requests = [request(i, prompt(5), [edit]) for i, edit in enumerate(edits)]
    edit, start = AnswerEdits.edit, AnswerEdits.start
    if fault == "skips a layer":
        monkeypatch.setattr(AnswerEdits, "edit", lambda *call: call[2] == 2 or edit(*call))
    else:
        stale = lambda rows: [replace(row, request=requests[0]) for row in rows]  # noqa: E731
        monkeypatch.setattr(
            AnswerEdits, "start", lambda t, slots, rows: start(t, slots, stale(rows))
        )

    rollouts = run(wrap_model(tiny_model(architecture), max_rows=1), requests)

    assert rollouts["1/0"].injection_error == np.inf


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_an_addition_that_rounding_swallows_has_not_landed(architecture):
    engine = wrap_model(tiny_model(architecture).to(torch.bfloat16))
    edits = [(Edit((4,), (1,), dose * VECTOR, "add"),) for dose in (1, 1e-5)]

    felt, lost = engine.read(Reading(prompt(5), each) for each in edits)

    assert felt.injection_error == 0 and lost.injection_error > 0.9
    with pytest.raises(EpsError, match="Rounding took"):
        list(engine.score([Continuation(prompt(5), edits[1], (1, 2))]))


@pytest.mark.parametrize(
    ("architecture", "change", "message"),
    [
        (
            "qwen3_5",
            {"site": "head", "heads": (0, 1, 2, 3)},
            "Layer 0 has no site 'head': the layer",
        ),
        ("granite", {"site": "mlp"}, "no site 'mlp': the block's output is not"),
        ("gpt2", {"site": "head", "heads": (4,)}, "head 4 is outside"),
        ("gpt2", {"site": "head"}, "name one or more"),
        ("gpt2", {"heads": (1,)}, "site must be 'head'"),
        ("gpt2", {"site": "mlp", "on_answer": True}, "only in the prompt"),
        ("gpt2", {"operation": "project_out", "vectors": 0 * VECTOR}, "no direction"),
        ("gpt2", {"on_answer": True, "vectors": VECTOR[None]}, "this model needs"),
    ],
)
def test_an_edit_that_the_model_has_no_place_for_is_refused(architecture, change, message):
    edit = replace(Edit((0,), (0,), VECTOR), **change)

    with pytest.raises(InputError, match=message):
        run(general(tiny_model(architecture)), [request("r", prompt(5), [edit])])
