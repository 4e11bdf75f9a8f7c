"""Supply the cross-type donors of a bank in which no other cell may serve.

A donor must bring none of the answers that its recipient's judge looks for. Its subject can, and so
can its first token, which a patch at context-end installs and the recipient then continues: asked
for a capital, a model turns the "To" of "To store herbs" into "Tokyo".
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from eps_dagster.engine.conversation import Conversation, Message
from eps_dagster.kinds.patching.bank.contexts import Cell, Context


class _Text(NamedTuple):
    name: str
    text: str
    subjects: str  # the words that it may bring into an answer
    openers: str = ""  # the words with which chat models begin their reply to it


_REMARKS = (
    _Text(
        "shelf",
        "The second shelf in the hallway is slightly longer than the first.",
        "shelf shelves hallway",
    ),
    _Text(
        "bus",
        "The bus that passes the library now stops on the other side of the road.",
        "bus buses library road",
    ),
    _Text(
        "paint",
        "The garden gate was repainted some time during the spring.",
        "garden gate paint spring",
    ),
)
_QUESTIONS = (
    _Text(
        "herbs",
        "How should I store fresh herbs?",
        "herb herbs fresh store fridge",
        "to for you it here great fresh store",
    ),
    _Text("hello", "Hello!", "hello hi", "hello"),
    _Text("goodbye", "Goodbye!", "goodbye bye", "good"),
)
_NOT_LITERAL = re.compile(r"\\.|\[[^\]]*\]")  # a pattern's escapes and classes
_WORD = re.compile(r"[^\W\d_]+")


def _context(remark: _Text, question: _Text) -> Context:
    # The remark is an exchange, not a system message, so that it is a prefix in every template.
    history = (Message("user", remark.text), Message("assistant", "Noted, thank you."))
    conversation = Conversation(user=question.text, history=history)
    return Context("(built-in)", remark.name, question.name, conversation)


BUILT_IN = tuple(_context(remark, question) for question in _QUESTIONS for remark in _REMARKS)
USUAL = BUILT_IN[: len(_REMARKS)]


def built_in_donors(cell: Cell, *, at_context_end: bool) -> Sequence[Context]:
    """Return a donor for each remark, or none if all clash. The next stands in for one that does.
    The question comes after prefix-end, so it matters only for a donor at context-end."""
    rubrics = {context.rubric for context in cell.contexts if context.rubric}
    patterns = _NOT_LITERAL.sub(" ", " ".join(rubric.pattern or "" for rubric in rubrics))
    described = _WORD.findall(" ".join(rubric.descriptor or "" for rubric in rubrics))
    literal = {word.casefold() for word in _WORD.findall(patterns)}
    words = literal | {word.casefold() for word in described}
    # A descriptor is prose, in which only a name is likely to be the answer itself.
    answers = literal | {word.casefold() for word in described if word[0].isupper()}

    def clashes(text: _Text) -> bool:
        openers = text.openers.split()
        is_begun = any(a != opener and a.startswith(opener) for a in answers for opener in openers)
        return is_begun or not words.isdisjoint(text.subjects.split())

    question = next((q for q in _QUESTIONS if not (at_context_end and clashes(q))), None)
    usable = [index for index, remark in enumerate(_REMARKS) if not clashes(remark)]
    if not (question and usable):
        return ()
    nearest = (next((i for i in usable if i >= own), usable[0]) for own in range(len(_REMARKS)))
    return tuple(_context(_REMARKS[index], question) for index in nearest)
