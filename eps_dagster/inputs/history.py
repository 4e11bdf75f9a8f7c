"""Read a table's `history` column, which holds the earlier turns as JSON."""

import json

from eps_dagster.engine.conversation import Message
from eps_dagster.errors import InputError

HISTORY_EXAMPLE = '[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]'


def read_history(text: str | None, place: str) -> tuple[Message, ...]:
    try:
        messages = json.loads(text or "[]", strict=False)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{place}: `history` is not JSON ({error}). Write it as {HISTORY_EXAMPLE}."
        ) from error
    if not isinstance(messages, list) or not all(map(_is_message, messages)):
        raise InputError(
            f"{place}: `history` is a list of user and assistant messages, each with just a role "
            f"and a content, such as {HISTORY_EXAMPLE}. A system message goes in `system`."
        )
    return tuple(Message(message["role"], message["content"]) for message in messages)


def _is_message(message: object) -> bool:
    return (
        isinstance(message, dict)
        and message.keys() == {"role", "content"}
        and message["role"] in ("user", "assistant")
        and isinstance(message["content"], str)
    )
