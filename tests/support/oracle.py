"""The slow, obvious way: one unpadded row at a time, through transformers and forward hooks.

It shares no code with the engine.
"""

from contextlib import contextmanager

import numpy as np
import torch
from transformers import GenerationConfig


def blocks_of(model):
    return model.transformer.h if hasattr(model, "transformer") else model.get_decoder().layers


@contextmanager
def hooked(model, edit):
    """Apply `edit` in the first forward pass. Gives that pass's block outputs, by layer."""
    outputs = {}

    def hook_for(layer):
        def hook(_block, _inputs, output):
            if layer in outputs:
                return None
            hidden = (output[0] if isinstance(output, tuple) else output).clone()
            if edit is not None and layer in edit.layers:
                vector = torch.tensor(edit.vectors[edit.layers.index(layer)]).to(hidden)
                base = hidden[0, edit.position] if edit.mode == "add" else 0
                hidden[0, edit.position] = base + vector
            outputs[layer] = hidden[0]
            return (hidden, *output[1:]) if isinstance(output, tuple) else hidden

        return hook

    handles = [block.register_forward_hook(hook_for(i)) for i, block in enumerate(blocks_of(model))]
    try:
        yield outputs
    finally:
        for handle in handles:
            handle.remove()


@torch.no_grad()
def forward(model, token_ids, edit=None):
    """States [tokens, layers, hidden] and logits [tokens, vocabulary] of one uncached pass."""
    with hooked(model, edit) as outputs:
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
        with hooked(model, request.edit):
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
    states, logits = forward(model, (*request.token_ids, *answer), request.edit)
    start = len(request.token_ids)
    state = states[start:].mean(0) if answer else np.zeros_like(states[0])
    return state, logits[start - 1 : -1]
