"""Set a reasoning model's thought apart from its answer. This module imports no torch.

Marks are looked for in the decoded text, so one may be a control token, a plain one or several.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from eps_dagster.engine.chat import ChatFormat
from eps_dagster.engine.chat_template import ThoughtMarks
from eps_dagster.engine.interface import Engine, Reading, Request, Rollout, with_answer

# Rollouts are held back until this many have ended, so a killed run loses no more than these.
AT_ONCE_ON_A_CPU, AT_ONCE_ON_A_GPU = 32, 1024
# For the templates that never write a thought back, and so do not show its marks.
_USUAL_MARKS = (
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought", "<channel|>"),
)


class Parts(NamedTuple):
    thought: str | None  # without its marks; None if the model did not think
    answer: str | None  # None if the thought never closed, or nothing came after it
    answer_start: int  # among the generated tokens; their number if there is no answer


def split_thought(chat: ChatFormat, prompt: Sequence[int], token_ids: Sequence[int]) -> Parts:
    """Split generated tokens. With thinking off, all of them are the answer."""
    parts = find_thought(chat, prompt, token_ids) if chat.thinks else None
    return parts or Parts(None, chat.decode(token_ids).removeprefix(chat.answer_gap), 0)


def find_thought(chat: ChatFormat, prompt: Sequence[int], token_ids: Sequence[int]) -> Parts | None:
    """Split generated tokens if they begin with a thought, whether or not one was asked for."""

    def spelt(tokens: Sequence[int]) -> str:
        return chat.decode(tokens, with_controls=True)

    marks = chat.template.thought_marks
    opener, closer = _patterns(marks)
    # What the prompt holds of the assistant's turn. A mark in an earlier message is only text.
    turn, text = spelt(prompt).rpartition(marks.turn)[2], spelt(token_ids)
    opened = opener.match(text)
    if closer.search(turn) and not opened:
        return None
    begin = opened.end() if opened else 0
    if not (closed := closer.search(text, begin)):
        is_thought = opened or marks.answer_channel or opener.search(turn)
        return Parts(text[begin:].strip(), None, len(token_ids)) if is_thought else None
    at, lengths = closed.end(), range(1, len(token_ids) + 1)
    start = bisect_right(lengths, at, key=lambda length: len(spelt(token_ids[:length])))
    shared = text[len(spelt(token_ids[:start])) : at].strip()  # the mark's end, in the same token
    answer = chat.decode(token_ids[start:]).lstrip().removeprefix(shared).lstrip()
    thought = text[begin : closed.start()].strip()
    return Parts(thought, answer, start) if answer else Parts(thought, None, len(token_ids))


def hides_thought(chat: ChatFormat, token_ids: Sequence[int]) -> bool:
    """Say whether an answer opens a thought with a control token, which its text does not show."""
    if not token_ids or chat.decode(token_ids[:1]):
        return False
    opener, _ = _patterns(chat.template.thought_marks)
    return bool(opener.match(chat.decode(token_ids, with_controls=True)))


def generate_answers(
    engine: Engine, chat: ChatFormat, requests: Iterable[Request]
) -> Iterator[tuple[Rollout, Parts]]:
    """Generate as `engine.generate` does, but with each state the mean over the answer alone.

    Draws need keys of their own. `token_ids` keeps the thought's tokens too.
    """
    if not chat.thinks:
        return (
            (each, split_thought(chat, (), each.token_ids)) for each in engine.generate(requests)
        )
    return _in_chunks(engine, chat, iter(requests))


def read_answers(
    engine: Engine, chat: ChatFormat, generated: Sequence[tuple[Request, Rollout]]
) -> list[tuple[Rollout, Parts]]:
    """Split finished rollouts. An answer after a thought gets its state from a second prefill,
    under the request's edits, and a missing answer gets zeros."""
    split, readings = [], {}
    for index, (request, rollout) in enumerate(generated):
        parts = split_thought(chat, request.token_ids, rollout.token_ids)
        if parts.answer is None:
            rollout = replace(rollout, answer_state=np.zeros_like(rollout.answer_state))
        elif parts.answer_start:
            tokens, edits = with_answer(request, rollout.token_ids)
            own = range(len(request.token_ids) + parts.answer_start, len(tokens))
            readings[index] = Reading(tokens, edits, tuple(own), averaged=True)
        split.append((rollout, parts))
    for index, readout in zip(readings, engine.read(readings.values()), strict=True):
        rollout, parts = split[index]
        errors = (rollout.injection_error, readout.injection_error)
        error = max((each for each in errors if each is not None), default=None)
        split[index] = (
            replace(rollout, answer_state=readout.states[0], injection_error=error),
            parts,
        )
    return split


def _in_chunks(
    engine: Engine, chat: ChatFormat, requests: Iterator[Request]
) -> Iterator[tuple[Rollout, Parts]]:
    """An engine serves one call at a time, so generating and reading take turns."""
    at_once = AT_ONCE_ON_A_CPU if engine.describe()["device"] == "cpu" else AT_ONCE_ON_A_GPU
    asked: dict[str, Request] = {}

    def chunk() -> Iterator[Request]:
        while len(asked) < at_once and (request := next(requests, None)):
            asked.update((draw.key, request) for draw in request.draws)
            yield request

    while ended := [(asked[each.key], each) for each in engine.generate(chunk())]:
        yield from read_answers(engine, chat, ended)
        asked.clear()


@lru_cache(maxsize=8)
def _patterns(marks: ThoughtMarks) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return what opens a thought and what closes it, each with the space around it."""

    def loosely(mark: str) -> str:
        return r"\s*".join(map(re.escape, re.findall(r"\w+|\S", mark)))

    _, opener, closer, channel = marks
    pairs = [(opener, closer)] if opener else _USUAL_MARKS
    openers, closers = zip(*pairs, strict=True)
    opens, closes = (
        "|".join(map(loosely, filter(None, m))) for m in (openers, (*closers, channel))
    )
    return re.compile(rf"\s*(?:{opens})\s*"), re.compile(rf"(?:{closes})\s*")
