"""Read a stage's data: conversations, or pairs of them, as public mixtures and people keep them."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from eps_dagster.engine.conversation import THOUGHT_KEYS, Message
from eps_dagster.extend import InputError, Shape, Table
from eps_dagster.inputs.table_files import as_text
from eps_dagster.inputs.tabular import PROMPT_COLUMNS

CONVERSATIONS = Shape(
    required=[("response", "messages", "chosen")],
    optional=("system", "prompt", "input", "rejected"),
    layouts=(
        {"messages": "{conversations}"},  # ShareGPT
        {"messages": "{conversation}"},
        {"prompt": "{instruction}", "response": "{output}"},  # Alpaca
        {"prompt": "{instruction}", "response": "{response}"},  # Dolly
        {"input": "{context}"},
        {"response": "{completion}"},  # TRL
        {"prompt": "{question}", "response": "{response}"},  # Orca
        {"prompt": "{question}", "chosen": "{chosen}"},
        {"system": "{system_prompt}"},
    ),
    essential={*PROMPT_COLUMNS, *THOUGHT_KEYS, "tools", "functions", "weight"},
    is_streamed=True,  # a public mixture is larger than any table that a person types
)
_TURN_KEYS = {"role": "content", "from": "value"}  # OpenAI's and ShareGPT's
_UNUSABLE_TURN_KEYS = (*THOUGHT_KEYS, "tool_calls", "function_call", "name")
_WEIGHT_KEYS = ("weight", "loss_weight", "loss_mask", "train")
_ROLES = {role: role for role in ("system", "user", "assistant")}
_ROLES |= {"developer": "system", "human": "user", "gpt": "assistant", "model": "assistant"}
_FORM = 'a JSON list such as [{"role": "user", "content": "Hi"}, {"role": "assistant", ...}]'
_DROP = "To leave that column out, map it to null under `columns`."

Messages = tuple[Message, ...]


@dataclass(frozen=True)
class Record:
    path: Path
    row: str  # such as "line 7"
    values: Mapping[str, Any]

    @property
    def place(self) -> str:
        return f"{self.path}, {self.row}"

    def conversation(self) -> Messages:
        if self.values.get("messages") is not None:
            return self._whole(self._messages("messages"))
        if self.values.get("response") is None:
            raise InputError(f"{self.place} needs `messages`, or `prompt` and `response`.")
        return self._answered("response")

    def pair(self) -> tuple[Messages, Messages]:
        """Return the chosen conversation, and the rejected one."""
        if any(self.values.get(side) is None for side in ("chosen", "rejected")):
            raise InputError(f"{self.place} needs `chosen` and `rejected`.")
        return self._answered("chosen"), self._answered("rejected")

    def _answered(self, column: str) -> Messages:
        """A column that holds a whole conversation needs no `prompt`."""
        answer = self._messages(column, plain_role="assistant")
        if any(turn.role == "user" for turn in answer):
            return self._whole(answer)
        if self.values.get("prompt") is None:
            raise InputError(f"{self.place} has no `prompt` for its `{column}`.")
        *earlier, last = self._messages("prompt", plain_role="user")
        if (more := as_text(self.values.get("input"))) and more not in last.content:
            last = Message(last.role, f"{last.content}\n\n{more}")
        return self._whole((*earlier, last, *answer))

    def _whole(self, messages: Messages) -> Messages:
        """Put `system` first, unless it is there. Refuse a column that no turn has room for."""
        system, more = self.values.get("system"), as_text(self.values.get("input"))
        own = next((turn.content for turn in messages if turn.role == "system"), None)
        if system and own is not None and own.strip() != str(system).strip():
            raise InputError(
                f"{self.place} has a system turn, and another text in `system`. {_DROP}"
            )
        if more and not any(more in turn.content for turn in messages):
            raise InputError(f"{self.place} has a whole conversation without its `input`. {_DROP}")
        return (Message("system", str(system)), *messages) if system and own is None else messages

    def _messages(self, column: str, plain_role: str | None = None) -> Messages:
        given = self.values[column]
        if isinstance(given, str):
            listed = _as_list(given)
            first = listed[0] if listed and isinstance(listed[0], dict) else {}
            if plain_role and not ("role" in first or {"from", "value"} <= first.keys()):
                return (Message(plain_role, given),)
            given = listed
        if not isinstance(given, list) or (plain_role and not given):
            raise self._malformed(column)
        return tuple(self._message(turn, column) for turn in given)

    def _message(self, turn: Any, column: str) -> Message:
        keys = [pair for pair in _TURN_KEYS.items() if isinstance(turn, dict) and pair[0] in turn]
        if not keys or (role := _ROLES.get(str(turn[keys[0][0]]).lower())) is None:
            raise self._malformed(column)
        unusable = [key for key in _UNUSABLE_TURN_KEYS if turn.get(key)]
        if role == "assistant":
            unusable += [key for key in _WEIGHT_KEYS if turn.get(key) not in (None, 1)]
        if unusable:
            raise InputError(
                f"{self.place}: a turn has `{unusable[0]}`, which training would ignore. Every "
                "assistant turn is trained on, by its text alone and with the same weight."
            )
        content = turn.get(keys[0][1], 0)
        if isinstance(content, list) and all(map(_is_text_part, content)):
            content = "".join(part["text"] for part in content)
        if not isinstance(content, str | None):
            raise self._malformed(column)
        return Message(role, content or "")

    def _malformed(self, column: str) -> InputError:
        roles = "The roles are system, user and assistant, and the content is text."
        return InputError(f"{self.place}: `{column}` must be {_FORM}. {roles}")


def _as_list(text: str) -> list[Any] | None:
    try:
        return json.loads(text) if text.lstrip().startswith("[") else None
    except (ValueError, RecursionError):
        return None


def _is_text_part(part: Any) -> bool:
    return (
        isinstance(part, dict) and part.get("type") == "text" and isinstance(part.get("text"), str)
    )


def counted_records(table: Table) -> tuple[int, Iterator[Record]]:
    rows = [] if table.is_streamed else [(row.place, row.values) for row in table.rows()]
    if not (count := table.count() if table.is_streamed else len(rows)):
        raise InputError(f"{table.path} has no rows.")
    return count, (Record(table.path, *row) for row in rows or table.records())


def sampled_records(
    tables: Sequence[Table], fraction: float, limit: int | None, seed: int
) -> tuple[int, Iterator[Record]]:
    """Return the size of a seeded sample, and its records in the files' order."""
    counts, each = zip(*map(counted_records, tables), strict=True)
    total, records = sum(counts), chain(*each)
    size = min(math.ceil(total * fraction), limit or total)
    is_taken = np.random.default_rng(seed).permutation(total) < size
    return size, (record for record, taken in zip(records, is_taken, strict=True) if taken)
