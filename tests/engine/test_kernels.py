"""Test the Triton kernels under the whole engine, in float32. Without a GPU they are interpreted.

On Linux nothing here skips: Triton is in the `dev` extra, and its absence is a failure.
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from eps_dagster.engine.continuous.batch import Batch
from eps_dagster.engine.continuous.cache import Cache
from eps_dagster.engine.continuous.compiling import compiled_block_runner
from eps_dagster.engine.continuous.engine import ContinuousEngine
from eps_dagster.engine.continuous.kernels import PLAIN, triton_kernels
from eps_dagster.engine.continuous.layers import Attention
from eps_dagster.engine.continuous.mixing import TorchMixing
from eps_dagster.engine.continuous.scheduler import Capacity
from eps_dagster.engine.continuous.sizing import TUNING
from eps_dagster.engine.interface import Edit, Sampling
from eps_dagster.engine.shape import ModelShape
from tests.engine.workloads import (
    SMOLLM2,
    disagreements,
    donor_edits,
    prompt,
    relative_error,
    request,
    run,
)
from tests.support import oracle
from tests.support.tiny_models import tiny_model

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Triton is built for Linux only")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SMALL_PAGES = replace(TUNING["cpu"], max_rows=3, page_size=16, prefill_tokens=12, burst=4)


@pytest.fixture
def unsplit(monkeypatch):
    """The interpreter takes as long over an empty split of attention as over a full one."""
    if DEVICE == "cpu":
        monkeypatch.setattr("eps_dagster.engine.continuous.triton_kernels.attention.PROGRAMS", 1)


def triton_engine(model, tuning=SMALL_PAGES):
    kernels = replace(triton_kernels(), use_graphs=DEVICE == "cuda")
    return ContinuousEngine(model, tuning=tuning, kernels=kernels, cache_bytes=2**25)


@pytest.mark.parametrize(
    ("architecture", "overrides"),
    [
        ("qwen3_5", {"layer_types": ["linear_attention", "full_attention"]}),
        ("llama", {"head_dim": 24, "num_attention_heads": 8, "num_key_value_heads": 1}),
    ],
)
@pytest.mark.usefixtures("unsplit")
def test_kernels_match_the_oracle_across_pages_chunks_and_backlogs(architecture, overrides):
    model = tiny_model(architecture, num_hidden_layers=2, **overrides).to(DEVICE)
    requests = [
        request("long", prompt(19), donor_edits(model, 9), Sampling(1.0, 19, ()), keep_logits=True),
        request("forked", prompt(2), (), Sampling(1.0, 3, ()), draws=2, keep_logits=True),
        request("late", prompt(5), donor_edits(model, 4), Sampling(1.0, 10, ()), keep_logits=True),
    ]

    assert disagreements(model, requests, run(triton_engine(model), requests)) == {}


@pytest.mark.parametrize("window", [None, 5, 70])
@pytest.mark.parametrize(("softcap", "has_sinks"), [(None, False), (1.5, True)])
def test_attention_split_among_programs_equals_plain_torch(window, softcap, has_sinks):
    from eps_dagster.engine.continuous.triton_kernels import TritonMixing

    torch.manual_seed(0)
    sinks = 3 * torch.randn(6, device=DEVICE) if has_sinks else None
    attention = Attention(2, 24, 0.3, window, softcap, sinks)
    shape = ModelShape(1, 8, 8, None, torch.float32, torch.device(DEVICE))
    cache = Cache([attention], shape, Capacity(2, 12, 16))
    cache.map_pages([(0, index, 9 - index) for index in range(10)] + [(1, 0, 10)])
    cached = cache.keys_and_values[0].normal_()
    slots, positions = torch.tensor([[0, 1], [149, 0]], device=DEVICE)
    batch = Batch(slots, positions, slots, torch.arange(3, device=DEVICE), ages=slots)
    queries = torch.randn(2, 6, 24, device=DEVICE)

    found = TritonMixing(batch, cache).attend(queries, attention, cached)

    torch.testing.assert_close(found, TorchMixing(batch, cache).attend(queries, attention, cached))


@pytest.mark.parametrize("tokens", [1, 45])  # in 45, an expert has several tiles of choices
@pytest.mark.parametrize("architecture", ["qwen3_moe", "gpt_oss"])
def test_the_experts_equal_transformers_own_loop(architecture, tokens):
    experts = tiny_model(architecture).to(DEVICE).model.layers[0].mlp.experts.requires_grad_(False)
    torch.manual_seed(0)
    for parameter in experts.parameters():
        parameter.normal_(std=0.2)
    scores = torch.rand(tokens, 4, device=DEVICE) + torch.tensor([0, -9, 9, 0], device=DEVICE)
    weights, chosen = scores.topk(2)
    hidden, outputs = torch.randn(tokens, 64, device=DEVICE), []

    for name in ("eager", triton_kernels().experts):
        experts.config._experts_implementation = name
        outputs.append(experts(hidden, chosen, weights))

    torch.testing.assert_close(*outputs, rtol=1e-4, atol=1e-4)


@pytest.mark.usefixtures("unsplit")
def test_one_compiled_block_serves_every_layer_and_number_of_tokens(monkeypatch):
    model, graphs = tiny_model("qwen3_moe", num_hidden_layers=2).to(DEVICE), []

    def traced(graph, _inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=traced))
    kernels = replace(triton_kernels(), run_block=compiled_block_runner())
    engine = ContinuousEngine(model, tuning=replace(SMALL_PAGES, burst=1), kernels=kernels)
    sampling = Sampling(1.0, 2, ())
    requests = [request(n, prompt(n), donor_edits(model, 1), sampling) for n in (2, 3)]

    assert disagreements(model, requests, run(engine, requests)) == {}
    assert len(graphs) == 1


@pytest.mark.slow
@pytest.mark.usefixtures("unsplit")
def test_kernels_match_the_plain_path_on_real_weights():
    """Real activations have outliers and peaked attention, which random ones lack. The first
    twelve layers show both."""
    model = AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype="float32", num_hidden_layers=12)
    model.to(DEVICE)
    tokenizer = AutoTokenizer.from_pretrained(SMOLLM2)
    template = "<|im_start|>user\nThe capital of {}?<|im_end|>\n<|im_start|>assistant\n"
    recipient, donor = (tokenizer.encode(template.format(name)) for name in ("France", "Italy"))
    place = recipient.index(tokenizer.encode(" France")[0])
    states = oracle.forward(model, donor)[0][place]
    edit = Edit((place,), tuple(range(len(states))), states)
    asked = [request("r", recipient, [edit], Sampling(0.0, 7, ()), keep_logits=True)]

    (found,) = triton_engine(model, replace(SMALL_PAGES, burst=1)).generate(asked)

    (plain,) = ContinuousEngine(model, kernels=PLAIN, cache_bytes=2**25).generate(asked)
    assert len(recipient) < SMALL_PAGES.page_size < len(recipient) + len(found.token_ids)
    magnitudes = np.abs(oracle.forward(model, recipient)[0])
    assert magnitudes.max() > 1000 * np.median(magnitudes)
    assert found.token_ids == plain.token_ids
    errors = [
        relative_error(found.logits, plain.logits),
        relative_error(found.answer_state, plain.answer_state),
    ]
    print(errors)
    assert max(errors) < 2e-5
