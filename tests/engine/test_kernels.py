"""The Triton kernels under the whole engine, in float32, against the oracle.

Without a card they run in Triton's interpreter, which in Triton 3.6 needs NumPy below 2.4:
`TRITON_INTERPRET=1 pytest tests/engine/test_kernels.py`.
"""

import os
from dataclasses import replace

import pytest
import torch

from eps_dagster.engine.continuous.engine import ContinuousEngine
from eps_dagster.engine.continuous.kernels import PLAIN
from eps_dagster.engine.continuous.sizing import TUNING
from eps_dagster.engine.interface import Sampling
from tests.engine.workloads import disagreements, donor_edit, prompt, request, run
from tests.support.tiny_models import tiny_model

pytest.importorskip("triton")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu" and not os.environ.get("TRITON_INTERPRET"):
    pytest.skip("needs a card or TRITON_INTERPRET=1", allow_module_level=True)


@pytest.mark.parametrize(
    ("architecture", "overrides"),
    [
        ("qwen3_5", {"layer_types": ["linear_attention", "full_attention"]}),
        ("llama", {"head_dim": 24, "num_attention_heads": 8, "num_key_value_heads": 1}),
    ],
)
def test_kernels_match_the_oracle_across_pages_chunks_and_backlogs(architecture, overrides):
    from eps_dagster.engine.continuous.triton_kernels import TritonMixing

    model = tiny_model(architecture, num_hidden_layers=2, **overrides).to(DEVICE)
    tuning = replace(TUNING["cpu"], max_rows=3, page_size=16, prefill_tokens=12, burst=4)
    kernels = replace(PLAIN, mixing=TritonMixing, use_graphs=DEVICE == "cuda")
    engine = ContinuousEngine(model, tuning=tuning, kernels=kernels, cache_bytes=2**22)
    requests = [
        request("long", prompt(19), donor_edit(model, 9), Sampling(1.0, 19, ()), keep_logits=True),
        request("forked", prompt(2), None, Sampling(1.0, 3, ()), draws=2, keep_logits=True),
        request("late", prompt(5), donor_edit(model, 4), Sampling(1.0, 10, ()), keep_logits=True),
    ]

    assert disagreements(model, requests, run(engine, requests)) == {}
