"""Encode conversations for the trainers, in the study's chat format and with answers marked."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import pyarrow as pa

from eps_dagster.engine.chat import ChatFormat
from eps_dagster.engine.conversation import Conversation
from eps_dagster.extend import InputError, Model, Row
from eps_dagster.kinds.coupling.conversations import Messages
from eps_dagster.kinds.coupling.training.plan import IGNORED

TOKENS = "tokens.arrow"
IDS = pa.list_(pa.int32())
SUPERVISED = pa.schema(dict.fromkeys(("input_ids", "labels"), IDS))
PREFERENCE = pa.schema(dict.fromkeys(("prompt_ids", "chosen_ids", "rejected_ids"), IDS))


def chat_and_window(model: Model) -> tuple[ChatFormat, int | None]:
    chat = model.load_chat()
    return chat, model.facts(chat).context_window


def require_room(length: int, window: int | None, fix: str) -> None:
    if window and length > window:
        raise InputError(f"it is {length:,} tokens, and the model's window is {window:,}. {fix}")


class Encoder:
    """An answer is followed by the token that ends a turn, and the loss covers both."""

    def __init__(self, chat: ChatFormat, max_tokens: int, window: int | None) -> None:
        self._chat, self._max_tokens, self._window = chat, max_tokens, window
        self.counts: Counter[str] = Counter()

    def supervised(self, messages: Messages) -> list[Row]:
        """Return one sequence, or more where the template rewrites earlier answers. The list is
        empty if no answer begins within the limit."""
        sequences: list[tuple[list[int], list[int]]] = []
        for at in (at for at in range(len(messages)) if _is_answer(messages, at)):
            prompt, answer = self._prompt(messages[:at]), self._chat.answer(messages[at].content)
            goes_on = sequences and prompt[: len(sequences[-1][0])] == sequences[-1][0]
            labels = sequences.pop()[1] if goes_on else []
            labels += [IGNORED] * (len(prompt) - len(labels))
            sequences.append((prompt + answer, labels + answer))
        self._measure(max((len(ids) for ids, _ in sequences), default=0))
        limit = self._max_tokens
        return [
            {"input_ids": ids[:limit], "labels": labels[:limit]}
            for ids, labels in sequences
            if any(label != IGNORED for label in labels[:limit])
        ]

    def preference(self, chosen: Messages, rejected: Messages) -> list[Row]:
        """Return no row unless the two are answers to one prompt, and differ within the limit."""
        sides = (chosen, rejected)
        if chosen[:-1] != rejected[:-1] or not all(_is_answer(s, len(s) - 1) for s in sides):
            return []
        prompt = self._prompt(chosen[:-1])
        answers = [self._chat.answer(side[-1].content) for side in sides]
        self._measure(len(prompt) + max(map(len, answers)))
        better, worse = (each[: max(self._max_tokens - len(prompt), 0)] for each in answers)
        row = {"prompt_ids": prompt, "chosen_ids": better, "rejected_ids": worse}
        return [row] if better != worse else []

    def _prompt(self, messages: Messages) -> list[int]:
        system = messages[0].content if messages[0].role == "system" else None
        conversation = Conversation(messages[-1].content, system, messages[system is not None : -1])
        return list(self._chat.render(conversation, generates=False).token_ids)

    def _measure(self, length: int) -> None:
        self.counts["truncated"] += length > self._max_tokens
        require_room(min(length, self._max_tokens), self._window, "Lower the stage's `max_tokens`.")


def _is_answer(messages: Messages, at: int) -> bool:
    is_reply = at > 0 and (messages[at - 1].role, messages[at].role) == ("user", "assistant")
    return is_reply and bool(messages[at].content.strip())


def write_tokens(path: Path, schema: pa.Schema, rows: Iterable[Row]) -> int:
    """Write a stream, which every trainer process maps and none copies. Return the row count."""
    written, left = 0, iter(rows)
    with pa.ipc.new_stream(str(path), schema) as stream:
        while batch := list(islice(left, 1024)):
            stream.write_batch(pa.RecordBatch.from_pylist(batch, schema))
            written += len(batch)
    return written


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    """Say where the input is that a chat format or a limit refuses."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
