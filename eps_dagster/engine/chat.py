"""Render a conversation with any chat template, and find its slots within the full render.

A template is never asked for a prefix alone, which some refuse. Its layout is learnt by rendering
marks in place of messages.
"""

from __future__ import annotations

import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jinja2 import TemplateError

from eps_dagster.engine.interface import shared_length
from eps_dagster.errors import InputError

# Unicode's noncharacters, which are set aside for a program's own use.
_MARK, _QUOTE = "\ufdd0", "\ufdd1"
_QUOTED = re.compile(f"{_QUOTE}(\\d+){_QUOTE}")
_ROLE_NAME = re.compile("assistant|model", re.IGNORECASE)


@dataclass(frozen=True)
class Message:
    role: str
    content: str


@dataclass(frozen=True)
class Conversation:
    user: str
    system: str | None = None
    history: tuple[Message, ...] = ()
    role_header: str | None = None  # in place of the assistant's name in the generation header


@dataclass(frozen=True)
class Prompt:
    token_ids: tuple[int, ...]
    text: str
    prefix_length: int  # tokens before the final user turn; 0 if they are no more than a BOS
    header_start: int  # the first token of the generation header


class ChatFormat:
    def __init__(
        self,
        tokenizer: Any,
        *,
        template_kwargs: Mapping[str, object],
        fold_system: bool,
        date: datetime.date,
    ) -> None:
        self.tokenizer, self._fold_system = tokenizer, fold_system
        template = stopped_clock(date) + tokenizer.get_chat_template()
        self._options = {"enable_thinking": False, **template_kwargs, "chat_template": template}
        added = tokenizer.added_tokens_decoder
        self._controls = {key: token.content for key, token in added.items() if token.special}
        self._control_ids = {text: key for key, text in self._controls.items()}
        longest_first = sorted(self._control_ids, key=len, reverse=True)
        self._control = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    @classmethod
    def load(cls, folder: Path, **options: Any) -> ChatFormat:
        from transformers import AutoTokenizer

        try:
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load a tokenizer from {folder}: {error}") from error
        if not tokenizer.chat_template:
            raise InputError(
                f"The model in {folder} has no chat template. Choose a chat model, or put a "
                "chat_template.jinja in its folder."
            )
        return cls(tokenizer, **options)

    def render(self, conversation: Conversation) -> Prompt:
        """A control token that a message spells out is read as plain text."""
        messages = self._messages(conversation)
        text, turns = self._apply(messages), self._apply(messages, with_header=False)
        header_at = shared_length(text, turns)
        self._require_thinking_off(text[header_at:])
        if conversation.role_header not in (None, "assistant"):
            text = self._with_role(text, header_at, self._quote(conversation.role_header or ""))
        token_ids = self._encode(text)
        prefix = self._prefix(messages)
        has_prefix = bool(self._control.sub("", prefix).strip())
        return Prompt(
            token_ids,
            _QUOTED.sub(lambda match: self._controls[int(match[1])], text),
            shared_length(token_ids, self._encode(prefix)) if has_prefix else 0,
            shared_length(token_ids, self._encode(text[:header_at])),
        )

    def encode(self, answer: str) -> list[int]:
        """Encode the answer as plain text, so that decoding gives all of it back."""
        return self.tokenizer.encode(
            answer, add_special_tokens=False, split_special_tokens=True, verbose=False
        )

    def decode(self, token_ids: Sequence[int]) -> str:
        return self.tokenizer.decode(
            list(token_ids), skip_special_tokens=True, clean_up_tokenization_spaces=False
        )

    @property
    def stop_token_ids(self) -> set[int]:
        """Return the tokenizer's end of text, and the control token that closes an answer here."""
        closer = self._control.match(self._answer_closer.lstrip())
        found = (self.tokenizer.eos_token_id, self._control_ids[closer[0]] if closer else None)
        return {token for token in found if token is not None}

    def _messages(self, conversation: Conversation) -> list[Message]:
        messages = [*conversation.history, Message("user", conversation.user)]
        if conversation.system is not None and self._fold_system:
            first = next(index for index, each in enumerate(messages) if each.role == "user")
            messages[first] = Message("user", f"{conversation.system}\n\n{messages[first].content}")
        elif conversation.system is not None:
            if not self._keeps_system:
                raise InputError(
                    "this model's chat template rejects or drops a system message. Set "
                    "`system: fold` under `model` to put it at the start of the first user turn."
                )
            messages.insert(0, Message("system", conversation.system))
        return [Message(each.role, self._quote(each.content)) for each in messages]

    def _apply(self, messages: Sequence[Message], *, with_header: bool = True) -> str:
        try:
            return self.tokenizer.apply_chat_template(
                [{"role": each.role, "content": each.content} for each in messages],
                tokenize=False,
                add_generation_prompt=with_header,
                **self._options,
            )
        except (TemplateError, TypeError) as error:
            raise InputError(f"the model's chat template refuses it: {error}") from error

    def _quote(self, content: str) -> str:
        if _MARK in content or _QUOTE in content:
            raise InputError("it holds U+FDD0 or U+FDD1, which are not characters. Remove them.")
        return self._control.sub(lambda m: f"{_QUOTE}{self._control_ids[m[0]]}{_QUOTE}", content)

    def _encode(self, text: str) -> tuple[int, ...]:
        """The template writes its own BOS, so the tokenizer adds none."""
        token_ids: list[int] = []
        for index, piece in enumerate(_QUOTED.split(text)):
            is_quoted = index % 2 == 1
            token_ids += self.tokenizer.encode(
                self._controls[int(piece)] if is_quoted else piece,
                add_special_tokens=False,
                split_special_tokens=is_quoted,
                verbose=False,
            )
        return tuple(token_ids)

    def _prefix(self, messages: Sequence[Message]) -> str:
        before = self._apply([*messages[:-1], Message("user", _MARK)]).rpartition(_MARK)[0]
        return before[: max(before.rfind(self._user_opener), 0)]

    @cached_property
    def _keeps_system(self) -> bool:
        try:
            return _MARK in self._apply([Message("system", _MARK), Message("user", "Hi")])
        except InputError:
            return False

    @cached_property
    def _answer_closer(self) -> str:
        exchange = [Message("user", "Hi"), Message("assistant", _MARK)]
        return self._apply(exchange, with_header=False).rpartition(_MARK)[2]

    @cached_property
    def _user_opener(self) -> str:
        """Return the text between an answer and the next question, less what closes the answer."""
        exchange = [Message("user", "Hi"), Message("assistant", _MARK), Message("user", _MARK)]
        pieces = self._apply(exchange).split(_MARK)
        if len(pieces) != 3:
            raise InputError("the model's chat template does not keep a conversation's turns.")
        if pieces[1].startswith(self._answer_closer):
            return pieces[1].removeprefix(self._answer_closer).strip()
        # Some templates close the last answer with another marker than the earlier ones.
        return re.sub(r"^\s*<[^<>]*>", "", pieces[1]).strip()

    def _with_role(self, text: str, header_at: int, role: str) -> str:
        without_controls = self._control.sub(lambda match: " " * len(match[0]), text)
        if not (name := _ROLE_NAME.search(without_controls, header_at)):
            raise InputError(
                "`role_header` needs a template that spells the assistant's name out as text in "
                "its generation header, and this model's does not."
            )
        return text[: name.start()] + role + text[name.end() :]

    def _require_thinking_off(self, header: str) -> None:
        is_open = header.rfind("<think>") > header.rfind("</think>")
        if is_open and not self._options["enable_thinking"]:
            raise InputError(
                "thinking is off, but the model's template opens a <think> block all the same. To "
                "study it so, set `template_kwargs: {enable_thinking: true}` under `model`."
            )


def stopped_clock(date: datetime.date) -> str:
    """Return a macro that, put before a template, replaces the clock from which it prints dates."""
    fields = (f"%{code}" for code in (*"aAbBdeFHjmMSyY", "-d", "-m"))
    filters = "".join(f" | replace('{field}', '{date.strftime(field)}')" for field in fields)
    return f"{{% macro strftime_now(format) %}}{{{{ format{filters} }}}}{{% endmacro %}}\n"
