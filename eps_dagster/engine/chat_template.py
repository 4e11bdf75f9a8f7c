"""Learn what text any chat template writes around a message, a thought and an answer.

A template is never asked for a prefix alone, which some refuse. Its layout is learnt by rendering
marks in place of messages. An answer stands where the template writes it in a finished
conversation, which may be further on than the end of its generation header.
"""

import datetime
import re
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from jinja2 import TemplateError

from eps_dagster.engine.conversation import THOUGHT_KEYS, Message
from eps_dagster.engine.interface import shared_length
from eps_dagster.errors import InputError

MARK = "\ufdd0"  # one of Unicode's noncharacters, which are set aside for a program's own use
ROLE_NAME = re.compile("assistant|model", re.IGNORECASE)
_THOUGHT_TAG = re.compile(
    r"[<\[][\w|/:]*(?:think|thought)[\w|]*[>\]]|<\|channel>thought|<channel\|>", re.IGNORECASE
)
_CLOSING_TAG = re.compile(r"/|end|no_?think|<channel", re.IGNORECASE)
_LOSES_TURNS = "the model's chat template does not keep a conversation's turns."
# For a base model: an answer goes on from its question, and a blank line sets the rest apart.
_PLAIN_TEXT = (
    "{% for m in messages %}"
    "{{ '' if loop.first else ' ' if m.role == 'assistant' else '\\n\\n' }}{{ m.content.rstrip() }}"
    "{% endfor %}"
)


class Layout(NamedTuple):
    """This is the text that a template writes around a final user message."""

    before: str
    header: str  # after it, when the template is asked for a generation prompt
    opener: str  # after it, up to the answer


class ThoughtMarks(NamedTuple):
    """This is the text that a template writes around a thought. Some do not show it."""

    turn: str  # how the generation header begins
    opener: str = ""
    closer: str = ""  # all that stands between the thought and the answer
    answer_channel: str = ""  # the closer's end, if no answer comes without it, as in gpt-oss


class ChatTemplate:
    def __init__(self, tokenizer: Any, kwargs: Mapping[str, object], date: datetime.date) -> None:
        self._tokenizer = tokenizer
        self.is_plain = not tokenizer.chat_template
        self.thinks = bool(kwargs.get("enable_thinking"))
        source = _PLAIN_TEXT if self.is_plain else tokenizer.get_chat_template()
        source = stopped_clock(date) + source
        self._options = {"enable_thinking": False, **kwargs, "chat_template": source}
        self.layout = lru_cache(maxsize=64)(self._learn_layout)

    def prompt(self, messages: Sequence[Message], generates: bool) -> tuple[str, int]:
        """Return the prompt, and where its generation header starts."""
        text, turns = self._apply(messages), self._apply(messages, with_header=False)
        header_at = shared_length(text, turns)
        _, header, opener = self.layout(tuple(messages[:-1]))
        if generates and self.thinks:
            return text, header_at
        if generates and _opens_thought(header):
            raise InputError(
                "thinking is off, but the model's template opens a <think> block all the same. To "
                "study it so, set `template_kwargs: {enable_thinking: true}` under `model`."
            )
        if _opens_thought(opener):
            raise InputError(
                "the model's chat template writes an answer inside a thought that it never closes. "
                "Put a chat_template.jinja that closes it in the model's folder."
            )
        shared = shared_length(header, opener)
        # Space, or an empty thought, is the model's own to write or to leave out.
        if generates and header != opener and not _THOUGHT_TAG.sub("", opener[shared:]).strip():
            return text, header_at
        text = text.removesuffix(header[shared:]) + opener[shared:]
        return text.removesuffix(opener[len(opener.rstrip(" ")) :]), header_at

    def _learn_layout(self, earlier: tuple[Message, ...]) -> Layout:
        asked = [*earlier, Message("user", MARK)]
        before, found, header = self._apply(asked).rpartition(MARK)
        pieces = self._apply([*asked, Message("assistant", MARK)], with_header=False).split(MARK)
        if not found or len(pieces) < 3:
            raise InputError(_LOSES_TURNS)
        opener = pieces[-2]
        # Gemma 4 answers after an empty thought, which it drops from finished turns.
        rest = header.removeprefix(opener)
        is_dropped = header.startswith(opener) and rest.strip() and not _opens_thought(rest)
        names_another = ROLE_NAME.findall(header)[:1] not in ([], ROLE_NAME.findall(opener)[:1])
        return Layout(before, header, header if is_dropped or names_another else opener)

    @cached_property
    def thought_marks(self) -> ThoughtMarks:
        _, header, opener = self.layout(())
        before_thought = _THOUGHT_TAG.split(header)[0]
        turn = ROLE_NAME.split(before_thought)[0] or "\n\n"
        exchange = [Message("user", MARK), Message("assistant", MARK)]
        pieces = self._apply(exchange, with_header=False, thought=MARK).split(MARK)
        if len(pieces) != 4 or not pieces[1].startswith(before_thought):
            return ThoughtMarks(turn)
        opens, closes = pieces[1].removeprefix(before_thought).strip(), pieces[2].strip()
        channel = opener.removeprefix(before_thought).strip()
        is_channel = closes.endswith(channel) and not _THOUGHT_TAG.search(channel)
        return ThoughtMarks(turn, opens, closes, channel if is_channel else "")

    def _apply(
        self, messages: Sequence[Message], *, with_header: bool = True, thought: str = ""
    ) -> str:
        turns = [{"role": each.role, "content": each.content} for each in messages]
        if thought:
            turns[-1] |= dict.fromkeys(THOUGHT_KEYS, thought)
        try:
            return self._tokenizer.apply_chat_template(
                turns,
                tokenize=False,
                add_generation_prompt=with_header,
                **self._options,
            )
        except (TemplateError, TypeError) as error:
            raise InputError(f"the model's chat template refuses it: {error}") from error

    def prefix(self, messages: Sequence[Message]) -> str:
        """Return the text before the final user turn."""
        before = self.layout(tuple(messages[:-1])).before
        return before[: max(before.rfind(self._user_opener), 0)]

    @cached_property
    def keeps_system(self) -> bool:
        try:
            return MARK in self._apply([Message("system", MARK), Message("user", "Hi")])
        except InputError:
            return False

    @cached_property
    def answer_closer(self) -> str:
        exchange = [Message("user", "Hi"), Message("assistant", MARK)]
        return self._apply(exchange, with_header=False).rpartition(MARK)[2]

    @cached_property
    def _user_opener(self) -> str:
        """Return the text between an answer and the next question, less what closes the answer."""
        exchange = [Message("user", "Hi"), Message("assistant", MARK), Message("user", MARK)]
        pieces = self._apply(exchange).split(MARK)
        if len(pieces) != 3:
            raise InputError(_LOSES_TURNS)
        if pieces[1].startswith(self.answer_closer):
            return pieces[1].removeprefix(self.answer_closer).strip()
        # Some templates close the last answer with another marker than the earlier ones.
        return re.sub(r"^\s*<[^<>]*>", "", pieces[1]).strip()


def _opens_thought(text: str) -> bool:
    tags = _THOUGHT_TAG.findall(text)
    return bool(tags) and not _CLOSING_TAG.search(tags[-1])


def stopped_clock(date: datetime.date) -> str:
    """Return a macro that, put before a template, replaces the clock from which it prints dates."""
    fields = (f"%{code}" for code in (*"aAbBdeFHjmMSyY", "-d", "-m"))
    filters = "".join(f" | replace('{field}', '{date.strftime(field)}')" for field in fields)
    return f"{{% macro strftime_now(format) %}}{{{{ format{filters} }}}}{{% endmacro %}}\n"
