"""Turn a notebook's prompts, positions and edits into the engine's, or say what is wrong."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np
import torch

from eps_dagster.api.edits import Add, Intervention, ProjectOut, Replace
from eps_dagster.engine.chat import ChatFormat
from eps_dagster.engine.conversation import Conversation, Message
from eps_dagster.engine.interface import Edit, Floats, Operation, Site
from eps_dagster.engine.shape import ModelShape
from eps_dagster.errors import InputError

OPERATIONS: dict[type, Operation] = {Add: "add", ProjectOut: "project_out", Replace: "replace"}


@dataclass(frozen=True)
class Encoded:
    token_ids: tuple[int, ...]
    opens_answer: bool  # it ends where the template begins an answer, and not in the midst of text


@contextmanager
def naming(what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{what}: {error}") from None


def listed(value: Any, what: str) -> list[Any]:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, str | bytes) or not isinstance(value, Sequence):
        raise InputError(f"{what} must be a list, and not {value!r:.60}.")
    return list(value)


def integers(value: Any, what: str) -> tuple[int, ...]:
    values = [each.tolist() if hasattr(each, "tolist") else each for each in listed(value, what)]
    if any(isinstance(each, bool) or not isinstance(each, Integral) for each in values):
        raise InputError(f"{what} must be whole numbers, and not {value!r:.60}.")
    return tuple(values)


def one_or_many(given: Any, what: str) -> list[Any]:
    """Return a list of prompts or continuations. A single one needs no list around it."""
    values = [given] if isinstance(given, str) else listed(given, what)
    return [values] if values and isinstance(values[0], Integral | Mapping) else values


def for_each_prompt(given: Any, count: int, what: str, *, has_words: bool = False) -> list[Any]:
    """One list serves all prompts, and a list of lists gives each its own."""
    if has_words and isinstance(given, str):
        return [given] * count
    values = listed(given, what)
    if not any(isinstance(each, Sequence) or getattr(each, "ndim", 0) for each in values):
        return [values] * count
    if len(values) != count:
        raise InputError(f"There are {count} prompts, but {len(values)} lists of {what}.")
    return values


def encode(chat: ChatFormat, prompt: Any) -> Encoded:
    if isinstance(prompt, str):
        if chat.is_plain:
            return Encoded((*chat.start_ids, *chat.encode(prompt)), opens_answer=False)
        prompt = [{"role": "user", "content": prompt}]
    items = listed(prompt, "A prompt that is no string")
    if not any(isinstance(each, Mapping) for each in items):
        return Encoded(integers(items, "Token ids"), opens_answer=False)
    conversation = _conversation(items)
    return Encoded(chat.render(conversation).token_ids, opens_answer=not conversation.prefill)


def _conversation(items: list[Any]) -> Conversation:
    for each in items:
        is_whole = isinstance(each, Mapping) and each.keys() == {"role", "content"}
        if not is_whole or not isinstance(each["content"], str):
            raise InputError(
                f"A message has a `role` and a text as `content`, unlike {each!r:.80}."
            )
    turns = [Message(**each) for each in items]
    system = turns.pop(0).content if turns[0].role == "system" else None
    prefill = turns.pop().content if turns and turns[-1].role == "assistant" else ""
    roles = [turn.role for turn in turns]
    if roles[-1:] != ["user"] or set(roles) - {"user", "assistant"}:
        raise InputError(
            f"The roles are {[each['role'] for each in items]}. After any `system`, give turns of "
            "`user` and `assistant`, and end with the user's or with the start of its answer."
        )
    return Conversation(turns[-1].content, system, tuple(turns[:-1]), prefill=prefill)


def prompt_positions(positions: Any, length: int) -> tuple[int, ...]:
    """Return the positions, counted from 0, that lie in a prompt of this length."""
    if isinstance(positions, str):
        if positions not in ("prompt", "answer", "all"):
            raise InputError(f"positions is {positions!r}. Give a list, or prompt, answer or all.")
        return tuple(range(length))[-1 if positions == "answer" else 0 :]
    for position in (given := integers(positions, "positions")):
        if not -length <= position < length:
            raise InputError(f"The position {position} is outside its {length} tokens.")
    if not given:
        raise InputError("positions is empty.")
    return tuple(position % length for position in given)


def check_site(site: Any) -> Site:
    if site not in get_args(Site):
        raise InputError(f"The site is {site!r}. Give one of: {', '.join(get_args(Site))}.")
    return site


class EditResolver:
    """One instance serves one call. Prompts share what they can of an edit, which may be large."""

    def __init__(self, shape: ModelShape, *, has_answer: bool) -> None:
        self._shape, self._has_answer = shape, has_answer
        self._vectors, self._edit = cache(self._select), cache(self._resolve)

    def edits(self, given: Any, length: int) -> tuple[Edit, ...]:
        resolved = []
        for index, each in enumerate(listed(given, "edits")):
            with naming(f"edit {index}"):
                if type(each) not in OPERATIONS:
                    raise InputError(f"Give Add, ProjectOut or Replace, and not {each!r:.60}.")
                resolved.append(self._edit(each, length))
        return tuple(resolved)

    def _resolve(self, given: Intervention, length: int) -> Edit:
        layers, heads, vectors = self._vectors(given)
        positions = prompt_positions(given.positions, length)
        goes_on = isinstance(given.positions, str) and given.positions != "prompt"
        on_answer = goes_on and self._has_answer
        if vectors.ndim == 3 and (on_answer or len(vectors) != len(positions)):
            count = "every token of the answer" if on_answer else f"{len(positions)}"
            raise InputError(f"v has states for {len(vectors)} positions, but it edits {count}.")
        operation = OPERATIONS[type(given)]
        return Edit(positions, layers, vectors, operation, on_answer, given.site, heads)

    def _select(self, given: Intervention) -> tuple[tuple[int, ...], tuple[int, ...], Floats]:
        """Return the layers, the heads, and the part of `v` that they take."""
        shape, site = self._shape, check_site(given.site)
        is_all = isinstance(given.layers, str) and given.layers == "all"
        layers = shape.layers_with(site) if is_all else integers(given.layers, "layers")
        if outside := [layer for layer in layers if not 0 <= layer < shape.layers]:
            raise InputError(f"There is no layer {outside[0]}: they are 0 to {shape.layers - 1}.")
        heads, width = integers(given.heads, "heads"), shape.width(site)
        columns = shape.head_columns(heads) if site == "head" else list(range(width))

        v, is_replace = _array(given.v), isinstance(given, Replace)
        fits = v.ndim in (1, 2, 2 + is_replace) and v.shape[-2:-1] in ((), (shape.layers,))
        if not fits or v.shape[-1] not in (width, len(columns)):
            each = f", or [positions, {shape.layers}, {width}]" * is_replace
            raise InputError(
                f"v has the shape {list(v.shape)}. This model takes [{width}], or "
                f"[{shape.layers}, {width}] with a row for every one of its layers{each}."
            )
        v = v[..., columns] if site == "head" and v.shape[-1] == width else v
        v = np.tile(v, (len(layers), 1)) if v.ndim == 1 else v[..., list(layers), :]
        if isinstance(given, Add):
            if not isinstance(given.dose, Real) or not math.isfinite(given.dose):
                raise InputError(f"The dose is {given.dose!r}; it must be a finite number.")
            v = v * np.float32(given.dose)
        return layers, heads, v


def _array(v: Any) -> Floats:
    try:
        return np.asarray(v.detach().cpu().float() if torch.is_tensor(v) else v, np.float32)
    except (TypeError, ValueError):
        raise InputError(f"v must be an array or a tensor of numbers, not {v!r:.60}.") from None
