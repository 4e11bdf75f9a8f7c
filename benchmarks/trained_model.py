"""A small Qwen3.5 that is trained so that the effect of every patch is known in advance.

The system message states a fact. The answer is some filler words, a colon, and the fact's value.
Half of each batch is patched through plain forward hooks, with targets that follow `CELLS`, which
is interchange intervention training. A linear head must also read the value at both slots, so every
fact is stored at each, used or not. None of the engine's code takes part.
"""

import itertools
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from study_share import CHATML, CONTROLS
from tokenizers import ByteLevelBPETokenizer, Tokenizer
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast


@dataclass(frozen=True)
class Cell:
    values: tuple[str, ...]
    follows: dict[str, float]  # by slot, the share of answers that follow a donor of the same cell


CELLS = {
    "name": Cell(("Ada", "Boris", "Chen"), {"ce": 1.0, "pe": 0.0}),
    "pet": Cell(("cat", "dog", "newt"), {"ce": 0.0, "pe": 1.0}),
    "colour": Cell(("green", "blue", "pink"), {"ce": 0.5, "pe": 0.0}),
    "city": Cell(("Oslo", "Quito", "Perth"), {"ce": 0.0, "pe": 0.0}),
}
SLOTS = ("ce", "pe")
VALUES = [value for cell in CELLS.values() for value in cell.values]
FILLER = ["".join(letters) for letters in itertools.product("bdkmstvz", "aiou", "flx")]
GUESS_SHARE = 0.2  # of answers name any of the cell's values, so that F has a sampling error
COLON_CHANCE = 0.1  # after each filler word


@dataclass(frozen=True)
class Size:
    hidden: int
    head_dim: int
    linear_head_dim: int
    longest_question: int  # in words
    longest_answer: int
    batch: int
    steps: int
    learning_rate: float


def filler(rng: random.Random, longest: int) -> str:
    return " ".join(rng.choices(FILLER, k=rng.randint(1, longest)))


def system_message(cell: str, value: str, padding: str) -> str:
    return f"The {cell} is {value}. {padding}"


def make_tokenizer() -> Any:
    words = [*FILLER, *CELLS, *VALUES, "The", "is", ":", "system", "user", "assistant"]
    trained = ByteLevelBPETokenizer()
    text = [f"{word} {word}" for word in words]
    trained.train_from_iterator(text, min_frequency=1, special_tokens=CONTROLS, show_progress=False)
    backend = Tokenizer.from_str(trained.to_str())
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, chat_template=CHATML, eos_token=CONTROLS[1]
    )


def make_model(size: Size, tokenizer: Any) -> Any:
    """Only the last block has attention, so a fact reaches a slot through the recurrent state."""
    config = AutoConfig.for_model(
        "qwen3_5_text",
        vocab_size=len(tokenizer),
        eos_token_id=tokenizer.eos_token_id,
        hidden_size=size.hidden,
        intermediate_size=2 * size.hidden,
        num_hidden_layers=4,
        layer_types=[*["linear_attention"] * 3, "full_attention"],
        num_attention_heads=4,
        num_key_value_heads=1,
        head_dim=size.head_dim,
        linear_num_key_heads=2,
        linear_num_value_heads=4,
        linear_key_head_dim=size.linear_head_dim,
        linear_value_head_dim=size.linear_head_dim,
    )
    model = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    for name, parameter in model.named_parameters():
        if name.endswith("A_log"):
            parameter.data.uniform_(-7.0, -3.0)  # by default the state lasts a token or two
    return model


@dataclass(frozen=True)
class Example:
    cell: str
    value: str
    token_ids: list[int]  # the prompt, filler words, the colon and the value
    slots: dict[str, int]


class Task:
    """Fresh examples, and the loss against the exact distribution of each answer token."""

    def __init__(self, size: Size, tokenizer: Any, seed: int) -> None:
        self._size, self._tokenizer, self._rng = size, tokenizer, random.Random(seed)
        self._filler_ids = [self._token(word) for word in FILLER]

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.backend_tokenizer.encode(text).ids

    def _token(self, word: str) -> int:
        (token,) = self._encode(f" {word}")
        return token

    def _example(self, cell: str) -> Example:
        rng, size = self._rng, self._size
        value = rng.choice(CELLS[cell].values)
        system = system_message(cell, value, filler(rng, size.longest_question // 4))
        prefix = self._encode(f"<|im_start|>system\n{system}<|im_end|>\n")
        question = filler(rng, size.longest_question)
        prompt = prefix + self._encode(
            f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        )
        said = rng.choice(CELLS[cell].values)
        answer = self._encode(f" {filler(rng, size.longest_answer)} : {said}")
        return Example(cell, value, prompt + answer, {"ce": len(prompt) - 1, "pe": len(prefix) - 1})

    def _value_target(self, own: Example, donor: Example, slot: str) -> torch.Tensor:
        cell, target = CELLS[own.cell], torch.zeros(len(self._tokenizer))
        follows = cell.follows[slot] if donor.cell == own.cell else 0.0
        target[[self._token(value) for value in cell.values]] = GUESS_SHARE / len(cell.values)
        target[self._token(own.value)] += (1 - GUESS_SHARE) * (1 - follows)
        target[self._token(donor.value)] += (1 - GUESS_SHARE) * follows
        return target

    def losses(self, model: Any, reader: torch.nn.Linear) -> tuple[torch.Tensor, torch.Tensor]:
        """The mean KL divergence at the value, and the sum of the other losses."""
        rng, half, device = self._rng, self._size.batch // 2, model.device
        cells = list(CELLS)
        examples = [self._example(cells[row % len(cells)]) for row in range(2 * half)]
        # An unpatched row is its own donor. A patched one mostly has a donor of its own cell.
        donors = [*range(half)] + [
            rng.randrange(row % len(cells), half, len(cells))
            if rng.random() < 0.7
            else rng.randrange(half)
            for row in range(half, 2 * half)
        ]
        slots = rng.choices(SLOTS, k=2 * half)
        rows = list(zip(examples, (examples[donor] for donor in donors), slots, strict=True))
        places = [
            (e.slots[slot], d.slots[slot], e.slots["ce"], len(e.token_ids)) for e, d, slot in rows
        ]
        own_at, donor_at, prompt_end, length = torch.tensor(places, device=device).T
        every, donor_rows = (
            torch.arange(2 * half, device=device),
            torch.tensor(donors, device=device),
        )

        installed = []

        def patch(block: Any, inputs: Any, hidden: torch.Tensor) -> torch.Tensor:
            installed.append(hidden[donor_rows, donor_at])
            return hidden.index_put((every, own_at), installed[-1])

        tokens = [torch.tensor(example.token_ids) for example in examples]
        padded = torch.nn.utils.rnn.pad_sequence(tokens, batch_first=True).to(device)
        hooks = [block.register_forward_hook(patch) for block in model.model.layers]
        logprobs = model(padded, use_cache=False).logits.log_softmax(-1)
        for hook in hooks:
            hook.remove()

        first, later, last = torch.zeros(3, len(self._tokenizer), device=device)
        first[self._filler_ids] = 1 / len(FILLER)
        later += (1 - COLON_CHANCE) * first
        later[self._token(":")], last[self._tokenizer.eos_token_id] = COLON_CHANCE, 1.0
        position = torch.arange(padded.shape[1], device=device)
        is_later = (position > prompt_end[:, None]) & (position < length[:, None] - 2)
        values = torch.stack([self._value_target(*row) for row in rows]).to(device)
        form = (
            _divergence(logprobs[every, prompt_end], first)
            + _divergence(logprobs[is_later], later)
            + _divergence(logprobs[every, length - 1], last)
        )
        stated = torch.tensor([VALUES.index(donor.value) for _, donor, _ in rows], device=device)
        stored = F.cross_entropy(reader(F.rms_norm(installed[0], [self._size.hidden])), stated)
        return _divergence(logprobs[every, length - 2], values), form + stored


def _divergence(logprobs: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    return (target.xlogy(target) - target * logprobs).sum(-1).mean()


def train(folder: Path, size: Size, device: str, seed: int = 0) -> float:
    """Save a trained model, and return its KL divergence at the value on fresh examples."""
    torch.manual_seed(seed)
    tokenizer = make_tokenizer()
    model, task = make_model(size, tokenizer).to(device), Task(size, tokenizer, seed)
    reader = torch.nn.Linear(size.hidden, len(VALUES), device=device)
    parameters = [*model.parameters(), *reader.parameters()]
    optimiser = torch.optim.AdamW(parameters, betas=(0.9, 0.98), weight_decay=0.0)
    for step in range(size.steps):
        rate = size.learning_rate * min((step + 1) / 30, 1, 3 * (1 - step / size.steps))
        optimiser.param_groups[0]["lr"] = rate
        at_value, elsewhere = task.losses(model, reader)
        (at_value + elsewhere).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        if step % 100 == 0:
            print(f"Step {step}: KL {at_value:.4f} at the value, {elsewhere:.4f} elsewhere")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    with torch.no_grad():
        return sum(task.losses(model, reader)[0].item() for _ in range(4)) / 4
