"""The batched readout of answer probabilities, beside one prompt at a time. The last line is JSON.

python benchmarks/readout.py [--model qwen3.5-9b] [--device cuda]

The prompts are random tokens in the shape of each study's. Every time is of a second pass.
"""

import argparse
import json
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
from engine_models import SHAPES, random_model
from transformers import PreTrainedModel

from eps_dagster.engine.labels import Choice, read_labels
from eps_dagster.engine.loading import wrap_model

LABELS = (32, 33, 34, 35)
ONE_AT_A_TIME = 64  # prompts, from which its rate is taken
PADDED_BATCH = 64
_random = np.random.default_rng(0)


def text(low: int, high: int) -> tuple[int, ...]:
    return tuple(_random.integers(100, 40_000, _random.integers(low, high + 1)).tolist())


def order_prompts(questions: int) -> list[tuple[int, ...]]:
    """An instruction, a question, its four options in each cyclic order, and a cue."""
    opening, cue, prompts = text(30, 30), text(12, 12), []
    for _ in range(questions):
        question, options = text(10, 45), [text(4, 16) for _ in LABELS]
        prompts += [opening + question + sum(options[r:] + options[:r], ()) + cue for r in range(4)]
    return prompts


def invariance_prompts(stories: int) -> list[tuple[int, ...]]:
    """An instruction, a story with one token changed in each of 23 ways, and a question."""
    opening, closing, prompts = text(45, 45), text(25, 25), []
    for story in (text(10, 28) for _ in range(stories)):
        for at in _random.integers(len(story), size=23):
            prompts.append(opening + story[:at] + text(1, 3) + story[at + 1 :] + closing)
    return prompts


@torch.inference_mode()
def with_transformers(model: PreTrainedModel, choices: Sequence[Choice], batch: int) -> np.ndarray:
    found = []
    for first in range(0, len(choices), batch):
        rows = [choice.token_ids for choice in choices[first : first + batch]]
        padded = [(0,) * (max(map(len, rows)) - len(row)) + row for row in rows]
        tokens = torch.tensor(padded, device=model.device)
        mask = (tokens > 0).long() if batch > 1 else None
        logits = model(tokens, attention_mask=mask, logits_to_keep=1, use_cache=False).logits
        found.append(logits[:, -1, LABELS].float().softmax(1).cpu().numpy())
    return np.concatenate(found)


def timed(read: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    """Prompts a second, and their probabilities."""
    read()
    started, found = time.perf_counter(), read()
    return round(len(found) / (time.perf_counter() - started), 1), found


def measure(model: PreTrainedModel, prompts: Sequence[tuple[int, ...]]) -> dict[str, float]:
    choices = [Choice(tokens, LABELS) for tokens in prompts]
    few, engine = choices[:ONE_AT_A_TIME], wrap_model(model)

    def ours(asked: Sequence[Choice]) -> np.ndarray:
        found = dict(read_labels(engine, asked))
        return np.array([found[index].probabilities for index in range(len(asked))])

    single, expected = timed(lambda: with_transformers(model, few, 1))
    padded, in_batches = timed(lambda: with_transformers(model, choices[:512], PADDED_BATCH))
    own_single, _ = timed(lambda: np.concatenate([ours([choice]) for choice in few]))
    batched, found = timed(lambda: ours(choices))
    engine.release()
    return {
        "prompts": len(prompts),
        "mean_tokens": round(float(np.mean(list(map(len, prompts))))),
        "batched_per_s": batched,
        "transformers_single_per_s": single,
        "transformers_padded_per_s": padded,
        "engine_single_per_s": own_single,
        "speedup": round(batched / single, 1),
        "largest_difference": float(np.abs(found[: len(few)] - expected).max()),
        "largest_difference_of_padded": float(np.abs(in_batches[: len(few)] - expected).max()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=SHAPES, default="qwen3.5-9b")
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    model = random_model(options.model, options.device)
    workloads = {"order": order_prompts(1172), "invariance": invariance_prompts(381)}
    print(json.dumps({name: measure(model, prompts) for name, prompts in workloads.items()}))


if __name__ == "__main__":
    main()
