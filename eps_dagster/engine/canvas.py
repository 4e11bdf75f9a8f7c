"""Lay out a prompt and its answer slots for the kind of model that reads them, without torch.

A causal model has one slot, its next token. A masked LM has a mask in each slot. DiffusionGemma
has no mask token, and gets a random token there, as at the first step of its denoising.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from eps_dagster.engine.chat import ChatFormat
from eps_dagster.engine.chat_files import reader_of
from eps_dagster.engine.conversation import Conversation
from eps_dagster.engine.labels import label_tokens
from eps_dagster.errors import InputError
from eps_dagster.hashing import digest

Line = tuple[str, str]  # the text before a slot, and after it

_BLOCK = 16  # a diffusion canvas is padded to a multiple
_THOUGHT = ("<|channel>", "thought\n", "<channel|>")


@dataclass(frozen=True)
class Canvas:
    token_ids: tuple[int, ...]
    start: int  # of the tokens that see each other both ways
    slots: tuple[int, ...]  # positions in `token_ids`; a causal model's is the one after them
    labels: tuple[int, ...]


class CanvasFormat:
    def __init__(self, config: Any, tokenizer: Any, chat: Callable[[], ChatFormat]) -> None:
        self.reader, self.tokenizer, self._config = reader_of(config), tokenizer, config
        turns = None if self.reader == "masked" else chat()
        self._chat = turns if turns and not turns.is_plain else None
        self._after_cue = cache(self._chat.labels) if self._chat else None
        self._labels: dict[tuple[Line, tuple[str, ...]], tuple[int, ...]] = {}
        if self.reader == "masked" and tokenizer.mask_token_id is None:
            raise InputError("The model is a masked LM, but its tokenizer has no mask token.")

    @classmethod
    def load(cls, folder: Path, chat: Callable[[], ChatFormat]) -> CanvasFormat:
        from transformers import AutoConfig, AutoTokenizer

        try:
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            return cls(config, AutoTokenizer.from_pretrained(folder, trust_remote_code=False), chat)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the model's files in {folder}: {error}") from error

    @property
    def window(self) -> int | None:
        positions = getattr(self._config.get_text_config(), "max_position_embeddings", None)
        # RoBERTa counts two positions that no token can have. Its tokenizer knows better.
        is_masked = self.reader == "masked" and positions
        return min(positions or 0, self.tokenizer.model_max_length) if is_masked else positions

    def labels(self, line: Line, labels: Sequence[str]) -> tuple[int, ...]:
        """Return the labels' tokens. Raise `InputError` unless each is one, in the same context."""
        if self._after_cue and self.reader == "causal":
            return self._after_cue(line[0], tuple(labels))[1]
        line = (line[0], "") if self.reader == "causal" else line
        if (key := (line, tuple(labels))) not in self._labels:
            filled = {label: self._filled("", [line], label) for label in labels}
            found = [(label, [ids[at] for at in own]) for label, (ids, [own]) in filled.items()]
            tokens = label_tokens(found)
            around = [(ids[:at], ids[at + 1 :]) for ids, [[at]] in filled.values()]
            for label, token, own in zip(labels, tokens, around, strict=True):
                if token == self.tokenizer.unk_token_id or own != around[0]:
                    raise InputError(
                        f"The label {label!r} is no token of its own in {label.join(line)!r} for "
                        "this model. Choose other labels, or other text around them."
                    )
            self._labels[key] = tokens
        return self._labels[key]

    def lay_out(
        self, asked: Conversation, lines: Sequence[Line], labels: Sequence[str], noise: object
    ) -> Canvas:
        """The lines must agree in the text next to their slots. `noise` seeds the random tokens."""
        tokens = self.labels(lines[0], labels)
        prompt, plain = [], ""
        if self._chat:
            prompt = list(self._chat.render(asked, generates=False).token_ids)
        else:
            plain = "".join(f"{part}\n\n" for part in (asked.system, asked.user) if part)
        if self.reader == "causal":
            [(cue, _)] = lines
            if self._after_cue:
                prompt += self._after_cue(cue, tuple(labels))[0]
            else:
                ids, [[at]] = self._filled(plain, [(cue, "")], labels[0])
                prompt = ids[:at]
            return Canvas(tuple(prompt), len(prompt), (len(prompt),), tokens)

        ids, spans = self._filled(plain, lines, labels[0])
        slots = [at for [at] in spans]
        if self.reader == "masked":
            masked = (self.tokenizer.mask_token_id if i in slots else t for i, t in enumerate(ids))
            return Canvas(tuple(masked), 0, tuple(slots), tokens)

        for index, at in enumerate(slots):
            ids[at] = int(digest(noise, index), 16) % self._config.get_text_config().vocab_size
        thought = self._empty_thought(prompt)
        canvas = [*thought, *ids, self._turn_end()]
        canvas += [self._config.get_text_config().pad_token_id] * (-len(canvas) % _BLOCK)
        offset = len(prompt) + len(thought)
        return Canvas((*prompt, *canvas), len(prompt), tuple(offset + at for at in slots), tokens)

    def text(self, canvas: Canvas) -> str:
        return self.tokenizer.decode(list(canvas.token_ids), clean_up_tokenization_spaces=False)

    def _filled(
        self, plain: str, lines: Sequence[Line], label: str
    ) -> tuple[list[int], list[list[int]]]:
        """Return the tokens with `label` in every slot, and the positions of each slot's. A control
        token that the text spells out is read as plain text."""
        text, starts = plain, []
        for before, after in lines:
            starts.append(len(text + before))
            text += f"{before}{label}{after}\n"
        encoded = self.tokenizer(
            text[:-1],
            add_special_tokens=bool(plain),
            split_special_tokens=True,
            return_offsets_mapping=True,
            verbose=False,
        )
        offsets = list(enumerate(encoded["offset_mapping"]))
        spans = [[i for i, (a, b) in offsets if a < at + len(label) and b > at] for at in starts]
        return encoded["input_ids"], spans

    def _empty_thought(self, prompt: Sequence[int]) -> list[int]:
        """Return no tokens if the model has no such block, or its template has written one."""
        opener, _, closer = _THOUGHT
        added = self.tokenizer.get_added_vocab()
        if not {opener, closer} <= added.keys() or added[closer] in prompt[-2:]:
            return []
        return self.tokenizer.encode("".join(_THOUGHT), add_special_tokens=False)

    def _turn_end(self) -> int:
        assert self._chat
        end_of_text = self.tokenizer.eos_token_id
        return min(self._chat.stop_token_ids - {end_of_text}, default=end_of_text)
