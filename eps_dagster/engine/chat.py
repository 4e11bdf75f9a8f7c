"""Turn a conversation into tokens with any chat template, and find its slots among them."""

from __future__ import annotations

import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from eps_dagster.engine.chat_files import load_tokenizer
from eps_dagster.engine.chat_template import MARK, ROLE_NAME, ChatTemplate
from eps_dagster.engine.conversation import Conversation, Message
from eps_dagster.engine.interface import shared_length
from eps_dagster.engine.labels import label_tokens
from eps_dagster.errors import InputError

# Raise it when a conversation or an answer would get other tokens. Only the steps that render are
# then built again, unless their tokens have changed.
RENDERING_VERSION = 2

_QUOTE = "\ufdd1"  # a noncharacter, which encloses a control token that a message spells out
_QUOTED = re.compile(f"{_QUOTE}(\\d+){_QUOTE}")


class InexpressibleError(InputError):
    """The template has no way to write this conversation, under any setting."""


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
        self.template = ChatTemplate(tokenizer, template_kwargs, date)
        self.is_plain, self.thinks = self.template.is_plain, self.template.thinks
        added = tokenizer.added_tokens_decoder
        self._controls = {key: token.content for key, token in added.items() if token.special}
        self._control_ids = {text: key for key, text in self._controls.items()}
        longest_first = sorted(self._control_ids, key=len, reverse=True)
        self._control = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    @classmethod
    def load(cls, folder: Path, adapter: Path | None = None, **options: Any) -> ChatFormat:
        return cls(load_tokenizer(folder, adapter), **options)

    def render(self, conversation: Conversation, *, generates: bool = True) -> Prompt:
        """Render up to where the answer begins, or with thinking on, the thought.

        Without `generates`, the answer is given: `answer` or `labels` goes on from the prompt, and
        there is no thought. A control token that a message spells out is read as plain text.
        """
        messages = self._messages(conversation)
        text, header_at = self.template.prompt(messages, generates and not conversation.prefill)
        if conversation.renames:
            text = self._with_role(text, header_at, self._quote(conversation.role_header or ""))
        token_ids = self._prompt_ids(text)
        prefix = self.template.prefix(messages)
        has_prefix = bool(self._control.sub("", prefix).strip())
        # Plain text has no control token there to keep its blank line from being read as an end.
        prefix += MARK * self.is_plain
        begun = conversation.prefill and self.answer_gap + conversation.prefill
        return Prompt(
            (*token_ids, *(self.after_prompt(conversation.prefill) if begun else ())),
            _QUOTED.sub(lambda match: self._controls[int(match[1])], text) + begun,
            shared_length(token_ids, self._encode(prefix)) if has_prefix else 0,
            len(token_ids)
            if header_at >= len(text)
            else shared_length(token_ids, self._encode(text[:header_at])),
        )

    def answer(self, text: str) -> list[int]:
        """Encode a whole answer as it stands after a prompt, up to the token that ends its turn."""
        closer = self.template.answer_closer
        if end := self._control.search(closer):
            return [*self.after_prompt(text + closer[: end.start()]), self._control_ids[end[0]]]
        end_of_text = self.tokenizer.eos_token_id
        ends = [] if end_of_text is None else [end_of_text]
        return self.after_prompt(text + closer.rstrip()) + ends

    def labels(self, cue: str, labels: Sequence[str]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the tokens of a cue that begins the answer, and one for each label after it.

        The cue's last characters, such as a space, may belong to the labels' tokens. Raise
        `InputError` unless each label has exactly one token, of its own.
        """
        whole = [self.after_prompt(cue + label) for label in labels]
        start = min(shared_length(whole[0], each) for each in whole)
        begin_alike = len({label[:1] for label in labels}) == 1
        while start and begin_alike and labels[0] not in self.decode(whole[0][start:]):
            start -= 1  # what the labels begin with is no part of the cue
        tokens = label_tokens(
            [(label, each[start:]) for label, each in zip(labels, whole, strict=True)]
        )
        if self.tokenizer.unk_token_id in tokens:
            unknown = labels[tokens.index(self.tokenizer.unk_token_id)]
            raise InputError(
                f"The label {unknown!r} is no token of its own for this model. Choose other labels."
            )
        return tuple(whole[0][:start]), tokens

    def around(self, user: str, placeholder: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the tokens of a one-turn prompt, for a given answer, before and after the last
        `placeholder` in it. `inserted` encodes what takes its place."""
        text, _ = self.template.prompt(self._messages(Conversation(user)), generates=False)
        before, _, after = text.rpartition(placeholder)
        return self._encode(before), self._prompt_ids(after, is_start=False)

    def inserted(self, text: str) -> list[int]:
        """Encode plain text that stands in the middle of other text."""
        return self._piece(text, is_plain=True, is_start=False)

    @property
    def answer_gap(self) -> str:
        """Return the spaces between a prompt and its answer, which go with the answer's tokens."""
        opener = self.template.layout(()).opener
        return opener[len(opener.rstrip(" ")) :]

    @property
    def has_seam(self) -> bool:
        """Say whether an answer that is encoded alone, and put after the generation header, would
        stand otherwise than in a finished conversation."""
        _, header, opener = self.template.layout(())
        return header != opener or bool(self.answer_gap) or self._marks_starts

    def encode(self, answer: str) -> list[int]:
        """Encode the answer alone as plain text, so that decoding gives all of it back."""
        return self._piece(answer, is_plain=True)

    def decode(self, token_ids: Sequence[int], *, with_controls: bool = False) -> str:
        return self.tokenizer.decode(
            list(token_ids),
            skip_special_tokens=not with_controls,
            clean_up_tokenization_spaces=False,
        )

    def continued(self, before: Sequence[int], token_ids: Sequence[int]) -> str:
        """Decode tokens as they go on from others, with the space that they may begin with."""
        ending = list(before[-8:])  # enough for a character that is spelt in bytes
        whole = self.decode([*ending, *token_ids])
        return whole[shared_length(self.decode(ending), whole) :]

    @property
    def stop_token_ids(self) -> set[int]:
        """Return the tokenizer's end of text, and the control token that closes an answer here."""
        closer = self._control.match(self.template.answer_closer.lstrip())
        found = (self.tokenizer.eos_token_id, self._control_ids[closer[0]] if closer else None)
        return {token for token in found if token is not None}

    def past_thought(self, stops: set[int]) -> set[int]:
        """Return stop tokens that let a thought end. Where one token ends both a thought and an
        answer, the next that the template writes after an answer takes its place."""
        closer = self.template.thought_marks.closer if self.thinks else ""
        inside = {self._control_ids[text] for text in self._control.findall(closer)}
        after_answer = self._control.findall(self.template.answer_closer)
        later = [self._control_ids[text] for text in after_answer]
        return (stops | set(later if stops & inside else ())) - inside

    def _messages(self, conversation: Conversation) -> list[Message]:
        messages = [*conversation.history, Message("user", conversation.user)]
        if conversation.system is not None and self._fold_system:
            first = next(index for index, each in enumerate(messages) if each.role == "user")
            messages[first] = Message("user", f"{conversation.system}\n\n{messages[first].content}")
        elif conversation.system is not None:
            if not self.template.keeps_system:
                raise InputError(
                    "this model's chat template rejects or drops a system message. Set "
                    "`system: fold` under `model` to put it at the start of the first user turn."
                )
            messages.insert(0, Message("system", conversation.system))
        return [Message(each.role, self._quote(each.content)) for each in messages]

    def _quote(self, content: str) -> str:
        if MARK in content or _QUOTE in content:
            raise InputError("it holds U+FDD0 or U+FDD1, which are not characters. Remove them.")
        return self._control.sub(lambda m: f"{_QUOTE}{self._control_ids[m[0]]}{_QUOTE}", content)

    def _prompt_ids(self, text: str, *, is_start: bool = True) -> tuple[int, ...]:
        """Some tokenizers cut newlines otherwise at the end of a text than before a word."""
        if text.endswith("\n\n"):
            *token_ids, last = self._encode(f"{text}A", is_start=is_start)
            if [last] == self.inserted("A"):
                return tuple(token_ids)
        return self._encode(text, is_start=is_start)

    def after_prompt(self, text: str) -> list[int]:
        """Encode text with the end of a prompt before it, since its first token depends on that."""
        (ending, ending_ids), text = self._prompt_ending, self.answer_gap + text
        if not self._control.search(text):
            whole = self._piece(ending + text)
            if whole[: len(ending_ids)] == ending_ids:
                return whole[len(ending_ids) :]
        return self.inserted(text)  # a prompt's last token is never merged into the answer

    @cached_property
    def _prompt_ending(self) -> tuple[str, list[int]]:
        ending = "Hi" + self.template.layout(()).opener.rstrip(" ")
        return ending, list(self._prompt_ids(ending)[len(self.start_ids) :])

    def _encode(self, text: str, *, is_start: bool = True) -> tuple[int, ...]:
        token_ids = list(self.start_ids if is_start else ())
        for index, piece in enumerate(_QUOTED.split(text)):
            is_quoted = index % 2 == 1
            piece = self._controls[int(piece)] if is_quoted else piece
            token_ids += self._piece(piece, is_plain=is_quoted, is_start=is_start and not index)
        return tuple(token_ids)

    def _piece(self, text: str, *, is_plain: bool = False, is_start: bool = True) -> list[int]:
        # The word marker is left to a character before the text, which must not merge with it.
        for lead in ("\n", MARK) if not is_start and self._marks_starts else ():
            own, whole = self._piece(lead), self._piece(lead + text, is_plain=is_plain)
            if whole[: len(own)] == own:
                return whole[len(own) :]
        return self.tokenizer.encode(
            text, add_special_tokens=False, split_special_tokens=is_plain, verbose=False
        )

    @cached_property
    def _marks_starts(self) -> bool:
        """Say whether the tokenizer puts a word marker before a text, as SentencePiece does."""
        return self._piece("\nA") != self._piece("\n") + self._piece("A")

    @cached_property
    def start_ids(self) -> tuple[int, ...]:
        """A template writes its own BOS. Plain text gets one if the tokenizer would add it."""
        bos = self.tokenizer.bos_token_id
        return (bos,) if self.is_plain and self.tokenizer.encode("A")[0] == bos else ()

    def _with_role(self, text: str, header_at: int, role: str) -> str:
        without_controls = self._control.sub(lambda match: " " * len(match[0]), text)
        if not (name := ROLE_NAME.search(without_controls, header_at)):
            raise InexpressibleError(
                "`role_header` needs a template that spells the assistant's name out as text in "
                "its generation header, and this model's does not."
            )
        return text[: name.start()] + role + text[name.end() :]
