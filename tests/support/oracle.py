"""The slow, obvious way: one unpadded row at a time, through transformers and forward hooks.

It shares no code with the engine.
"""

from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import torch
from transformers import GenerationConfig


def _decoder(model):
    return model.model if model.config.model_type == "llama4_text" else model.get_decoder()


def blocks_of(model):
    return model.transformer.h if hasattr(model, "transformer") else _decoder(model).layers


def part_of(block, site):
    """The module whose output, or for heads whose input, is this site. None if there is none."""
    is_gemma, is_gpt2 = hasattr(block, "post_feedforward_layernorm"), hasattr(block, "attn")
    if site == "head":
        attention = getattr(block, "self_attn", None)
        return block.attn.c_proj if is_gpt2 else attention and attention.o_proj
    if site == "mlp":
        return block.post_feedforward_layernorm if is_gemma else block.mlp
    if site == "attention" and is_gemma:
        return block.post_attention_layernorm
    names = ("attn", "self_attn", "linear_attn") if site == "attention" else ()
    return next((getattr(block, name) for name in names if hasattr(block, name)), block)


def edited(model, state, edit, layer, index):
    vectors = edit.vectors if edit.vectors.ndim == 2 else edit.vectors[index]
    vector, state = torch.tensor(vectors[edit.layers.index(layer)]).to(state.device), state.float()
    size = len(state) // model.config.get_text_config().num_attention_heads
    columns = [head * size + each for head in edit.heads for each in range(size)] or slice(None)
    own, vector = state[columns], vector.float()
    if edit.operation == "project_out":
        vector = -(own @ vector) / (vector @ vector) * vector
    state[columns] = vector if edit.operation == "replace" else own + vector
    return state


@contextmanager
def hooked(model, edits, prompt_length, read="block"):
    """Apply the edits to one row's passes. Gives the first pass's states at `read`, by layer."""
    outputs, seen = {}, {}

    def changed(states, site, layer):
        states, start = states.clone(), seen.get((site, layer), 0)
        seen[site, layer] = start + states.shape[1]
        for edit in (each for each in edits if each.site == site and layer in each.layers):
            for token, position in enumerate(range(start, seen[site, layer])):
                index = edit.positions.index(position) if position in edit.positions else None
                if index is not None or (edit.on_answer and position >= prompt_length):
                    states[0, token] = edited(model, states[0, token], edit, layer, index)
        if site == read:
            outputs.setdefault(layer, states[0].clone())
        return states

    def after(site, layer, _module, _inputs, output):
        if isinstance(output, tuple):
            return changed(output[0], site, layer), *output[1:]
        return changed(output, site, layer)

    def before(layer, _module, inputs):
        return changed(inputs[0], "head", layer)

    with ExitStack() as hooks:
        for site in {read, *(edit.site for edit in edits)}:
            for layer, block in enumerate(blocks_of(model)):
                part = part_of(block, site)
                if site != "head":
                    hooks.enter_context(part.register_forward_hook(partial(after, site, layer)))
                elif part is not None:
                    hooks.enter_context(part.register_forward_pre_hook(partial(before, layer)))
        yield outputs


@torch.no_grad()
def forward(model, token_ids, edits=(), *, prompt_length=None, read="block"):
    """States [tokens, layers, hidden] and logits [tokens, vocabulary] of one uncached pass."""
    with hooked(model, edits, prompt_length or len(token_ids), read) as outputs:
        logits = model(torch.tensor([token_ids], device=model.device), use_cache=False).logits[0]
    states = torch.stack(list(outputs.values()), dim=1)
    return states.float().cpu().numpy(), logits.float().cpu().numpy()


@torch.no_grad()
def greedy(model, request):
    """The answer of a hooked `generate()`, without its stop token."""
    stops = list(request.sampling.stop_token_ids)
    prompt = torch.tensor([request.token_ids], device=model.device)
    shipped, model.generation_config = model.generation_config, GenerationConfig()
    try:
        with hooked(model, request.edits, len(request.token_ids)):
            output = model.generate(
                prompt,
                attention_mask=torch.ones_like(prompt),
                do_sample=False,
                max_new_tokens=request.sampling.max_new_tokens,
                eos_token_id=stops or None,
                pad_token_id=0,
            )
    finally:
        model.generation_config = shipped
    answer = output[0, prompt.shape[1] :].tolist()
    return tuple(answer[:-1] if answer[-1] in stops else answer)


def teacher_forced(model, request, answer):
    """The answer state [layers, hidden], and the logits that each answer token followed."""
    start, token_ids = len(request.token_ids), (*request.token_ids, *answer)
    states, logits = forward(model, token_ids, request.edits, prompt_length=start)
    state = states[start:].mean(0) if answer else np.zeros_like(states[0])
    return state, logits[start - 1 : -1]
