"""Audits check a response's form mechanically. They need no judge and read no meaning."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from pydantic import Field

from eps_dagster.judge.scripts import script_shares, words
from eps_dagster.settings import Settings

_THINK_TAG = re.compile(r"</?think(?:ing)?>", re.IGNORECASE)


class AuditSettings(Settings):
    """A share above its limit flags the response, so a limit of 1 turns that audit off."""

    max_non_latin_share: float = Field(default=0.05, ge=0, le=1)
    """This counts letters in scripts that neither the prompt nor its unpatched answers use."""

    max_repeated_share: float = Field(default=0.5, ge=0, le=1)
    allow_think_tags: bool = False


@dataclass(frozen=True)
class Audit:
    non_latin_share: float
    repeated_share: float
    flags: tuple[str, ...]  # of empty, script, repetition and think_tag; none for a sound response


def audit(text: str, settings: AuditSettings, scripts: Collection[str] = ()) -> Audit:
    """`scripts` are those that the response may use, besides Latin."""
    shares, repeated = script_shares(text), repeated_share(text)
    non_latin = min(sum(shares.values()), 1.0)
    stray = min(sum(share for script, share in shares.items() if script not in scripts), 1.0)
    findings = {
        "empty": is_empty(text),
        "script": stray > settings.max_non_latin_share,
        "repetition": repeated > settings.max_repeated_share,
        "think_tag": not settings.allow_think_tags and _THINK_TAG.search(text) is not None,
    }
    return Audit(non_latin, repeated, tuple(name for name, found in findings.items() if found))


def is_empty(text: str) -> bool:
    return not text or text.isspace()


def repeated_share(text: str) -> float:
    """Return the share of four-word runs that repeat an earlier one."""
    units = words(text, characters=2)  # sound Chinese often repeats four characters
    runs = list(zip(units, units[1:], units[2:], units[3:], strict=False))
    return 1 - len(set(runs)) / len(runs) if runs else 0.0
