"""A conversation is what a prompt says, before any template or tokenizer."""

from dataclasses import dataclass

THOUGHT_KEYS = ("reasoning", "reasoning_content", "thinking")  # under which a turn may hold one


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
    prefill: str = ""  # how the answer begins. The prompt ends with it, and there is no thought.

    @property
    def renames(self) -> bool:
        return self.role_header not in (None, "assistant")
