"""Build published models' shapes with random bfloat16 weights, as costly to run as real ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel

# What is not given here is the config class's default.
SHAPES: dict[str, dict[str, Any]] = {
    "qwen3.5-9b": {"model_type": "qwen3_5_text"},
    "qwen2.5-7b": {
        "model_type": "qwen2",
        "vocab_size": 152064,
        "hidden_size": 3584,
        "intermediate_size": 18944,
        "num_hidden_layers": 28,
        "num_attention_heads": 28,
        "num_key_value_heads": 4,
    },
    "qwen3-0.6b": {
        "model_type": "qwen3",
        "hidden_size": 1024,
        "intermediate_size": 3072,
        "num_hidden_layers": 28,
        "num_attention_heads": 16,
        "num_key_value_heads": 8,
        "tie_word_embeddings": True,
    },
    "smollm2-360m": {
        "model_type": "llama",
        "vocab_size": 49152,
        "hidden_size": 960,
        "intermediate_size": 2560,
        "num_attention_heads": 15,
        "num_key_value_heads": 5,
        "max_position_embeddings": 8192,
        "tie_word_embeddings": True,
    },
    "llama3.1-8b": {
        "model_type": "llama",
        "vocab_size": 128256,
        "intermediate_size": 14336,
        "num_key_value_heads": 8,
        "max_position_embeddings": 131072,
    },
    "mistral-7b": {"model_type": "mistral"},
    "gemma2-2b": {"model_type": "gemma2"},
    "gemma3-12b": {
        "model_type": "gemma3_text",
        "hidden_size": 3840,
        "intermediate_size": 15360,
        "num_hidden_layers": 48,
        "num_attention_heads": 16,
        "num_key_value_heads": 8,
        "sliding_window": 1024,
    },
    "qwen3-30b-a3b": {
        "model_type": "qwen3_moe",
        "num_hidden_layers": 48,
        "head_dim": 128,
        "norm_topk_prob": True,
    },
    "gpt-oss-20b": {"model_type": "gpt_oss", "num_hidden_layers": 24, "num_local_experts": 32},
}


def random_model(shape: str, device: str) -> PreTrainedModel:
    torch.manual_seed(0)
    with torch.device(device), torch.no_grad():
        config = AutoConfig.for_model(**SHAPES[shape])
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        for name, parameter in model.named_parameters():
            if name.endswith("A_log"):
                parameter.fill_(-4.0)  # slow decay, so that the recurrent state matters
    return model.eval()


@contextmanager
def smaller_gpu(gib: float) -> Iterator[None]:
    """Hold all of the GPU's memory but `gib`, so that whatever looks finds a smaller GPU."""
    _, total = torch.cuda.mem_get_info()
    ballast = torch.empty(max(total - int(gib * 2**30), 0), dtype=torch.uint8, device="cuda")
    yield
    del ballast
