"""Test teacher-forced log-probabilities against the oracle."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax

from eps_dagster.engine.interface import Continuation
from eps_dagster.engine.loading import wrap_model
from eps_dagster.errors import InputError
from tests.engine.workloads import prompt, study_arms
from tests.support import oracle
from tests.support.tiny_models import tiny_model

# The first is the start of the second, so a shared prefix could swallow tokens that are scored.
ANSWERS = (prompt(140)[:9], prompt(140), (7,))


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5", "bloom"])
def test_every_slot_and_arm_scores_as_a_hooked_pass_does(architecture):
    model = tiny_model(architecture)
    requests = study_arms(model, prompt(19), prompt(23), prompt(14), prefix_end=6)
    asked = [Continuation(r.token_ids, r.edits, answer) for r in requests for answer in ANSWERS]
    engine = wrap_model(model, max_rows=16)

    found = list(engine.score(asked))

    for each, logprobs in zip(asked, found, strict=True):
        _, logits = oracle.teacher_forced(model, each, each.answer)
        expected = log_softmax(logits, axis=1)[range(len(each.answer)), each.answer]
        np.testing.assert_allclose(logprobs, expected, atol=2e-3)
    unpatched = engine.score(replace(each, edits=()) for each in asked)
    assert max(np.abs(a - b).max() for a, b in zip(found, unpatched, strict=True)) > 0.1


def test_an_empty_answer_is_refused():
    with pytest.raises(InputError, match="has no tokens"):
        list(wrap_model(tiny_model("llama")).score([Continuation((1, 2), (), ())]))
