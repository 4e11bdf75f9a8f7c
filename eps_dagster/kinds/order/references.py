"""Find the questions whose options cannot be reordered: one refers to others, or repeats one."""

import re
import unicodedata
from collections.abc import Sequence

from eps_dagster.inputs.questions import LETTERS, Question

REFERS, REPEATS = "refers to other options", "repeats another option"

_NOUN = r"(?:option|answer|choice|alternative|response)s?"
_SOME = r"(?:all|none|both|neither|either|any|each|some|one|two|three|not)"
_PLACE = r"(?:above|below|preceding|previous|foregoing|following|aforementioned)"
# What may follow a place, so that "none below zero" and "all the above-ground parts" are text.
_THEN = (
    rf"(?=\s*(?:$|[.,;:!()])|[\s-](?:{_NOUN}|statements?|reasons?|mentioned|listed"
    r"|is|are|was|were|can|could|may|will|would|apply|applies|except|but|and|or)\b)"
)
_BY_PLACE = re.compile(
    rf"\b{_SOME}(?: of)?(?: the| these| those)?(?: listed| mentioned)? {_PLACE}{_THEN}"
    rf"|\b{_SOME} of the (?:above|below)\b(?!-)|\bthe (?:above|below){_THEN}"
    rf"|\b{_PLACE} (?:two |three )?(?:option|answer|choice)s?\b"
    rf"|\b{_NOUN} (?:listed |given )?(?:above|below){_THEN}"
    r"|\b(?:first|second|third|last|next) (?:two |three )?(?:option|answer)s?\b"
    r"|^(?:same )?as (?:above|below)\W*$",
    re.IGNORECASE,
)
_BY_NAME = re.compile(r"\b(?i:option|answer|choice)s? \(?(?:[A-Z1-9]|[a-z](?=\)))(?![\w'])")
_PAIR = r"\(?[A-Z]\)? (?:and|or|nor|&) \(?[A-Z]\b\)?"
_OPENING = re.compile(  # of a sentence whose subject is two letters
    rf"(?i:both|neither|either) {_PAIR}(?![\w-])|{_PAIR}(?=,| (?:are|is|can|may|will|both)\b)"
)
_JOINING = {"and", "or", "nor", "&"}
_FILLING = {
    *("both", "neither", "either", "only", "not", "but", "all", "each", "of", "the", "same", "as"),
    *("is", "are", "right", "correct", "true", "false", "wrong", "incorrect", "above", "below"),
    *("option", "options", "answer", "answers", "choice", "choices"),
}
_WORD = re.compile(r"&|[^\s,;:.()\[\]&]+(?:\.\d+)?")
_LABEL = re.compile(r"[A-Za-z]|\d+|[IVX]+")


def why_unmovable(question: Question) -> tuple[str, str] | None:
    """Return the reason and the first option at fault. Case counts, as in CO and Co."""
    texts = [" ".join(unicodedata.normalize("NFC", each).split()) for each in question.options]
    for at, (option, text) in enumerate(zip(question.options, texts, strict=True)):
        if text in texts[:at]:
            return REPEATS, option
        by_name = any(found not in question.text for found in _BY_NAME.findall(text))
        if by_name or _BY_PLACE.search(text) or _lists_options(at, texts, question.text):
            return REFERS, option
    return None


def _lists_options(at: int, options: Sequence[str], stem: str) -> bool:
    """Return whether an option such as "A and C" names options, not vitamins or statements."""
    text = options[at]
    if not _labels_alone(text) and (opening := _OPENING.match(text)):
        text = opening[0]
        if set(_labels_alone(text)) <= set(_WORD.findall(stem)):
            return False  # events or trains that the question names
    words, labels = _WORD.findall(text), _labels_alone(text)
    places = list(map(_place, labels))
    if not labels or not all(0 <= place < len(options) for place in places):
        return False
    is_letter_list = "," in text and len(labels) > 1 and all(map(str.isupper, labels))
    if len(words) == len(labels) and not is_letter_list:
        return False  # a blood group, a grade, or the point (1, 2)
    are_numerals = all(label.isdecimal() or label == "I" for label in labels)
    if are_numerals and (len(labels) < 2 or set(labels) <= set(_WORD.findall(stem))):
        return False  # a count, or statements that the question numbers
    named = [options[place] for place in places if place != at]
    is_their_subject = set(labels) <= {word for each in named for word in _WORD.findall(each)}
    # Beside other lists of letters, letters are text. Beside numbers, they name those.
    are_alike = all(
        any(other.isdecimal() == labels[0].isdecimal() for other in _labels_alone(each))
        for each in named
    )
    return not (is_their_subject or are_alike)


def _labels_alone(option: str) -> list[str]:
    """Return its letters or numbers, if it has nothing else but words such as "both" and "only"."""
    rest = [word for word in _WORD.findall(option) if word.lower() not in _JOINING | _FILLING]
    return rest if all(map(_LABEL.fullmatch, rest)) else []


def _place(label: str) -> int:
    if label.isdecimal():
        return int(label) - 1 if len(label) < 3 else -1
    return LETTERS.index(label.upper()) if len(label) == 1 else -1
