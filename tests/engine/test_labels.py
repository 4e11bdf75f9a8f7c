"""Test the batched readout of answer probabilities against a plain forward pass per prompt."""

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from eps_dagster.engine.continuous.prefixes import MIN_SHARED, branches
from eps_dagster.engine.interface import Reading
from eps_dagster.engine.labels import Choice, LabelReadout, label_tokens, read_labels
from eps_dagster.engine.loading import wrap_model
from eps_dagster.errors import EpsError, InputError
from tests.engine.workloads import branching_prompts, prompt
from tests.support import oracle
from tests.support.tiny_models import tiny_model


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5", "bloom"])
def test_batched_readouts_equal_those_made_one_at_a_time(architecture):
    model = tiny_model(architecture)
    choices = [Choice(p, (5, 9, 2, 7)[: 2 + len(p) % 3]) for p in branching_prompts(1, 40)]

    found = dict(read_labels(wrap_model(model, max_rows=16), [*choices, choices[0]]))

    assert sorted(found) == list(range(41))
    for index, choice in enumerate(choices):
        logits, labels = oracle.forward(model, choice.token_ids)[1][-1], list(choice.labels)
        np.testing.assert_allclose(found[index].logprobs, log_softmax(logits)[labels], atol=1e-3)
        np.testing.assert_allclose(found[index].probabilities, softmax(logits[labels]), atol=1e-3)
        assert found[index].mass == pytest.approx(softmax(logits)[labels].sum(), rel=1e-2)


def test_plain_readings_among_others_come_back_in_their_order():
    model = tiny_model("qwen3_5")
    prompts = enumerate(branching_prompts(2, 12))
    readings = [Reading(p, positions=(0,) * (i % 5 == 4), candidates="all") for i, p in prompts]
    for reading, readout in zip(readings, wrap_model(model).read(readings), strict=True):
        _, logits = oracle.forward(model, reading.token_ids)
        np.testing.assert_allclose(readout.logprobs, log_softmax(logits[-1]), atol=1e-3)
        assert len(readout.states) == len(reading.positions)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("page_size", [1, 4, 64])
def test_each_slot_ends_up_with_its_own_prompt_in_its_pages(seed, page_size):
    prompts = sorted(branching_prompts(seed, 30))
    memory, tables = {}, {}
    for round_ in branches(prompts, page_size):
        for branch in (branch for branch in round_ if branch.origin):
            target = branch.pages[branch.prompt.start // page_size]
            memory |= {(target, i): memory.get((branch.origin[1], i)) for i in range(page_size)}
        for branch in round_:
            tables[branch.prompt.slot] = branch.pages
            for at in range(branch.prompt.start, len(branch.prompt.tokens)):
                memory[branch.pages[at // page_size], at % page_size] = branch.prompt.tokens[at]
    for slot, tokens in enumerate(prompts):
        places = ((tables[slot][at // page_size], at % page_size) for at in range(len(tokens)))
        assert tuple(map(memory.get, places)) == tokens
    assert max(map(max, tables.values())) < sum(-(-len(p) // page_size) for p in prompts)


def test_a_prefix_is_computed_once_at_each_level():
    opening, own = prompt(25), 2 * MIN_SHARED
    prompts = [(*opening, *[q] * own, *[r] * own) for q in range(3) for r in range(4)]
    runs = [branch.prompt for round_ in branches(prompts, 4) for branch in round_]
    assert sum(len(run.tokens) - run.start for run in runs) == 25 + 3 * own + 12 * own


def test_a_label_needs_one_token_of_its_own():
    assert label_tokens([("A", [4]), ("B", [2])]) == (4, 2)
    with pytest.raises(InputError, match="'maybe' is 2 tokens"):
        label_tokens([("A", [4]), ("maybe", [2, 3])])
    with pytest.raises(InputError, match="'Ω' and 'Ψ' are the same token"):
        label_tokens([("Ω", [0]), ("Ψ", [0])])


def test_a_missing_probability_is_never_made_up():
    with pytest.raises(EpsError, match="no probability"):
        LabelReadout(np.array([-1.0, np.nan]))
