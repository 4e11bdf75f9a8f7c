"""Parse a model judge's reply into a score, or into the reason why it holds none.

Only the object that ends the reply counts. An earlier one may be a quotation of the response, so
a broken ending never falls back on it.
"""

import json
from typing import Any

import regex

from eps_dagster.judge.interface import Judgement
from eps_dagster.judge.reasons import missing

_CUT_SHORT = {
    "refusal": "refused",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "too_long",
}
_INVISIBLE = regex.compile(r"\p{Cf}")
_NUMBER = regex.compile(r"-?[0-9]+(\.[0-9]+)?")
_OBJECT_OPENING = regex.compile(r'\{\s*"')
_FENCED_ENDING = regex.compile(r"```(?:json)?\s*(\{(?:(?!```).)*\})\s*```$", regex.DOTALL)


def parse_reply(reply: str, stop_reason: str | None, transport: str) -> Judgement:
    """A judgement without a score keeps the raw reply as its reasoning."""
    reply = _storable(reply)
    if stop_reason != "end_turn":
        reason = _CUT_SHORT.get(stop_reason or "", "malformed")
        if reason == "refused" and transport == "batch":
            reason = "refused_in_batch"
        return missing(reason, transport, reply)

    prose, verdict = _split(_FENCED_ENDING.sub(r"\1", _INVISIBLE.sub("", reply).strip()))
    score = verdict.get("score")
    if not isinstance(score, str) or not _NUMBER.fullmatch(score):
        return missing("malformed", transport, reply)
    if not 0 <= float(score) <= 100:
        return missing("out_of_range", transport, reply)
    reasoning = f"{prose.strip()} {verdict.get('reasoning', '')}".strip()
    return Judgement(float(score), None, transport, _storable(reasoning) or None)


def _split(text: str) -> tuple[str, dict[str, Any]]:
    """Return the prose and the closing object, empty if there is none. Numbers stay as written."""
    if _NUMBER.fullmatch(text):
        return "", {"score": text}
    decoder = json.JSONDecoder(
        object_pairs_hook=_without_repeats, parse_int=str, parse_float=str, strict=False
    )
    for opening in _OBJECT_OPENING.finditer(text):
        try:
            verdict, end = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        if end == len(text):
            prose = text[: opening.start()]
            is_inside_a_broken_object = _OBJECT_OPENING.search(prose.rpartition("}")[2])
            return prose, {} if is_inside_a_broken_object else verdict
    return text, {}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return dict(pairs)


def _storable(text: str) -> str:
    """JSON can spell half a surrogate pair, which neither SQLite nor Parquet will take."""
    return text.encode(errors="replace").decode()
