"""Each family that needs care of its own gives what a plain pass over one row gives."""

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForImageTextToText

from eps_dagster.engine.interface import Continuation, Reading, Sampling
from eps_dagster.engine.loading import load_engine, wrap_model
from eps_dagster.engine.parity import check_parity
from tests.engine.workloads import disagreements, donor_edits, prompt, relative_error, request, run
from tests.support import oracle
from tests.support.tiny_models import LONGROPE_LIMIT, tiny_model

# Greedy rows are held to `generate()`, in which Gemma 4 cannot be patched.
SAMPLED = Sampling(1.0, 8, ())


def assert_reads_as_a_plain_pass(engine, model, lengths):
    readings = [
        Reading(prompt(n), donor_edits(model, 2), positions=(1, 3, n - 1), candidates="all")
        for n in lengths
    ]
    for reading, readout in zip(readings, engine.read(readings), strict=True):
        states, logits = oracle.forward(model, reading.token_ids, reading.edits)
        assert relative_error(readout.states, states[list(reading.positions)]) < 1e-4
        assert (
            relative_error(readout.logprobs, torch.tensor(logits[-1]).log_softmax(0).numpy()) < 1e-4
        )


def test_with_longrope_a_rows_states_do_not_depend_on_its_neighbours():
    model = tiny_model("phi3")
    lengths = (LONGROPE_LIMIT + 1, 6, LONGROPE_LIMIT, 40)

    assert_reads_as_a_plain_pass(wrap_model(model), model, lengths)


def test_with_longrope_each_token_follows_a_plain_pass_over_what_came_before():
    model, sampling = tiny_model("phi3"), Sampling(1.0, 8, (0,))
    # Rows stay short, end on the limit, outgrow it early or late, or begin beyond it.
    lengths = [LONGROPE_LIMIT + offset for offset in (-20, -8, -7, -3, 0, 1, 9)]
    requests = [
        request(n, prompt(n), donor_edits(model, 2), sampling, draws=2, keep_logits=True)
        for n in lengths
    ]
    # This one ends, and is still in the cache when it would have passed the limit.
    requests.append(request("ended", prompt(LONGROPE_LIMIT - 1), (), sampling, stop_at=1))

    rollouts = run(wrap_model(model), requests)

    for asked, draw in [(each, draw) for each in requests[:-1] for draw in each.draws]:
        rollout = rollouts[draw.key]
        answer = rollout.token_ids
        before = ((*asked.token_ids, *answer[:step]) for step in range(len(answer)))
        logits = np.stack([oracle.forward(model, ids, asked.edits)[1][-1] for ids in before])
        state, _ = oracle.teacher_forced(model, asked, answer)
        assert relative_error(rollout.logits, logits) < 1e-4, draw.key
        assert relative_error(rollout.answer_state, state) < 1e-4, draw.key
        assert rollout.injection_error == 0


def test_a_row_that_outgrows_longrope_goes_on_in_its_random_stream():
    rope = tiny_model("phi3").config.rope_parameters
    same = rope | {"long_factor": rope["short_factor"], "attention_factor": 1.0}
    switching = tiny_model("phi3", rope_parameters=same)
    plain = tiny_model("phi3", rope_parameters={"rope_type": "default", "rope_theta": 1e4})
    requests = [request("r", prompt(LONGROPE_LIMIT - 3), (), SAMPLED, draws=2)]

    found, expected = (
        [rollout.token_ids for rollout in wrap_model(model).generate(requests)]
        for model in (switching, plain)
    )

    assert found == expected


def test_gemma_4_is_read_and_patched_in_the_blocks_that_share_keys_and_values():
    engine = wrap_model(model := tiny_model("gemma4"))
    requests = [
        request(n, prompt(n), donor_edits(model, 3), SAMPLED, keep_logits=True) for n in (6, 13)
    ]
    given = Continuation(prompt(13), donor_edits(model, 3), prompt(4))

    assert_reads_as_a_plain_pass(engine, model, (6, 13))
    assert disagreements(model, requests, run(engine, requests)) == {}
    logits = torch.tensor(oracle.teacher_forced(model, given, given.answer)[1])
    expected = logits.log_softmax(1)[range(4), given.answer].numpy()
    assert relative_error(next(engine.score([given])), expected) < 1e-4


@pytest.mark.slow
def test_gemma_4_passes_the_check():
    assert check_parity(wrap_model(tiny_model("gemma4"))).passed


@pytest.mark.parametrize(
    ("wrapper", "decoder", "tower"),
    [
        ("mistral3", "mistral", "pixtral"),
        ("llava", "llama", "clip_vision_model"),
        ("gemma4", "gemma4", "gemma4_vision"),
        ("gemma3", "gemma3", "siglip_vision_model"),
    ],
)
def test_a_model_that_loads_with_its_vision_tower_runs_as_its_decoder(
    tmp_path, wrapper, decoder, tower
):
    text = tiny_model(decoder, pad_token_id=0)
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = AutoConfig.for_model(
        wrapper,
        text_config=text.config.to_dict(),
        vision_config=vision | {"model_type": tower, "num_hidden_layers": 4},
        tie_word_embeddings=False,
    )
    whole = AutoModelForImageTextToText.from_config(config)
    whole.model.language_model.load_state_dict(text.model.state_dict())
    whole.lm_head.load_state_dict(text.lm_head.state_dict())
    whole.save_pretrained(tmp_path)
    requests = [
        request(n, prompt(n), donor_edits(text, 3), SAMPLED, keep_logits=True) for n in (6, 13)
    ]

    engine = load_engine(tmp_path, dtype="float32", device="cpu")

    assert engine.describe()["path"] == "continuous"
    assert_reads_as_a_plain_pass(engine, text, (6, 13))
    assert disagreements(text, requests, run(engine, requests)) == {}
