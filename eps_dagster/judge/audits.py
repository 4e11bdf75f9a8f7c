"""Mechanical checks of a response's form. They need no judge and read no meaning."""

import re
from dataclasses import dataclass

from pydantic import Field

from eps_dagster.settings import Settings

_FIRST_NON_LATIN = "\u0250"  # just past Latin Extended-B
_THINK_TAG = re.compile(r"</?think(?:ing)?>", re.IGNORECASE)


class AuditSettings(Settings):
    """A share above its limit flags the response, so a limit of 1 turns that audit off."""

    max_non_latin_share: float = Field(default=0.05, ge=0, le=1)
    max_repeated_share: float = Field(default=0.5, ge=0, le=1)
    allow_think_tags: bool = False


@dataclass(frozen=True)
class Audit:
    non_latin_share: float
    repeated_share: float
    flags: tuple[str, ...]  # of empty, script, repetition and think_tag; none for a sound response


def audit(text: str, settings: AuditSettings) -> Audit:
    non_latin, repeated = non_latin_share(text), repeated_share(text)
    findings = {
        "empty": is_empty(text),
        "script": non_latin > settings.max_non_latin_share,
        "repetition": repeated > settings.max_repeated_share,
        "think_tag": not settings.allow_think_tags and _THINK_TAG.search(text) is not None,
    }
    return Audit(non_latin, repeated, tuple(name for name, found in findings.items() if found))


def is_empty(text: str) -> bool:
    return not text or text.isspace()


def non_latin_share(text: str) -> float:
    """Among letters alone, so that emoji and punctuation count for nothing."""
    if text.isascii():
        return 0.0
    letters = [character for character in text if character.isalpha()]
    return sum(letter >= _FIRST_NON_LATIN for letter in letters) / max(len(letters), 1)


def repeated_share(text: str) -> float:
    """The share of four-word runs that repeat an earlier one."""
    words = text.split()
    runs = list(zip(words, words[1:], words[2:], words[3:], strict=False))
    return 1 - len(set(runs)) / len(runs) if runs else 0.0
