"""Build tiny random models with a canvas. This needs only torch and transformers."""

import string

import torch
from tokenizers import Tokenizer, decoders, models, processors
from transformers import (
    AutoConfig,
    AutoModelForImageTextToText,
    AutoModelForMaskedLM,
    PreTrainedTokenizerFast,
)

TURNS = (
    "<bos>{% for m in messages %}<|turn>{{ m.role }}\n{{ m.content }}<turn|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|turn>model\n{% endif %}"
)
_SPECIAL = {name: f"<{name}>" for name in ("pad", "eos", "bos", "unk", "mask")}
_CONTROLS = ["<|turn>", "<turn|>", "<|channel>", "<channel|>"]
_LAYERS = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}


def character_tokenizer(merges=(), **options):
    """It wraps a text in <bos> and <eos>, as a masked LM's does."""
    tokens = [*_SPECIAL.values(), *string.printable[:95], "\n", *map("".join, merges)]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    backend = Tokenizer(models.BPE(vocabulary, list(merges), unk_token="<unk>"))
    backend.decoder = decoders.Fuse()
    backend.post_processor = processors.TemplateProcessing(
        "<bos> $A <eos>", special_tokens=[("<bos>", 2), ("<eos>", 1)]
    )
    backend.add_special_tokens(_CONTROLS)
    special = {f"{name}_token": token for name, token in _SPECIAL.items()}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **special, **options)


def save_masked(folder, architecture="roberta", window=400, **overrides):
    config = AutoConfig.for_model(
        architecture,
        **_LAYERS,
        num_hidden_layers=2,
        vocab_size=128,
        max_position_embeddings=window + 2,
        pad_token_id=0,
        initializer_range=0.3,
        **overrides,
    )
    return _save(folder, AutoModelForMaskedLM, config, character_tokenizer(model_max_length=window))


def save_diffusion(folder, template=TURNS):
    text = _LAYERS | {
        "vocab_size": 128,
        "num_hidden_layers": 2,
        "layer_types": ["sliding_attention", "full_attention"],
        "num_key_value_heads": 1,
        "head_dim": 16,
        "global_head_dim": 16,
        "num_experts": 4,
        "top_k_experts": 2,
        "moe_intermediate_size": 16,
    }
    vision = _LAYERS | {
        "model_type": "gemma4_vision",
        "num_hidden_layers": 1,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "position_embedding_size": 16,
    }
    config = AutoConfig.for_model(
        "diffusion_gemma", text_config=text, vision_config=vision, initializer_range=0.2
    )
    tokenizer = character_tokenizer(chat_template=template)
    return _save(folder, AutoModelForImageTextToText, config, tokenizer)


def _save(folder, auto_class, config, tokenizer):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        auto_class.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
