"""Random models small enough for any test, and sensitive enough for a parity test to fail."""

from copy import deepcopy

import torch
from transformers import AutoConfig, AutoModelForCausalLM

_COMMON = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 8192,
}
_SETTINGS = {
    "llama": ("llama", _COMMON),
    "qwen2": ("qwen2", _COMMON),
    "qwen3": ("qwen3", _COMMON),
    "qwen3_5": (
        "qwen3_5_text",
        {
            **_COMMON,
            "layer_types": ["linear_attention", "full_attention"] * 2,
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 4,
            "linear_key_head_dim": 16,
            "linear_value_head_dim": 8,
        },
    ),
    "gpt2": ("gpt2", {"n_embd": 64, "n_layer": 4, "n_head": 4, "n_positions": 1024}),
    "bloom": ("bloom", {"hidden_size": 64, "n_layer": 4, "n_head": 4}),  # takes the general path
    "gemma2": ("gemma2", {**_COMMON, "sliding_window": 8, "query_pre_attn_scalar": 16}),
}
ARCHITECTURES = tuple(_SETTINGS)
LONGROPE_LIMIT = 24
_LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [4.0] * 8}
_EXPERTS = {"num_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 40}
_SHARED_EXPERT = {"shared_expert_intermediate_size": 24}
_LATENT = {
    "num_key_value_heads": 4,
    "kv_lora_rank": 16,
    "q_lora_rank": 16,
    "head_dim": 8,
    "qk_rope_head_dim": 8,
    "qk_nope_head_dim": 16,
    "v_head_dim": 16,
    "n_routed_experts": 4,
    "n_group": 1,
    "topk_group": 1,
}
# These have tests of their own.
_SETTINGS |= {
    "gpt_oss": ("gpt_oss", {**_COMMON, "num_local_experts": 4, "num_experts_per_tok": 2}),
    "gemma3": ("gemma3_text", {**_COMMON, "sliding_window": 8, "query_pre_attn_scalar": 16}),
    "mistral": ("mistral", _COMMON),
    "qwen3_5_moe": ("qwen3_5_moe_text", _SETTINGS["qwen3_5"][1] | _EXPERTS | _SHARED_EXPERT),
    "qwen2_moe": ("qwen2_moe", _COMMON | _EXPERTS | _SHARED_EXPERT),
    "qwen3_moe": ("qwen3_moe", _COMMON | _EXPERTS),
    "deepseek_v3": ("deepseek_v3", _COMMON | _EXPERTS | _LATENT),
    "granite": ("granite", {**_COMMON, "residual_multiplier": 0.3}),
    "phi3": (
        "phi3",
        {
            **_COMMON,
            "original_max_position_embeddings": LONGROPE_LIMIT,
            "rope_parameters": _LONGROPE,
        },
    ),
    "gemma4": (
        "gemma4_text",
        {
            **_COMMON,
            "layer_types": ["sliding_attention", "full_attention"] * 2,
            "sliding_window": 8,
            "num_kv_shared_layers": 2,
            "global_head_dim": 16,
            "hidden_size_per_layer_input": 8,
            "vocab_size_per_layer_input": 300,
        },
    ),
}


def tiny_model(architecture: str, vocab_size: int = 300, seed: int = 0, **overrides):
    """A four-block float32 causal LM with no special tokens. `overrides` go to its config.
    An architecture that is not listed is taken for one of transformers' model types."""
    model_type, settings = _SETTINGS.get(architecture, (architecture, _COMMON))
    defaults = {
        "vocab_size": vocab_size,
        # At the usual 0.02 the output barely depends on the context.
        "initializer_range": 0.2,
        "tie_word_embeddings": False,
        "bos_token_id": None,
        "eos_token_id": None,
        "pad_token_id": None,
    }
    config = AutoConfig.for_model(model_type, **deepcopy({**defaults, **settings, **overrides}))
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        # Only eager attention applies a cap to its scores.
        attention = "eager" if getattr(config, "attn_logit_softcapping", None) else None
        model = AutoModelForCausalLM.from_config(
            config, dtype=torch.float32, attn_implementation=attention
        )
        for name, parameter in model.named_parameters():
            if name.endswith("A_log"):
                # Slow decay. By default the recurrent state is forgotten within a token or two.
                parameter.uniform_(-4.5, -3.5)
            elif parameter.ndim == 1:
                # Norms start at one and biases at zero, where leaving them out goes unnoticed.
                parameter.add_(0.1 * torch.randn_like(parameter))
    return model.eval()


@torch.no_grad()
def planted_model(vocab_size: int, architecture: str = "qwen3_5", **overrides):
    """A model whose block 0 passes the embedding through. So the state of a one-token answer
    there tells that token alone, and a context-end patch, which sets it, has an F_act of 1."""
    model = tiny_model(architecture, vocab_size, initializer_range=1.0, **overrides)
    for name, module in model.model.layers[0].named_modules():
        if name.endswith(("out_proj", "o_proj", "down_proj")):
            module.weight.zero_()
    return model
