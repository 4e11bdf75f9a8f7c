"""Check what the grid installs against a plain hooked `generate()`."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from eps_dagster import open_study
from tests.support.studies import bank_rows, save_model

ARMS = ["steered", "shuffled", "crosstype", "first_token"]


def blocks(model):
    return model.transformer.h if hasattr(model, "transformer") else model.model.layers


@torch.no_grad()
def forward(model, token_ids, position=None, vectors=None):
    """Return the logits and every block's output. `vectors` maps a layer to its new state."""
    outputs = []

    def hook(block, inputs, output):
        states = output[0] if isinstance(output, tuple) else output
        if len(outputs) in (vectors or {}):
            states[0, position] = vectors[len(outputs)]
        outputs.append(states[0].clone())

    handles = [block.register_forward_hook(hook) for block in blocks(model)]
    logits = model(torch.tensor([token_ids]), use_cache=False).logits[0]
    for handle in handles:
        handle.remove()
    return logits, torch.stack(outputs)


@pytest.mark.parametrize("architecture", ["qwen3_5", "bloom"])
def test_every_slot_and_arm_gives_the_greedy_answer_of_a_hooked_pass(lab, architecture):
    folder = save_model(lab.root / "weights", architecture)
    lab.write(
        model={"id": str(folder)},
        rows=bank_rows({"tea": "Tea?", "rain": "Rain today?"}),
        slots=["ce", "pe"],
        arms=ARMS,
        sampling={"temperature": 0},
        samples={"spot_checks": 1},
    )
    lab.build()
    model, results = AutoModelForCausalLM.from_pretrained(folder), open_study("tone")
    contexts = {row["context_id"]: row for row in results.table("contexts").to_pylist()}
    rollouts = results.sql(
        "select * from rollouts join pairs using (pair_id) where pair_id like '%::tea'"
    ).to_pylist()
    assert len(rollouts) == 6 * 7
    stored = results.answer_states([row["rollout_id"] for row in rollouts])

    def place(context_id, slot):
        tokens = contexts[context_id]["token_ids"]
        turns = [index for index, token in enumerate(tokens) if token == tokens[0]]
        return tokens, len(tokens) - 1 if slot == "ce" else turns[-2] - 1

    def state(context_id, slot):
        tokens, position = place(context_id, slot)
        return forward(model, tokens)[1][:, position]

    for row, answer_state in zip(rollouts, stored, strict=True):
        target, donor = (state(row[key], row["slot"]) for key in ("context_b", "donor_context_id"))
        donor *= target.norm(dim=1, keepdim=True) / donor.norm(dim=1, keepdim=True)
        layers = [3] if row["arm"] == "first_token" else range(4)
        tokens, position = place(row["context_a"], row["slot"])
        logits, states = forward(
            model, tokens + row["token_ids"], position, {layer: donor[layer] for layer in layers}
        )
        assert logits[len(tokens) - 1 : -1].argmax(1).tolist() == row["token_ids"]
        expected = states[:, len(tokens) :].mean(1)
        np.testing.assert_allclose(answer_state, expected, rtol=2e-3, atol=2e-3)


def test_a_context_without_a_prefix_is_left_out_at_prefix_end_and_replaced_as_a_donor(lab):
    rows = [row | {"system": None} if row["value"] == "dry" else row for row in bank_rows()]
    lab.write(rows=rows, slots=["ce", "pe"], arms=ARMS)
    lab.build(until="probe")
    kept = "select cell, count(*) from rollouts where slot = 'pe' and arm = ? group by 1 order by 1"
    assert lab.sql(kept, "steered") == lab.sql(kept, "crosstype") == [("pet", 9), ("voice", 3)]
    donors = lab.sql("select distinct donor_context_id from rollouts where slot = 'pe'")
    assert not [donor for (donor,) in donors if "::dry::" in donor]
    empty = lab.store.current("tone", "grid", "pet__pe__first_token")
    assert "only at context-end" in empty.empty_reason


def test_arms_share_their_random_streams(lab):
    lab.write(arms=["steered", "first_token"])
    lab.build()
    first_tokens = "select count(distinct token_ids[1]) from rollouts where stage = 'grid'"
    assert set(lab.sql(f"{first_tokens} group by pair_id")) <= {(0,), (1,)}
    assert lab.sql(first_tokens)[0][0] > 5
